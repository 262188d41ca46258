import type { Envelope } from '@crewd/protocol';
import { RunBoard } from '@crewd/protocol/board';
import type { Snapshot } from './api.js';

const FEED_EVENTS = 100;
const RETRY_MS = 1_000;
const HIDDEN_POLL_MS = 10_000;
const FAILURES_BEFORE_GONE = 3;
/** A burst of events costs one drawing. */
const FRAME_MS = 50;

export type Link = 'connecting' | 'live' | 'gone' | 'expired';

class Expired extends Error {}

export async function fetchJson<Value>(path: string, signal?: AbortSignal): Promise<Value> {
  const response = await fetch(path, { signal });
  if (response.status === 401) throw new Expired();
  return (await response.json()) as Value;
}

/** Or until it is time to refresh the count in a hidden tab's title. */
function untilSeen(): Promise<void> {
  const signal = AbortSignal.timeout(HIDDEN_POLL_MS);
  return new Promise((resolve) => {
    signal.addEventListener('abort', () => resolve());
    document.addEventListener('visibilitychange', () => resolve(), { signal });
  });
}

/** The daemon's runs and latest events, kept up to date. */
export class Store {
  link: Link = 'connecting';
  /** Undefined until the daemon has first answered. */
  repository: string | undefined;
  marks: Snapshot['marks'] = {};
  board: RunBoard = new RunBoard();
  /** Oldest first. */
  feed: Envelope[] = [];
  private readonly onChange: () => void;
  private isDrawingDue: boolean = false;

  constructor(onChange: () => void) {
    this.onChange = onChange;
  }

  /** Each connection starts from a whole snapshot, so nothing can be missed or shown twice. */
  async follow(): Promise<void> {
    for (let failures = 0; ; await new Promise((resolve) => setTimeout(resolve, RETRY_MS))) {
      try {
        const snapshot = await fetchJson<Snapshot>('/api/state');
        failures = 0;
        this.restore(snapshot);
        // A browser allows a host six connections, so only a tab in view may hold one.
        if (document.hidden) await untilSeen();
        else await this.listen(snapshot.sequence);
        this.setLink('connecting');
      } catch (error) {
        if (error instanceof Expired) return this.setLink('expired');
        if (++failures >= FAILURES_BEFORE_GONE) this.setLink('gone');
      }
    }
  }

  private restore({ repository, marks, runs, recent }: Snapshot): void {
    Object.assign(this, { repository, marks, feed: recent, board: new RunBoard() });
    for (const row of runs) this.board.rows.set(row.runId, row);
    this.changed();
  }

  /** Resolves when the stream breaks or the tab is hidden. An EventSource cannot say why it did, but the next request will. */
  private listen(after: number): Promise<void> {
    const source = new EventSource(`/api/events?after=${after}`);
    source.addEventListener('open', () => this.setLink('live'));
    source.addEventListener('message', ({ data }: MessageEvent<string>) => {
      const envelope = JSON.parse(data) as Envelope;
      this.board.apply(envelope);
      const cleaned = new Set(envelope.event.type === 'retentionEvent' ? envelope.event.payload.runIds : []);
      this.feed = [...this.feed.filter(({ runId }) => !cleaned.has(runId!)).slice(1 - FEED_EVENTS), envelope];
      this.changed();
    });
    return new Promise((resolve) => {
      const end = (): void => {
        document.removeEventListener('visibilitychange', end);
        resolve(source.close());
      };
      source.addEventListener('error', end);
      document.addEventListener('visibilitychange', end);
    });
  }

  private setLink(link: Link): void {
    this.link = link;
    this.changed();
  }

  private changed(): void {
    if (this.isDrawingDue) return;
    this.isDrawingDue = true;
    setTimeout(() => {
      this.isDrawingDue = false;
      this.onChange();
    }, FRAME_MS);
  }
}
