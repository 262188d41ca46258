import { Clock } from '../../dist/system/clock.js';

/** A clock that moves only when a test moves it. */
export class ManualClock extends Clock {
  #now = 0;
  #epoch = Date.now();
  #timers = new Set();

  now() {
    return this.#now;
  }

  date() {
    return this.#epoch + this.#now;
  }

  after(ms, work) {
    const entry = { dueAt: this.#now + ms, work };
    this.#timers.add(entry);
    const timer = { cancel: () => this.#timers.delete(entry), unref: () => timer };
    return timer;
  }

  poll(ms, work) {
    return this.after(ms, work);
  }

  /** Moves the time of day alone, as the machine's sleep does. */
  suspend(ms) {
    this.#epoch += ms;
  }

  /** Fires the timers of the next `ms` in order, and awaits `settle` before and after each. */
  async advance(ms, settle) {
    const end = this.#now + ms;
    for (await settle(); ; await settle()) {
      const [next] = [...this.#timers].filter(({ dueAt }) => dueAt <= end).toSorted((a, b) => a.dueAt - b.dueAt);
      if (!next) break;
      this.#timers.delete(next);
      this.#now = Math.max(this.#now, next.dueAt);
      next.work();
    }
    this.#now = end;
  }
}
