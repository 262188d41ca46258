import type { Envelope } from '@crewd/protocol';
import { RunBoard } from '@crewd/protocol/board';
import type { Snapshot } from './api.js';

const FEED_EVENTS = 100;
const RETRY_MS = 1_000;
const HIDDEN_POLL_MS = 10_000;
const FAILURES_BEFORE_GONE = 3;
/** The delay before a redraw, so that a burst of events causes only one. */
const FRAME_MS = 50;

export type ConnectionState = 'connecting' | 'live' | 'gone' | 'expired';

class LinkExpiredError extends Error {}

export async function fetchJson<Value>(path: string, signal?: AbortSignal): Promise<Value> {
  const response = await fetch(path, { signal });
  if (response.status === 401) throw new LinkExpiredError();
  return (await response.json()) as Value;
}

/** Resolves when the tab becomes visible, or when it is time to refresh the count in a hidden tab's title. */
function untilVisible(): Promise<void> {
  const signal = AbortSignal.timeout(HIDDEN_POLL_MS);
  return new Promise((resolve) => {
    signal.addEventListener('abort', () => resolve());
    document.addEventListener('visibilitychange', () => resolve(), { signal });
  });
}

/** The daemon's runs and latest events, kept up to date. */
export class Store {
  connection: ConnectionState = 'connecting';
  /** Undefined until the daemon has first answered. */
  repository: string | undefined;
  marks: Snapshot['marks'] = {};
  board: RunBoard = new RunBoard();
  /** Oldest first. */
  feed: Envelope[] = [];
  private readonly onChange: () => void;
  private isRedrawScheduled: boolean = false;

  constructor(onChange: () => void) {
    this.onChange = onChange;
  }

  /** Keeps the store in sync. Each connection starts from a full snapshot, so no event is missed or shown twice. */
  async follow(): Promise<void> {
    for (let failures = 0; ; await new Promise((resolve) => setTimeout(resolve, RETRY_MS))) {
      try {
        const snapshot = await fetchJson<Snapshot>('/api/state');
        failures = 0;
        this.restore(snapshot);
        // Only a visible tab keeps an event stream open, because a browser allows six connections to one host.
        if (document.hidden) await untilVisible();
        else await this.listen(snapshot.sequence);
        this.setConnection('connecting');
      } catch (error) {
        if (error instanceof LinkExpiredError) return this.setConnection('expired');
        if (++failures >= FAILURES_BEFORE_GONE) this.setConnection('gone');
      }
    }
  }

  private restore({ repository, marks, runs, recent }: Snapshot): void {
    Object.assign(this, { repository, marks, feed: recent, board: new RunBoard() });
    for (const row of runs) this.board.rows.set(row.runId, row);
    this.changed();
  }

  /**
   * Applies events until the stream breaks or the tab is hidden. An EventSource does not report why it broke; the next
   * request reveals the cause.
   */
  private listen(after: number): Promise<void> {
    const source = new EventSource(`/api/events?after=${after}`);
    source.addEventListener('open', () => this.setConnection('live'));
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

  private setConnection(connection: ConnectionState): void {
    this.connection = connection;
    this.changed();
  }

  private changed(): void {
    if (this.isRedrawScheduled) return;
    this.isRedrawScheduled = true;
    setTimeout(() => {
      this.isRedrawScheduled = false;
      this.onChange();
    }, FRAME_MS);
  }
}
