import { SerialTask } from '../../system/concurrency.js';
import { service } from '../../system/injection.js';
import { EventReader } from './event-reader.js';
import type { StoredEvent } from './event-reader.js';
import { Journal } from './journal.js';

/**
 * Events in one page. A page this small is freed before it survives two garbage collections, which makes a long replay
 * a third cheaper.
 */
const PAGE_EVENTS = 100;

export interface Subscriber {
  afterSequence: number;
  /** Ends the feed. */
  signal: AbortSignal;
  /** Resolves when the subscriber can take more. */
  send(events: StoredEvent[]): Promise<unknown>;
  onError: (error: unknown) => void;
}

/**
 * Sends the journal's events to subscribers. Only a position is kept for each subscriber, so a slow one costs no
 * memory.
 */
@service()
export class EventFeed {
  constructor(
    private readonly journal: Journal,
    private readonly events: EventReader,
  ) {}

  /** Sends the backlog and then the live events. Both are read from the journal, so that none is missed or repeated. */
  subscribe(subscriber: Subscriber): void {
    const { signal } = subscriber;
    let { afterSequence } = subscriber;
    const sendRest = async (): Promise<void> => {
      while (!signal.aborted) {
        const page = this.events.page({ afterSequence, limit: PAGE_EVENTS });
        if (page.length === 0) return;
        afterSequence = page.at(-1)!.sequence;
        await subscriber.send(page);
        // Yields, so that a fast reader with a long backlog keeps no request waiting.
        if (!signal.aborted && afterSequence < this.journal.lastSequence) await new Promise(setImmediate);
      }
    };
    const feed = new SerialTask(sendRest, subscriber.onError);
    signal.addEventListener(
      'abort',
      this.journal.onCommit(() => feed.request()),
    );
    // The first page follows the reply to the subscription.
    setImmediate(() => feed.request());
  }
}
