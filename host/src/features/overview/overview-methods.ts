import { setImmediate as yieldTurn } from 'node:timers/promises';
import type { Params, Result } from '@crewd/protocol';
import type { Service } from '../../core/feature.js';
import { Records } from '../../core/journal/records.js';
import type { Router } from '../../core/rpc/router.js';
import { Measurements } from '../../core/workspaces/measurements.js';
import { service } from '../../system/injection.js';
import { select } from './summaries.js';
import type { RunSummary } from './summaries.js';

/** This many rows fit a frame, whatever they hold. */
const MOST_ROWS = 1_000;
/** How many runs are read in one turn of the event loop. */
const RUNS_A_SLICE = 250;

@service()
export class OverviewMethods implements Service {
  constructor(
    private readonly records: Records,
    private readonly measurements: Measurements,
  ) {}

  register(router: Router): void {
    router.add('run/overview', 'read', (params) => this.list(params));
  }

  private async list(params: Params<'run/overview'>): Promise<Result<'run/overview'>> {
    const { taskId, idPrefix, ended, newestFirst, fresh } = params;
    const unread = fresh ? await this.measurements.refreshAll() : new Set();
    if (!fresh && params.cursor === undefined) await this.measurements.refresh(params.quick);
    const [runs, most]: [RunSummary[], number] = [[], Math.min(params.limit ?? MOST_ROWS, MOST_ROWS)];
    for (let { cursor } = params; ; await yieldTurn()) {
      const limit = Math.min(most - runs.length, RUNS_A_SLICE);
      const { items, nextCursor } = this.records.runs.page({ taskId, ended, idPrefix }, { limit, cursor, newestFirst });
      for (const row of items.flatMap((run) => select(this.records, run, params) ?? []))
        runs.push(row.work && unread.has(row.leaseId) ? { ...row, work: 'unlanded', change: undefined } : row);
      if (nextCursor === null || runs.length === most) return { runs, nextCursor };
      cursor = nextCursor;
    }
  }
}
