import type { ChildProcess } from 'node:child_process';

/** How often the clock samples the time, so that it can tell an idle process from a stopped one. */
const HEARTBEAT_MS = 1_000;
/** A longer gap between two samples counts as sleep. A busy machine delays a timer by far less. */
const SLEEP_GAP_MS = 4_000;

export interface Timer {
  cancel(): void;
  /** Lets the process exit while the timer is still running. */
  unref(): Timer;
}

/** The clock that measures every time limit. */
export interface Clock {
  /** Milliseconds from an arbitrary start, without the time in which the machine slept or the process was stopped. */
  now(): number;
  /** Calls `work` once `now` has advanced this far. */
  after(ms: number, work: () => void): Timer;
}

/** A clock that excludes sleep by detecting gaps, because some systems' monotonic clocks keep running during sleep. */
export class AwakeClock implements Clock {
  private lastSampledAt: number = performance.now();
  private hasHeartbeat: boolean = false;
  private sleptMs: number = 0;

  now(): number {
    if (!this.hasHeartbeat) setInterval(() => this.sample(), HEARTBEAT_MS).unref();
    this.hasHeartbeat = true;
    return this.sample();
  }

  /**
   * Each timer samples the time itself instead of starting the heartbeat, so that a process that only sets timers is
   * not woken after they have ended.
   */
  after(ms: number, work: () => void): Timer {
    const dueAt = this.sample() + ms;
    let isReferenced = true;
    const check = (): void => {
      const leftMs = dueAt - this.sample();
      if (leftMs <= 0) return work();
      timeout = setTimeout(check, Math.min(leftMs, HEARTBEAT_MS));
      if (!isReferenced) timeout.unref();
    };
    let timeout = setTimeout(check, Math.min(ms, HEARTBEAT_MS));
    const timer: Timer = {
      cancel: () => clearTimeout(timeout),
      unref: () => {
        isReferenced = false;
        timeout.unref();
        return timer;
      },
    };
    return timer;
  }

  private sample(): number {
    const time = performance.now();
    if (time - this.lastSampledAt > SLEEP_GAP_MS) this.sleptMs += time - this.lastSampledAt;
    this.lastSampledAt = time;
    return Math.floor(time - this.sleptMs);
  }
}

/** This process's clock. */
export const clock: Clock = new AwakeClock();

/** The result of `work`, or that of `otherwise` once this long has passed on the clock. `otherwise` may throw. */
export async function withinTime<Value>(ms: number, work: PromiseLike<Value>, otherwise: () => Value): Promise<Value> {
  let expire!: () => void;
  const expired = new Promise<void>((resolve) => (expire = resolve));
  const timer = clock.after(ms, expire);
  try {
    return await Promise.race([work, expired.then(otherwise)]);
  } finally {
    timer.cancel();
  }
}

/** Kills a child process after `ms`. Use it instead of Node's `timeout` option, which can count the machine's sleep. */
export function killAfter(ms: number, child: ChildProcess, signal: NodeJS.Signals = 'SIGKILL'): void {
  const timer = clock.after(ms, () => {
    // Closes the pipes, because a process that the child started may hold them open.
    for (const pipe of [child.stdout, child.stderr]) pipe?.destroy();
    child.kill(signal);
  });
  child.once('close', () => timer.cancel());
}
