import { LIMITS, RpcError } from '@crewd/protocol';

const WINDOW_MS = 60_000;

/** Bounds how often each worker may write, so that one in a loop cannot flood its leader, its peers or the journal. */
export class WriteAllowance {
  /** The writes of the last minute, oldest first. */
  private recent: { workerId: string; at: number }[] = [];

  spend(workerId: string, now: number = performance.now()): void {
    this.recent = this.recent.filter(({ at }) => now - at < WINDOW_MS);
    const own = this.recent.filter((write) => write.workerId === workerId);
    if (own.length < LIMITS.workerWritesAMinute) {
      this.recent.push({ workerId, at: now });
      return;
    }
    const retryAfterMs = Math.ceil(own[0]!.at + WINDOW_MS - now);
    const cause = `rate_limited: a worker may make ${LIMITS.workerWritesAMinute} writing calls a minute`;
    throw new RpcError('rate_limited', cause, `Wait ${Math.ceil(retryAfterMs / 1000)} s.`, { retryAfterMs });
  }
}
