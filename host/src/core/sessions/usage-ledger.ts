import type { Run, Usage } from '@crewd/protocol';
import { service } from '../../system/injection.js';
import { Hooks } from '../hooks.js';
import type { Pricer } from '../hooks.js';
import { Database } from '../journal/database.js';
import { Redactor } from '../journal/redactor.js';
import { BY_RUN_COLUMN } from '../journal/table.js';
import type { TableSpec } from '../journal/table.js';
import type { RunEditor } from '../runs/run-editor.js';
import { hasUnknownCost, roundUsd } from '../runs/state-machine.js';

const FIELDS = ['inputTokens', 'cachedInputTokens', 'outputTokens', 'costUsd'] as const;

/** The usage reported under each key. The rows are not JSON records, so only the ledger reads them. */
export const USAGE_ITEMS: TableSpec = { name: 'usage_items', columns: {}, rowsOfRun: BY_RUN_COLUMN, isDerived: false };

interface Reported {
  key: string;
  usage: Partial<Usage>;
  model?: string;
  cacheWriteTokens?: number;
}

/** A stored item. It keeps the estimate that it was given on arrival, so a later price does not change the past. */
type Item = Partial<Usage> & Pick<Reported, 'model' | 'cacheWriteTokens'> & { estimatedUsd?: number };

/** A run's estimated cost. If there is none, `unpricedModel` is a model that lacks a price, where one was named. */
export interface Estimate {
  usd?: number;
  unpricedModel?: string;
}

function priceItem(item: Item, model: string | undefined, price: Pricer): number | undefined {
  if (model === undefined) return undefined;
  return price({
    model,
    inputTokens: item.inputTokens ?? 0,
    cachedInputTokens: item.cachedInputTokens ?? 0,
    cacheWriteTokens: item.cacheWriteTokens ?? 0,
    outputTokens: item.outputTokens ?? 0,
  });
}

/** Sums a run's usage. Vendors repeat and revise their figures, so each item is kept by key and counted once. */
@service()
export class UsageLedger {
  constructor(
    private readonly database: Database,
    private readonly hooks: Hooks,
    private readonly redactor: Redactor,
  ) {}

  report(editor: RunEditor, items: Reported[]): void {
    if (items.length === 0) return;
    const { run } = editor;
    const totals = { ...run.usage };
    const isStated = totals.costUsd !== null || items.some(({ usage }) => typeof usage.costUsd === 'number');
    const [price] = isStated ? [] : this.hooks.call('pricer');
    for (const { key, usage, model, cacheWriteTokens } of items) {
      const item: Item = { ...usage, model: model && this.redactor.detail(model), cacheWriteTokens };
      item.estimatedUsd = price && priceItem(item, item.model ?? run.model ?? undefined, price);
      const earlier = this.replace(run.runId, key, item);
      for (const field of FIELDS) {
        const reported = usage[field] ?? null;
        if (reported === null && totals[field] === null) continue;
        totals[field] = roundUsd((totals[field] ?? 0) + (reported ?? 0) - (earlier[field] ?? 0));
      }
    }
    const estimatedUsd = price && this.estimate(run, price).usd;
    if (estimatedUsd === run.estimatedUsd && FIELDS.every((field) => totals[field] === run.usage[field])) return;
    const estimate = estimatedUsd !== undefined && { estimatedUsd };
    editor.append({ type: 'adapterUsageEvent', payload: { kind: 'adapterUsageReported', ...totals, ...estimate } });
    // Waits for a second report, since a vendor may state a call's cost just after its tokens.
    if (hasUnknownCost(run)) editor.pauseIfCostUnknown();
  }

  /** Sums the estimates of a run's items. `price` is asked about those that have none. */
  estimate(run: Pick<Run, 'runId' | 'model'>, price: Pricer): Estimate {
    let total: number | undefined;
    const rows = this.database.statement<{ usage: string }>('SELECT usage FROM usage_items WHERE run_id = ?');
    for (const row of rows.iterate(run.runId)) {
      const item = JSON.parse(row.usage) as Item;
      if (!item.inputTokens && !item.outputTokens) continue;
      const model = item.model ?? run.model ?? undefined;
      const usd = item.estimatedUsd ?? priceItem(item, model, price);
      if (usd === undefined) return { unpricedModel: model };
      total = (total ?? 0) + usd;
    }
    return { usd: total && roundUsd(total) };
  }

  private replace(runId: string, key: string, item: Item): Item {
    const select = 'SELECT usage FROM usage_items WHERE run_id = ? AND key = ?';
    const earlier = this.database.statement<{ usage: string }>(select).get(runId, key);
    this.database
      .statement('INSERT OR REPLACE INTO usage_items VALUES (?, ?, ?)')
      .run(runId, key, JSON.stringify(item));
    return JSON.parse(earlier?.usage ?? '{}') as Item;
  }
}
