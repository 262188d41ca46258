import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { until } from '../support/sandbox.js';

/** Keeps every event exactly as it is sent. Crew's own resilient client would drop a repeat, and so hide it. */
export class Subscriber {
  seen = [];

  constructor(box) {
    this.following = this.follow(box);
  }

  async follow(box) {
    while (!this.isDone) {
      try {
        this.client = await box.connect({ role: 'display', instanceId: 'subscriber' });
        await this.client.subscribe(this.seen.at(-1)?.sequence ?? 0, (envelope) => this.seen.push(envelope));
        if (!this.isDone) await this.client.closed;
      } catch {
        await sleep(50);
      }
      this.cutOff();
    }
  }

  cutOff() {
    this.client?.close();
  }

  /** Ends it, and gives what is wrong with what it saw. */
  async compareWith(journal) {
    await until('it has caught up', () => this.seen.at(-1)?.sequence >= journal.at(-1).sequence).catch(() => undefined);
    this.isDone = true;
    this.cutOff();
    await this.following;
    const wrong = journal.find((envelope, index) => !isDeepStrictEqual(envelope, this.seen[index]));
    return wrong ? [`a subscriber did not see event ${wrong.sequence} in its place`] : [];
  }
}
