/** How often the clock looks at the time, so that it can tell a quiet process from a stopped one. */
const HEARTBEAT_MS = 1_000;
/** A longer gap between two looks is taken for sleep. A busy machine delays a timer by far less. */
const SLEEP_GAP_MS = 4_000;

export interface Timer {
  cancel(): void;
  /** Lets the process exit while the timer is still running. */
  unref(): Timer;
}

/** The time by which every limit is measured. */
export interface Clock {
  /** Milliseconds from an arbitrary start, without the time in which the machine slept or the process was stopped. */
  now(): number;
  /** Calls `work` once `now` has advanced this far. */
  after(ms: number, work: () => void): Timer;
}

/** Leaves sleep out by watching for gaps, because some systems' monotonic clocks run on through it. */
export class AwakeClock implements Clock {
  private lastLookedAt: number = performance.now();
  private hasHeartbeat: boolean = false;
  private sleptMs: number = 0;

  now(): number {
    if (!this.hasHeartbeat) setInterval(() => this.look(), HEARTBEAT_MS).unref();
    this.hasHeartbeat = true;
    return this.look();
  }

  /** A timer looks at the time by itself, so that a process which only sets timers is not woken once they have ended. */
  after(ms: number, work: () => void): Timer {
    const dueAt = this.look() + ms;
    let isReferenced = true;
    const check = (): void => {
      const leftMs = dueAt - this.look();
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

  private look(): number {
    const time = performance.now();
    if (time - this.lastLookedAt > SLEEP_GAP_MS) this.sleptMs += time - this.lastLookedAt;
    this.lastLookedAt = time;
    return Math.floor(time - this.sleptMs);
  }
}

/** This process's clock. */
export const clock: Clock = new AwakeClock();
