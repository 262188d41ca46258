import { statSync } from 'node:fs';
import { join } from 'node:path';
import type { RuntimePaths } from '@crewd/protocol';
import { inject, singleton } from 'tsyringe';
import { writeBackup } from '../backup/backup.js';
import { Database } from '../journal/database.js';
import { Log } from '../journal/log.js';
import { ensurePrivateDirectory } from '../system/private-files.js';
import { PATHS } from '../system/tokens.js';

const LOOK_EVERY_MS = 1_000;

/** A daemon whose journal is deleted still has it open, and would go on writing what nobody can ever read. */
@singleton()
export class Rescuer {
  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly database: Database,
    private readonly log: Log,
  ) {}

  /** `onGone` is given the file to save the journal in. */
  watch(onGone: (file: string) => void): void {
    const identity = (): number | undefined => statSync(this.paths.database, { throwIfNoEntry: false })?.ino;
    const opened = identity();
    const timer = setInterval(() => {
      if (identity() === opened) return;
      clearInterval(timer);
      onGone(join(this.paths.directory, `rescued-${Date.now()}.crewbackup`));
    }, LOOK_EVERY_MS).unref();
  }

  save(file: string): void {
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
