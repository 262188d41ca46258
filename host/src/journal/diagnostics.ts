import { singleton } from 'tsyringe';
import { Journal } from './journal.js';
import { Log } from './log.js';
import { Redactor } from './redactor.js';

/** Warnings that belong to no run. Each goes to the log and the journal once in a daemon's life. */
@singleton()
export class Diagnostics {
  private readonly told = new Set<string>();

  constructor(
    private readonly journal: Journal,
    private readonly log: Log,
    private readonly redactor: Redactor,
  ) {
    redactor.onSlowPattern = (message: string): void => this.warn('slow_pattern', [message]);
  }

  warn(code: string, messages: readonly string[]): void {
    for (const text of messages.filter((message) => !this.told.has(message))) {
      this.told.add(text);
      this.log.write('warning', code, text);
      const payload = { level: 'warning' as const, code, message: this.redactor.detail(text) };
      this.journal
        .commit((change) => change.append({}, { type: 'diagnostic', payload }))
        .catch((error: unknown) => this.log.failure('diagnostic_not_journaled', error));
    }
  }
}
