import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Config, Result, Run, RuntimePaths } from '@crewd/protocol';
import { inject, singleton } from 'tsyringe';
import { SettingsSource } from '../config/settings-source.js';
import { Lineage } from '../coordination/lineage.js';
import { Database } from '../journal/database.js';
import { Journal } from '../journal/journal.js';
import type { Change } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import { Launches } from '../launching/launches.js';
import type { Methods, Router } from '../rpc/router.js';
import { PATHS } from '../system/tokens.js';
import { RunTrees } from '../workspaces/run-trees.js';

const HOURS: Record<string, number> = { h: 1, d: 24, w: 7 * 24, mo: 30 * 24, y: 365 * 24 };
/** Runs in one change, so that live workers are not kept waiting. */
const BATCH_RUNS = 100;
const ERASE_RETRY_MS = 1_000;
const TABLES_BY_RUN = [
  'messages',
  'approvals',
  'questions',
  'child_requests',
  'violations',
  'leases',
  'artifacts',
  'notes',
  'reports',
  'verifications',
  'usage_items',
];

/** Deletes old runs, and only when asked to. */
@singleton()
export class Retention implements Methods {
  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly database: Database,
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly launches: Launches,
    private readonly lineage: Lineage,
    private readonly settings: SettingsSource,
    private readonly trees: RunTrees,
  ) {}

  register(router: Router): void {
    router.add('retention/clean', 'lead', () => this.clean());
  }

  private async clean(): Promise<Result<'retention/clean'>> {
    const { retention } = this.settings.read().config;
    const total = { deletedEvents: 0, runsPruned: 0 };
    for (let pruned = BATCH_RUNS; pruned === BATCH_RUNS; total.runsPruned += pruned) {
      const batch = await this.journal.commit((change) =>
        this.prune(change, this.expired(retention).slice(0, BATCH_RUNS)),
      );
      for (const sha256 of batch.hashes) {
        if (!this.records.artifacts.last({ 'sha256 = ?': sha256 }))
          rmSync(join(this.paths.artifacts, sha256), { force: true });
      }
      await this.trees.forget(batch.reporters);
      total.deletedEvents += batch.events;
      pruned = batch.runs;
    }
    this.eraseFromWal();
    return { ...total, sequence: this.journal.lastSequence };
  }

  /** Deleted text stays in the WAL for as long as a reader, such as a backup, needs it. */
  private eraseFromWal(): void {
    if (!this.database.emptyWal()) setTimeout(() => this.eraseFromWal(), ERASE_RETRY_MS).unref();
  }

  /** Newest first, so that no batch takes a lease's owner before the runs that went on in its workspace. */
  private expired({ period, maxRuns }: Config['retention']): Run[] {
    const cutoff = Date.now() - Number.parseInt(period) * HOURS[period.replace(/\d+/, '')]! * 3_600_000;
    const ended = this.records.runs
      .all({ 'ended = ?': true })
      .toSorted((a, b) => b.completedAt!.localeCompare(a.completedAt!));
    const isInUse = this.inUse();
    const expired = new Set(
      ended.filter((run, newer) => (newer >= maxRuns || Date.parse(run.completedAt!) < cutoff) && !isInUse(run)),
    );
    // A lease's record goes with the run that acquired it.
    const keptLeases = new Set(ended.flatMap((run) => (expired.has(run) ? [] : (run.leaseId ?? []))));
    return [...expired].filter(({ leaseId }) => !leaseId || !keptLeases.has(leaseId));
  }

  /** An ended run is in use while it has a workspace, a worker, an open question or a running verification, or an open peer or descendant that may refer to it. */
  private inUse(): (run: Run) => boolean {
    const open = this.records.runs.all({ 'ended = ?': false });
    const openTasks = new Set(open.map(({ taskId }) => taskId));
    const ancestors = new Set(open.flatMap(({ workerId }) => [...this.lineage.ancestorsOf(workerId)]));
    const held = new Set(
      this.records.leases.all({ 'state != ?': 'released' }).flatMap(({ leaseId, runId }) => [leaseId, runId]),
    );
    const verifying = new Set(this.records.verifications.all({ 'state = ?': 'running' }).map(({ runId }) => runId));
    return ({ runId, taskId, workerId, leaseId }) =>
      openTasks.has(taskId) ||
      ancestors.has(workerId) ||
      held.has(runId) ||
      held.has(leaseId ?? '') ||
      this.launches.isLive(runId) ||
      this.records.openQuestions(runId).length > 0 ||
      verifying.has(runId);
  }

  private prune(change: Change, runs: Run[]): { runs: number; events: number; hashes: string[]; reporters: string[] } {
    const runIds = runs.map(({ runId }) => runId);
    const hashes = runIds.flatMap((runId) =>
      this.records.artifacts.all({ 'run_id = ?': runId }).map(({ sha256 }) => sha256),
    );
    const reporters = runIds.filter((runId) => this.records.reports.last({ 'run_id = ?': runId }));
    let [events, prunedThrough] = [0, 0];
    for (const runId of runIds) {
      const last = this.database
        .statement<{ last: number }>('SELECT max(sequence) AS last FROM events WHERE run_id = ?')
        .get(runId)!;
      prunedThrough = Math.max(prunedThrough, last.last);
      events += this.database.statement('DELETE FROM events WHERE run_id = ?').run(runId).changes;
      for (const table of TABLES_BY_RUN) this.database.statement(`DELETE FROM ${table} WHERE run_id = ?`).run(runId);
      for (const table of ['runs', 'launches', 'panes'])
        this.database.statement(`DELETE FROM ${table} WHERE id = ?`).run(runId);
      this.database.statement('DELETE FROM turns WHERE id > ? AND id < ?').run(`${runId}/`, `${runId}/~`);
    }
    if (runIds.length > 0) change.append({}, { type: 'retentionEvent', payload: { runIds, prunedThrough } });
    return { runs: runIds.length, events, hashes, reporters };
  }
}
