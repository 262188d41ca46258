import { RpcError } from '@crewd/protocol';
import type { Envelope } from '@crewd/protocol';
import { service } from '../../system/injection.js';
import type { Service } from '../feature.js';
import { EventFeed } from '../journal/event-feed.js';
import { EventReader } from '../journal/event-reader.js';
import { Journal } from '../journal/journal.js';
import { Log } from '../journal/log.js';
import type { Caller } from './actor.js';
import type { Router } from './router.js';

@service()
export class EventMethods implements Service {
  private readonly subscribers = new WeakSet<Caller>();

  constructor(
    private readonly journal: Journal,
    private readonly events: EventReader,
    private readonly feed: EventFeed,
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
    const { stream, gone: signal } = caller;
    if (!stream || !signal) throw new TypeError('only a connection can subscribe');
    const start = afterSequence ?? stream.lastSequence;
    if (start > this.journal.lastSequence) {
      throw new RpcError(
        'cursor_unknown',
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
    if (this.subscribers.has(caller) || signal.aborted) return;
    this.subscribers.add(caller);
    this.feed.subscribe({
      afterSequence: start,
      signal,
      send: (page) =>
        stream.push(page.map(({ json }) => `{"jsonrpc":"2.0","method":"events/event","params":${json}}\n`).join('')),
      onError: (error) => this.log.failure('subscription_failed', error),
    });
  }
}
