import { statSync } from 'node:fs';
import { join } from 'node:path';
import type { RuntimePaths } from '@crewd/protocol';
import { Shutdown } from '../../core/feature.js';
import type { ShutdownRequest, Service } from '../../core/feature.js';
import { Database } from '../../core/journal/database.js';
import { Log } from '../../core/journal/log.js';
import { inject, PATHS, service } from '../../system/injection.js';
import { ensurePrivateDirectory } from '../../system/private-files.js';
import { writeBackup } from './backup.js';

const LOOK_EVERY_MS = 1_000;

/**
 * Stops the daemon if its journal's file is deleted, and saves the journal as a backup. The daemon would otherwise go
 * on writing to a file that nobody can read.
 */
@service()
export class Rescuer implements Service {
  private file: string | undefined;

  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly database: Database,
    private readonly log: Log,
    private readonly shutdown: Shutdown,
  ) {}

  start(): void {
    const identity = (): number | undefined => statSync(this.paths.database, { throwIfNoEntry: false })?.ino;
    const opened = identity();
    const timer = setInterval(() => {
      if (identity() === opened) return;
      clearInterval(timer);
      this.file = join(this.paths.directory, `rescued-${Date.now()}.crewbackup`);
      const why = 'its journal was deleted or moved';
      this.shutdown.request({
        why,
        journalLoss: `the daemon stopped because ${why}; \`crewd restore ${this.file}\` brings the records back`,
      });
    }, LOOK_EVERY_MS).unref();
  }

  close({ journalLoss }: ShutdownRequest): void {
    const { file } = this;
    if (journalLoss === undefined || file === undefined) return;
    try {
      ensurePrivateDirectory(this.paths.directory);
      writeBackup(this.paths, file, (copy) => this.database.copyTo(copy));
      this.log.write(
        'error',
        'journal_rescued',
        `the journal was deleted or moved; \`crewd restore ${file}\` brings it back`,
      );
    } catch (error) {
      this.log.failure('rescue_failed', error);
    }
  }
}
