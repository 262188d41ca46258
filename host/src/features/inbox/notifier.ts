import { isFinal, messageOf, runCommand } from '@crewd/protocol';
import type { Envelope, RuntimePaths } from '@crewd/protocol';
import { SettingsSource } from '../../core/config/settings-source.js';
import type { Service } from '../../core/feature.js';
import { Diagnostics } from '../../core/journal/diagnostics.js';
import { Journal } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { Clock } from '../../system/clock.js';
import { inject, PATHS, service } from '../../system/injection.js';

const TIMEOUT_MS = 10_000;
/** How many notices may queue behind a slow command. Later ones are dropped. */
const MAX_WAITING = 100;
/** How long a stopping daemon waits for the notices that are left. */
const LAST_NOTICES_MS = 2_000;

/**
 * Gives the notice's fields for an event that a person may want to know of. An error that ends a turn is told once, as
 * the turn's outcome.
 */
function noticeFieldsOf({ event }: Envelope): Record<string, string | undefined> | undefined {
  if (event.type === 'adapterTurnEvent') return { event: 'settled', outcome: event.payload.outcome };
  if (event.type === 'machineEvent')
    return event.payload.reason === null ? undefined : { event: 'attention', attention: 'unreachable' };
  if (event.type === 'runEvent') return isFinal(event.payload.state) ? { event: 'ended' } : undefined;
  const attention = event.type === 'runAttentionEvent' ? event.payload.attention : null;
  if (!attention || attention.kind === 'quota' || attention.kind === 'apiError') return undefined;
  return { event: 'attention', attention: attention.kind, approvalId: attention.approvalId };
}

/** Runs `notify.command`, one notice at a time. A notice has ids and states only: it may end up on a lock screen. */
@service()
export class Notifier implements Service {
  private queue: Promise<void> = Promise.resolve();
  private waiting: number = 0;

  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly settings: SettingsSource,
    private readonly diagnostics: Diagnostics,
    private readonly clock: Clock,
  ) {}

  register(): void {
    this.journal.onCommit((envelopes) => envelopes.forEach((envelope) => this.consider(envelope)));
  }

  drain(): Promise<void> {
    return this.clock.waitAtMost(LAST_NOTICES_MS, this.queue);
  }

  private consider(envelope: Envelope): void {
    const fields = noticeFieldsOf(envelope);
    if (!fields) return;
    const { runId, taskId, adapter, state } = this.records.runs.get(envelope.runId!);
    this.post({ ...fields, runId, taskId, adapter, state }, envelope);
  }

  /** Sends a notice of an event. Its fields must hold no text of a worker's. */
  post(fields: Record<string, string | undefined>, { sequence }: Envelope): void {
    if (this.waiting >= MAX_WAITING) return this.warn(`more than ${MAX_WAITING} notices were waiting for it`);
    const notice = { ...fields, repository: this.paths.repository, sequence };
    this.waiting++;
    this.queue = this.queue
      .then(() => this.send(notice))
      .catch((error: unknown) => this.warn(messageOf(error)))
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
    if (failure !== null) this.warn(failure);
  }

  private warn(cause: string): void {
    this.diagnostics.warn('notify_failed', [`notify.command failed: ${cause}`]);
  }
}
