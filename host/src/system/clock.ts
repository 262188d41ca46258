import { clock } from '@crewd/protocol';
import type { Timer } from '@crewd/protocol';

/** The daemon's source of time. It is injected, so that a test can move it. */
export abstract class Clock {
  /** Milliseconds from an arbitrary start, excluding the time that the machine slept. Use it to measure time limits. */
  abstract now(): number;
  /** Milliseconds since the epoch. Use it for timestamps in records, and to compare with those in vendors' files. */
  abstract date(): number;
  /** Calls `work` once `now` has advanced this far. */
  abstract after(ms: number, work: () => void): Timer;
  /**
   * Like `after`, but may count the time that the machine slept. It costs fewer wake-ups, and suits a poll that checks
   * the time itself.
   */
  abstract poll(ms: number, work: () => void): Pick<Timer, 'cancel'>;

  timestamp(): string {
    return new Date(this.date()).toISOString();
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.after(ms, resolve));
  }

  /** Waits for `work`, for this long at most. */
  async waitAtMost(ms: number, work: Promise<unknown>): Promise<void> {
    let timer: Timer | undefined;
    await Promise.race([work, new Promise<void>((resolve) => (timer = this.after(ms, resolve)))]).finally(() =>
      timer?.cancel(),
    );
  }

  /** Polls until `holds` returns true. Returns false if `timeoutMs` passes first. */
  async until(holds: () => boolean, { timeoutMs, everyMs }: { timeoutMs: number; everyMs: number }): Promise<boolean> {
    for (const deadline = this.now() + timeoutMs; !holds(); await this.sleep(everyMs)) {
      if (this.now() >= deadline) return false;
    }
    return true;
  }
}

export class SystemClock extends Clock {
  now(): number {
    return clock.now();
  }

  date(): number {
    return Date.now();
  }

  after(ms: number, work: () => void): Timer {
    return clock.after(ms, work);
  }

  poll(ms: number, work: () => void): Pick<Timer, 'cancel'> {
    const timeout = setTimeout(work, ms);
    return { cancel: () => clearTimeout(timeout) };
  }
}
