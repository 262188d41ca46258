import { RpcError } from '@crewd/protocol';
import type { Envelope } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { EventReader } from '../journal/event-reader.js';
import { Journal } from '../journal/journal.js';
import { Log } from '../journal/log.js';
import type { Caller } from '../rpc/caller.js';
import type { Methods, Router } from '../rpc/router.js';
import { SerialTask } from '../system/serial-task.js';

/** A page this small is garbage before it is collected twice, which makes a long replay a third cheaper. */
const FEED_PAGE_EVENTS = 100;

@singleton()
export class EventMethods implements Methods {
  /** Each subscriber's place in the journal. That is all that a slow reader costs. */
  private readonly cursors = new WeakMap<Caller, number>();

  constructor(
    private readonly journal: Journal,
    private readonly events: EventReader,
    private readonly log: Log,
  ) {}

  register(router: Router): void {
    router.add('events/replay', 'read', (query) =>
      this.events.page(query).map(({ json }) => JSON.parse(json) as Envelope),
    );
    router.add('events/subscribe', 'read', ({ afterSequence }, caller) => {
      this.subscribe(caller, afterSequence);
      return { active: true };
    });
  }

  private subscribe(caller: Caller, afterSequence: number | undefined): void {
    const start = afterSequence ?? caller.lastSequence;
    if (start > this.journal.lastSequence) {
      throw new RpcError(
        'invalid_params',
        `sequence ${start} is past the end of this journal (${this.journal.lastSequence})`,
        'The journal may have been replaced. Subscribe from 0.',
      );
    }
    const { prunedThrough } = this.events;
    if (start > 0 && start < prunedThrough) {
      const cause = `events after sequence ${start} have been deleted, up to ${prunedThrough}`;
      throw new RpcError('sequence_pruned', cause, 'Forget what you hold, and subscribe from 0.', { prunedThrough });
    }
    // A second subscription would repeat events, so the first one just goes on.
    if (this.cursors.has(caller) || caller.gone.aborted) return;
    this.cursors.set(caller, start);
    const feed = new SerialTask(
      () => this.feed(caller),
      (error) => this.log.failure('subscription_failed', error),
    );
    caller.gone.addEventListener(
      'abort',
      this.journal.onCommit(() => feed.request()),
    );
    // After the reply.
    setImmediate(() => feed.request());
  }

  /** Backlog and live events take this one path, so there is no seam for a gap or a repeat. */
  private async feed(caller: Caller): Promise<void> {
    while (!caller.gone.aborted) {
      const page = this.events.page({ afterSequence: this.cursors.get(caller), limit: FEED_PAGE_EVENTS });
      if (page.length === 0) return;
      this.cursors.set(caller, page.at(-1)!.sequence);
      await caller.push(
        page.map(({ json }) => `{"jsonrpc":"2.0","method":"events/event","params":${json}}\n`).join(''),
      );
      // A fast reader with a long backlog must not keep requests waiting.
      if (this.cursors.get(caller)! < this.journal.lastSequence) await new Promise(setImmediate);
    }
  }
}
