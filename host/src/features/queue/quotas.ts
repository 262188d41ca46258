import type { Run } from '@crewd/protocol';
import type { Service } from '../../core/feature.js';
import { Journal } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { Clock } from '../../system/clock.js';
import { service } from '../../system/injection.js';
import type { Outage, Outages } from './schedule.js';

/** How long an adapter rests if its reset time had already passed, as with a wrong clock. It prevents a tight loop. */
const STALE_RESET_MS = 60_000;
/** How many of an adapter's latest runs are searched for an answer. */
const RECENT_RUNS = 20;

/** Knows which adapters are out of quota, from the turns of all runs. */
@service()
export class Quotas implements Service {
  private known: Map<string, Outage> | undefined;

  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly clock: Clock,
  ) {}

  register(): void {
    this.journal.onCommit((envelopes) => {
      const matters = envelopes.some(
        ({ event }) => event.type === 'adapterTurnEvent' && (event.payload.outcome === 'quota' || this.known?.size),
      );
      if (matters) this.known = undefined;
    });
  }

  outages(): Outages {
    const now = this.clock.timestamp();
    this.known ??= this.read();
    for (const [adapter, { until }] of this.known) if (until !== null && until <= now) this.known.delete(adapter);
    return this.known;
  }

  private read(): Map<string, Outage> {
    const found = this.records.runsOutOfQuota().map((run) => [run.adapter, this.outageOf(run)] as const);
    const latest = new Map(found.toSorted(([, a], [, b]) => a.since.localeCompare(b.since)));
    return new Map([...latest].filter(([adapter, { since }]) => !this.hasAnsweredSince(adapter, since)));
  }

  private outageOf({ runId, turns }: Run): Outage {
    const { completedAt, quotaResetsAt: until = null } = this.records.lastTurnOf({ runId, turns })!;
    const since = completedAt!;
    const isStale = until !== null && until <= since;
    return { since, until: isStale ? new Date(Date.parse(since) + STALE_RESET_MS).toISOString() : until };
  }

  /** Counts only a run that started later. One that was already at work may have made its last call before. */
  private hasAnsweredSince(adapter: string, since: string): boolean {
    const { items } = this.records.runs.page({ adapter }, { limit: RECENT_RUNS, newestFirst: true });
    return items.some(
      ({ runId, turns, startedAt }) =>
        (startedAt ?? '') > since && this.records.lastTurnOf({ runId, turns })?.outcome === 'normal',
    );
  }
}
