import { costOf, RpcError } from '@crewd/protocol';
import type { Cost, EventPayload, Params, Result, Run } from '@crewd/protocol';
import { SettingsSource } from '../../core/config/settings-source.js';
import type { Service } from '../../core/feature.js';
import { EventReader } from '../../core/journal/event-reader.js';
import { Records } from '../../core/journal/records.js';
import type { Router } from '../../core/rpc/router.js';
import { roundUsd } from '../../core/runs/state-machine.js';
import { UsageLedger } from '../../core/sessions/usage-ledger.js';
import { Clock } from '../../system/clock.js';
import { service } from '../../system/injection.js';
import { pricerOf } from './prices.js';
import { amountsOf, incrementsOf } from './spending.js';
import type { Spent } from './spending.js';

type Report = Result<'cost/report'>;
type Sum = Report['total'];

/** The most groups, and causes of unknown costs, in one report. It keeps the report within a frame. */
const MAX_ROWS = 1_000;

function emptySum(): Sum {
  return { runs: 0, unknownRuns: 0, inputTokens: 0, cachedInputTokens: 0, outputTokens: 0, cost: null };
}

/** Adds one run to a sum. `cost` is the whole run's, and says only whether the dollars are known and stated. */
function addRun(sum: Sum, spending: Spent[], cost: Cost | null): void {
  sum.runs++;
  let usd = sum.cost?.usd ?? 0;
  for (const spent of spending) {
    sum.inputTokens += spent.inputTokens;
    sum.cachedInputTokens += spent.cachedInputTokens;
    sum.outputTokens += spent.outputTokens;
    usd += spent.usd;
  }
  if (cost) sum.cost = { usd: roundUsd(usd), isEstimate: cost.isEstimate || sum.cost?.isEstimate === true };
  else sum.unknownRuns++;
}

/** Gives a function from a timestamp to its date in that zone, such as `2030-01-31`. */
function calendarOf(timeZone: string | undefined): (at: string) => string {
  try {
    // Swedish dates are written in the ISO order.
    const format = new Intl.DateTimeFormat('sv', { timeZone });
    return (at) => format.format(Date.parse(at));
  } catch {
    throw new RpcError('bad_params', `there is no time zone "${timeZone}"`, 'Give one such as Europe/Paris or UTC.');
  }
}

function parseTime(time: string): string {
  if (!Number.isNaN(Date.parse(time))) return new Date(time).toISOString();
  throw new RpcError('bad_params', `"${time}" is not a time`, 'Give one such as 2030-01-31T09:00:00.000Z.');
}

/** Answers `cost/report`. */
@service()
export class CostReport implements Service {
  constructor(
    private readonly events: EventReader,
    private readonly records: Records,
    private readonly ledger: UsageLedger,
    private readonly settings: SettingsSource,
    private readonly clock: Clock,
  ) {}

  register(router: Router): void {
    router.add('cost/report', 'read', (params) => this.report(params));
  }

  private report({ since, by = 'adapter', timeZone }: Params<'cost/report'>): Report {
    const [from, now] = [since === undefined ? '' : parseTime(since), this.clock.timestamp()];
    const dayOf = by === 'day' ? calendarOf(timeZone) : undefined;
    // Only the config prices a run afterwards. The table would take too long for thousands of runs.
    const price = pricerOf(this.settings.read().config.prices);
    const total = emptySum();
    const groups = new Map<string, Report['groups'][number]>();
    const unpriced = new Map<string, Report['unpriced'][number]>();

    for (const run of this.records.runs.all()) {
      const { adapter, createdAt, taskId } = run;
      const end = run.completedAt ?? now;
      if (end < from || (run.turns === 0 && costOf(run) === null)) continue;
      const { usd, unpricedModel: model = null } = costOf(run) ? {} : this.ledger.estimate(run, price);
      const cost = costOf(run) ?? (usd === undefined ? null : { usd, isEstimate: true });
      const isWhole = createdAt >= from && dayOf?.(createdAt) === dayOf?.(end);
      const spending = this.spendingOf(run, cost?.usd ?? 0, isWhole).filter(({ at }) => at >= from);
      if (spending.length === 0) continue;

      addRun(total, spending, cost);
      const keys = spending.map(({ at }) => dayOf?.(at) ?? (by === 'task' ? taskId : adapter));
      for (const key of new Set(keys)) {
        if (!groups.has(key)) groups.set(key, { key, ...(by === 'task' && { title: run.title }), ...emptySum() });
        addRun(
          groups.get(key)!,
          spending.filter((_, index) => keys[index] === key),
          cost,
        );
      }
      const cause = `${adapter} ${model}`;
      if (!cost) unpriced.set(cause, { adapter, model, runs: (unpriced.get(cause)?.runs ?? 0) + 1 });
    }

    const listed = [...groups.values()]
      .toSorted((a, b) => (by === 'day' ? b.key.localeCompare(a.key) : (b.cost?.usd ?? -1) - (a.cost?.usd ?? -1)))
      .slice(0, MAX_ROWS);
    if (by === 'task') for (const group of listed) group.title = this.records.tasks.get(group.key).title ?? group.title;
    const causes = [...unpriced.values()].toSorted((a, b) => b.runs - a.runs).slice(0, MAX_ROWS);
    return { total, groups: listed, omitted: groups.size - listed.length, unpriced: causes };
  }

  /** Reads a run's events only if it must be divided, which keeps a report on thousands of runs quick. */
  private spendingOf(run: Run, usd: number, isWhole: boolean): Spent[] {
    const { runId, createdAt, completedAt } = run;
    const events = isWhole ? [] : [...this.events.envelopes({ runId, type: 'adapterUsageEvent' })];
    if (events.length === 0) return [{ ...amountsOf(run.usage, usd), at: createdAt }];
    const reports = events.map(({ timestamp, event }) => ({
      // A vendor may report as it exits, just after its run has ended.
      at: completedAt !== null && timestamp > completedAt ? completedAt : timestamp,
      totals: event.payload as EventPayload<'adapterUsageEvent'>,
    }));
    return incrementsOf(run, usd, reports);
  }
}
