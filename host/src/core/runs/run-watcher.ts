import { Clock } from '../../system/clock.js';
import { service } from '../../system/injection.js';
import type { Service } from '../feature.js';
import { Journal } from '../journal/journal.js';

export interface WatchLimits {
  timeoutMs?: number;
  signal?: AbortSignal;
}

/** Waits for a run to change, without polling. */
@service()
export class RunWatcher implements Service {
  private readonly watchers = new Map<string, Set<() => void>>();

  constructor(
    private readonly journal: Journal,
    private readonly clock: Clock,
  ) {}

  register(): void {
    this.journal.onCommit((envelopes) => {
      for (const runId of new Set(envelopes.map((envelope) => envelope.runId))) this.wake(runId ?? '');
    });
  }

  /** Has the waits under a key check again. A feature may wait under a key of its own, in place of a run's id. */
  wake(key: string): void {
    for (const check of this.watchers.get(key) ?? []) check();
  }

  /**
   * Resolves true once `holds` is true, checking at once and after each of the run's commits. Resolves false on a
   * timeout or an abort.
   */
  async until(runId: string, holds: () => boolean, { timeoutMs, signal }: WatchLimits): Promise<boolean> {
    if (holds()) return true;
    if (signal?.aborted) return false;
    const checks = this.watchers.get(runId) ?? new Set();
    this.watchers.set(runId, checks);
    return new Promise((resolve) => {
      const finish = (held: boolean): void => {
        timer?.cancel();
        signal?.removeEventListener('abort', giveUp);
        checks.delete(check);
        if (checks.size === 0) this.watchers.delete(runId);
        resolve(held);
      };
      const check = (): void => (holds() ? finish(true) : undefined);
      const giveUp = (): void => finish(false);
      const timer = timeoutMs === undefined ? undefined : this.clock.after(timeoutMs, giveUp);
      signal?.addEventListener('abort', giveUp);
      checks.add(check);
    });
  }
}
