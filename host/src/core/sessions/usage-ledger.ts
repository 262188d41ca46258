import type { Usage } from '@crewd/protocol';
import { service } from '../../system/injection.js';
import { Database } from '../journal/database.js';
import { BY_RUN_COLUMN } from '../journal/table.js';
import type { TableSpec } from '../journal/table.js';
import type { RunEditor } from '../runs/run-editor.js';

const FIELDS = ['inputTokens', 'cachedInputTokens', 'outputTokens', 'costUsd'] as const;
/** Totals are rounded to this many decimals, since sums of fractions drift. No vendor prices more finely. */
const COST_DECIMALS = 10;

/** The usage reported under each key. The rows are not JSON records, so only the ledger reads them. */
export const USAGE_ITEMS: TableSpec = { name: 'usage_items', columns: {}, rowsOfRun: BY_RUN_COLUMN, isDerived: false };

/** Sums a run's usage. Vendors repeat and revise their figures, so each item is kept by key and counted once. */
@service()
export class UsageLedger {
  constructor(private readonly database: Database) {}

  report(editor: RunEditor, items: { key: string; usage: Partial<Usage> }[]): void {
    if (items.length === 0) return;
    const { runId, usage: before } = editor.run;
    const totals = { ...before };
    for (const { key, usage } of items) {
      const earlier = this.replace(runId, key, usage);
      for (const field of FIELDS) {
        const reported = usage[field] ?? null;
        if (reported === null && totals[field] === null) continue;
        const total = (totals[field] ?? 0) + (reported ?? 0) - (earlier[field] ?? 0);
        totals[field] = Number(total.toFixed(COST_DECIMALS));
      }
    }
    if (FIELDS.every((field) => totals[field] === before[field])) return;
    editor.append({ type: 'adapterUsageEvent', payload: { kind: 'adapterUsageReported', ...totals } });
  }

  private replace(runId: string, key: string, usage: Partial<Usage>): Partial<Usage> {
    const select = 'SELECT usage FROM usage_items WHERE run_id = ? AND key = ?';
    const earlier = this.database.statement<{ usage: string }>(select).get(runId, key);
    const counts = JSON.stringify(usage, [...FIELDS]);
    this.database.statement('INSERT OR REPLACE INTO usage_items VALUES (?, ?, ?)').run(runId, key, counts);
    return JSON.parse(earlier?.usage ?? '{}') as Partial<Usage>;
  }
}
