import type { Fact, NumberedFact } from '@crewd/protocol/keeper';

/**
 * The limit on unacknowledged facts while no daemon is connected. An hour of ordinary hook calls is under a hundredth
 * of it.
 */
const MAX_BACKLOG_BYTES = 64 * 1024 * 1024;

/** Numbers facts, and keeps each in memory until the daemon acknowledges that it has stored the result. */
export class FactLog {
  lastNumber: number = 0;
  private readonly kept: { fact: NumberedFact; bytes: number }[] = [];
  private keptBytes: number = 0;
  private hasExit: boolean = false;
  private listener: ((fact: NumberedFact) => void) | undefined;

  get isEmpty(): boolean {
    return this.kept.length === 0;
  }

  /** Appends a fact. Returns false if the backlog has no room for its payload, and records a `dropped` fact instead. */
  add(fact: Fact, bytes: number = 0): boolean {
    // Refuses facts after the exit, such as a dead hook's late hang-up, because no daemon would acknowledge them.
    if (this.hasExit) return false;
    this.hasExit = fact.kind === 'exit';
    if (bytes > 0 && this.keptBytes + bytes > MAX_BACKLOG_BYTES) {
      if (this.kept.at(-1)?.fact.kind !== 'dropped') this.add({ kind: 'dropped', what: 'evidence past the backlog' });
      return false;
    }
    const numbered = { ...fact, number: ++this.lastNumber, at: Date.now() };
    this.kept.push({ fact: numbered, bytes });
    this.keptBytes += bytes;
    this.listener?.(numbered);
    return true;
  }

  /** Replaces the listener, and gives it the kept facts after `after` first. */
  follow(after: number, listener: (fact: NumberedFact) => void): void {
    this.listener = listener;
    for (const { fact } of this.kept) if (fact.number > after) listener(fact);
  }

  acknowledge(through: number): void {
    while (this.kept[0] && this.kept[0].fact.number <= through) this.keptBytes -= this.kept.shift()!.bytes;
  }
}
