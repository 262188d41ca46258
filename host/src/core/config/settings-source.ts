import { CrewError, RpcError } from '@crewd/protocol';
import type { RuntimePaths } from '@crewd/protocol';
import { inject, PATHS, service } from '../../system/injection.js';
import { Redactor } from '../journal/redactor.js';
import { loadSettings } from './settings.js';
import type { Settings } from './settings.js';

/** Injects the daemon's `--config` files. */
export const CONFIG_FILES = Symbol('config files');

@service()
export class SettingsSource {
  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    @inject(CONFIG_FILES) private readonly files: string[],
    private readonly redactor: Redactor,
  ) {}

  /** Reads the layers afresh, so that an edit counts from the next run. New redaction patterns count at once. */
  read(): Settings {
    try {
      const settings = loadSettings(this.paths, this.files);
      this.redactor.addPatterns(settings.config.security.patterns, settings.untrustedPatterns);
      return settings;
    } catch (error) {
      throw error instanceof CrewError ? new RpcError('bad_config', error.message, error.remedy) : error;
    }
  }
}
