import type { Usage } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { Database } from '../journal/database.js';
import type { RunEditor } from '../runs/run-editor.js';

const FIELDS = ['inputTokens', 'cachedInputTokens', 'outputTokens', 'costUsd'] as const;
/** Sums of decimal fractions drift; no vendor prices more finely than this. */
const COST_DECIMALS = 10;

/** Sums a run's usage. Vendors repeat and revise their figures, so each item is kept by key and counted once. */
@singleton()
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
