import { clock } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { Journal } from '../journal/journal.js';

export interface WatchLimits {
  timeoutMs?: number;
  signal?: AbortSignal;
}

/** Waits for a run to change, without polling. */
@singleton()
export class RunWatcher {
  private readonly watchers = new Map<string, Set<() => void>>();

  constructor(journal: Journal) {
    journal.onCommit((envelopes) => {
      for (const runId of new Set(envelopes.map((envelope) => envelope.runId))) {
        for (const check of this.watchers.get(runId ?? '') ?? []) check();
      }
    });
  }

  /** Resolves true once `holds`, which is tried now and after each of the run's commits. False at a limit. */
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
      const timer = timeoutMs === undefined ? undefined : clock.after(timeoutMs, giveUp);
      signal?.addEventListener('abort', giveUp);
      checks.add(check);
    });
  }
}
