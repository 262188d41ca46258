import { appendFileSync, renameSync, statSync } from 'node:fs';
import type { Redactor } from './redactor.js';

/** Past this the log is renamed to `runtime.log.1`, replacing the one before. */
const ROTATE_AT_BYTES = 8 * 1024 * 1024;

export type Level = 'info' | 'warning' | 'error';

/** The daemon's own log: one redacted JSON record a line. */
export class Log {
  private readonly redactor: Redactor;
  private readonly file: string | undefined;

  /** With no file, the log goes to stderr. */
  constructor(redactor: Redactor, file: string | undefined) {
    this.redactor = redactor;
    this.file = file;
  }

  write(level: Level, event: string, message: string): void {
    this.writeExact(level, event, this.redactor.detail(message));
  }

  /** Writes a message unredacted. It is for a secret of Crew's own that its user looks up here. */
  writeExact(level: Level, event: string, message: string): void {
    const record = { timestamp: new Date().toISOString(), level, event, message };
    const line = `${JSON.stringify(record)}\n`;
    if (this.file === undefined) {
      process.stderr.write(line);
      return;
    }
    try {
      const size = statSync(this.file, { throwIfNoEntry: false })?.size ?? 0;
      if (size > ROTATE_AT_BYTES) renameSync(this.file, `${this.file}.1`);
      appendFileSync(this.file, line, { mode: 0o600 });
    } catch {
      // A log that cannot be written must not stop the supervision that it describes.
    }
  }

  failure(event: string, error: unknown): void {
    // Logs the stack of the cause, if there is one. That is where a plugin failed.
    const errors = error instanceof Error && error.cause instanceof Error ? [error.message, error.cause] : [error];
    this.write('error', event, errors.map((each) => (each instanceof Error && each.stack) || String(each)).join('\n'));
  }
}
