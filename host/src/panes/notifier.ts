import { isFinal, messageOf } from '@crewd/protocol';
import type { Envelope, RuntimePaths } from '@crewd/protocol';
import { inject, singleton } from 'tsyringe';
import { SettingsSource } from '../config/settings-source.js';
import { Diagnostics } from '../journal/diagnostics.js';
import { Journal } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import { runCommand } from '../system/commands.js';
import { PATHS } from '../system/tokens.js';

const TIMEOUT_MS = 10_000;
/** Notices wait their turn behind a slow command; past this many, new ones are dropped. */
const MAX_WAITING = 100;

/** What happened, if a person may want to know. An error that ends a turn is told once, as that turn's outcome. */
function newsOf({ event }: Envelope): Record<string, string | undefined> | undefined {
  if (event.type === 'adapterTurnEvent') return { event: 'settled', outcome: event.payload.outcome };
  if (event.type === 'runEvent') return isFinal(event.payload.state) ? { event: 'ended' } : undefined;
  const attention = event.type === 'runAttentionEvent' ? event.payload.attention : null;
  if (!attention || attention.kind === 'quota' || attention.kind === 'apiError') return undefined;
  return { event: 'attention', attention: attention.kind, approvalId: attention.approvalId };
}

/** Runs `notify.command`, one notice at a time. A notice has ids and states only: it may end up on a lock screen. */
@singleton()
export class Notifier {
  private queue: Promise<void> = Promise.resolve();
  private waiting: number = 0;

  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    journal: Journal,
    private readonly records: Records,
    private readonly settings: SettingsSource,
    private readonly diagnostics: Diagnostics,
  ) {
    journal.onCommit((envelopes) => envelopes.forEach((envelope) => this.consider(envelope)));
  }

  idle(): Promise<void> {
    return this.queue;
  }

  private consider(envelope: Envelope): void {
    const news = newsOf(envelope);
    if (!news) return;
    if (this.waiting >= MAX_WAITING) return this.complain(`more than ${MAX_WAITING} notices were waiting for it`);
    const { runId, taskId, adapter, state } = this.records.runs.get(envelope.runId!);
    const notice = {
      ...news,
      runId,
      taskId,
      adapter,
      state,
      repository: this.paths.repository,
      sequence: envelope.sequence,
    };
    this.waiting++;
    this.queue = this.queue
      .then(() => this.send(notice))
      .catch((error: unknown) => this.complain(messageOf(error)))
      .finally(() => this.waiting--);
  }

  private async send(notice: object): Promise<void> {
    const { command } = this.settings.read().config.notify;
    if (command === null) return;
    const { failure } = await runCommand(command, {
      cwd: this.paths.repository,
      input: `${JSON.stringify(notice)}\n`,
      timeoutMs: TIMEOUT_MS,
    });
    if (failure !== null) this.complain(failure);
  }

  private complain(cause: string): void {
    this.diagnostics.warn('notify_failed', [`notify.command failed: ${cause}`]);
  }
}
