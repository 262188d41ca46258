import type { Action, Envelope, InboxItem, Landing, Plan } from '@crewd/protocol';
import type { Adapters, RepositoryInfo, Row, Snapshot } from './api.js';
import { fetchJson, LinkExpiredError, Refusal } from './requests.js';
import { describe } from './wording.js';

const FEED_EVENTS = 100;
/** The pause between two readings of the records, so that a burst of events causes only one. */
const REFRESH_MS = 200;
const RETRY_MS = 2_000;
/** With more tasks changed than this, all runs are read again. */
const MOST_TASKS = 20;

/** One repository's records. An event only says what to read again, so the page shows what the commands would. */
export class Repository {
  isLoaded: boolean = false;
  /** Why its records cannot be read. */
  problem: string | undefined;
  /** By id, oldest first. A row is replaced whenever its task has had an event. */
  runs = new Map<string, Row>();
  inbox: InboxItem[] = [];
  plans: Plan[] = [];
  landings: Landing[] = [];
  adapters: Adapters = [];
  /** Oldest first. */
  feed: Envelope[] = [];
  /** Counts the readings, for a view that reads something of its own after each. */
  version: number = 0;
  private stale: Set<string> | 'all' | undefined;
  private reading: Promise<void> | undefined;

  constructor(
    public info: RepositoryInfo,
    private readonly onChange: () => void,
  ) {}

  get name(): string {
    return this.info.path.split('/').at(-1)!;
  }

  /** The path of one of its routes. */
  url(path: string, query: Record<string, string> = {}): string {
    return `/api/${path}?${new URLSearchParams({ repo: this.info.id, ...query })}`;
  }

  act<Value>(action: Action): Promise<Value> {
    return fetchJson(this.url('act'), { method: 'POST', body: JSON.stringify(action) });
  }

  apply(envelope: Envelope): void {
    const { event, taskId } = envelope;
    const cleaned = new Set(event.type === 'retentionEvent' ? event.payload.runIds : []);
    this.addToFeed([envelope], cleaned);
    void this.refresh(cleaned.size > 0 ? undefined : [taskId ?? []].flat());
  }

  /** Reads its records again, with only these tasks' runs if it is given any. */
  refresh(taskIds?: string[]): Promise<void> {
    const tasks = taskIds && this.stale !== 'all' ? new Set([...(this.stale ?? []), ...taskIds]) : undefined;
    this.stale = tasks && tasks.size <= MOST_TASKS ? tasks : 'all';
    return (this.reading ??= this.readWhileStale().finally(() => (this.reading = undefined)));
  }

  private async readWhileStale(): Promise<void> {
    for (let { stale } = this; stale !== undefined; { stale } = this) {
      this.stale = undefined;
      await this.read(stale === 'all' || !this.isLoaded || this.problem !== undefined ? undefined : [...stale]);
      this.onChange();
      await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    }
  }

  private async read(taskIds: string[] | undefined): Promise<void> {
    try {
      const snapshot = await fetchJson<Snapshot>(this.url('state', taskIds && { tasks: taskIds.join(',') }));
      const { runs, recent, ...rest } = snapshot;
      this.runs = new Map([...(taskIds ? this.runs : []), ...runs.map((row) => [row.runId, row] as const)]);
      this.addToFeed(recent ?? [], new Set());
      Object.assign(this, rest, { isLoaded: true, problem: undefined, version: this.version + 1 });
    } catch (error) {
      // The header tells of a server that is gone.
      if (error instanceof Refusal) this.problem = `${error.message}. ${error.remedy}`;
      else if (!(error instanceof LinkExpiredError)) setTimeout(() => void this.refresh(), RETRY_MS);
    }
  }

  private addToFeed(envelopes: Envelope[], cleaned: Set<string>): void {
    const told = envelopes.filter((envelope) => describe(envelope));
    const bySequence = new Map([...this.feed, ...told].map((envelope) => [envelope.sequence, envelope]));
    const kept = [...bySequence.values()].filter(({ runId }) => !cleaned.has(runId!));
    this.feed = kept.toSorted((a, b) => a.sequence - b.sequence).slice(-FEED_EVENTS);
  }
}
