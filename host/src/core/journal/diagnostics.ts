import { service } from '../../system/injection.js';
import type { Service } from '../feature.js';
import { Journal } from './journal.js';
import { Log } from './log.js';
import { Redactor } from './redactor.js';

/** Warnings that belong to no run. Each goes to the log and the journal once in a daemon's life. */
@service()
export class Diagnostics implements Service {
  private readonly reported = new Set<string>();

  constructor(
    private readonly journal: Journal,
    private readonly log: Log,
    private readonly redactor: Redactor,
  ) {}

  register(): void {
    this.redactor.onSlowPattern = (message: string): void => this.warn('slow_pattern', [message]);
  }

  warn(code: string, messages: readonly string[]): void {
    for (const text of messages.filter((message) => !this.reported.has(message))) {
      this.reported.add(text);
      this.log.write('warning', code, text);
      const payload = { level: 'warning' as const, code, message: this.redactor.detail(text) };
      this.journal
        .commit((change) => change.append({}, { type: 'diagnostic', payload }))
        .catch((error: unknown) => this.log.failure('diagnostic_not_journaled', error));
    }
  }
}
