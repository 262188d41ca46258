import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Config, Lease, Result, Run, RuntimePaths, Timer } from '@crewd/protocol';
import { hoursOf } from '../../core/config/safe-keys.js';
import { SettingsSource } from '../../core/config/settings-source.js';
import { FEATURES } from '../../core/feature.js';
import type { Feature, Service } from '../../core/feature.js';
import { Hooks } from '../../core/hooks.js';
import { Database } from '../../core/journal/database.js';
import { Journal } from '../../core/journal/journal.js';
import type { Change } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import type { Router } from '../../core/rpc/router.js';
import { Lineage } from '../../core/runs/workers.js';
import { Launches } from '../../core/sessions/launches.js';
import { PrepareCache } from '../../core/workspaces/prepare-cache.js';
import { Clock } from '../../system/clock.js';
import { inject, PATHS, service } from '../../system/injection.js';

/** How many runs one change deletes. Small batches keep live workers from waiting. */
const BATCH_RUNS = 100;
const ERASE_RETRY_MS = 1_000;
/** The states of a lease that is not released. Each is looked up by the index, which "not released" could not use. */
const HELD_STATES: Lease['state'][] = ['allocating', 'active', 'cleanupFailed'];

/** Deletes old runs, and only when asked to. */
@service()
class Retention implements Service {
  private retry: Timer | undefined;

  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly database: Database,
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly launches: Launches,
    private readonly lineage: Lineage,
    private readonly settings: SettingsSource,
    private readonly cache: PrepareCache,
    private readonly hooks: Hooks,
    private readonly clock: Clock,
    @inject(FEATURES) private readonly features: Feature[],
  ) {}

  register(router: Router): void {
    router.add('retention/clean', 'lead', () => this.clean());
  }

  close(): void {
    this.retry?.cancel();
  }

  private async clean(): Promise<Result<'retention/clean'>> {
    const { retention } = this.settings.read().config;
    const total = { deletedEvents: 0, runsPruned: 0 };
    const expired = this.expired(retention);
    for (let start = 0; start < expired.length; start += BATCH_RUNS) {
      const batch = await this.journal.commit((change) => {
        // Checks again, since other requests are served between batches.
        const isInUse = this.inUse();
        const runs = expired.slice(start, start + BATCH_RUNS);
        return this.prune(
          change,
          runs.filter((run) => this.records.runs.find(run.runId) && !isInUse(run)),
        );
      });
      for (const sha256 of batch.hashes) {
        if (!this.records.artifacts.last({ sha256 })) rmSync(join(this.paths.artifacts, sha256), { force: true });
      }
      for (const cleanUp of batch.cleanUps) await cleanUp();
      total.deletedEvents += batch.events;
      total.runsPruned += batch.runs;
    }
    this.eraseFromWal();
    return { ...total, cacheBytesFreed: await this.cache.clear(), sequence: this.journal.lastSequence };
  }

  /**
   * Empties the WAL, which still holds the deleted text. It retries for as long as a reader, such as a backup, needs
   * the WAL.
   */
  private eraseFromWal(): void {
    this.retry?.cancel();
    if (!this.database.emptyWal()) this.retry = this.clock.after(ERASE_RETRY_MS, () => this.eraseFromWal());
  }

  /**
   * Gives the runs to delete, newest first, so that a lease's owner is not deleted before the runs that continued in
   * its workspace.
   */
  private expired({ period, maxRuns }: Config['retention']): Run[] {
    const cutoff = this.clock.date() - hoursOf(period) * 3_600_000;
    const ended = this.records.runs
      .all({ ended: true })
      .toSorted((a, b) => b.completedAt!.localeCompare(a.completedAt!));
    const isInUse = this.inUse();
    const expired = new Set(
      ended.filter((run, newer) => (newer >= maxRuns || Date.parse(run.completedAt!) < cutoff) && !isInUse(run)),
    );
    // A lease's record goes with the run that acquired it.
    const keptLeases = new Set(ended.flatMap((run) => (expired.has(run) ? [] : (run.leaseId ?? []))));
    return [...expired].filter(({ leaseId }) => !leaseId || !keptLeases.has(leaseId));
  }

  /**
   * Gives a test for the ended runs that must stay: those with a workspace, a worker or an open question, those that a
   * feature still uses, and those that an open peer or descendant may refer to.
   */
  private inUse(): (run: Run) => boolean {
    const open = this.records.openRuns();
    const openTasks = new Set(open.map(({ taskId }) => taskId));
    const ancestors = new Set(open.flatMap(({ workerId }) => [...this.lineage.ancestorsOf(workerId)]));
    const held = new Set(
      HELD_STATES.flatMap((state) => this.records.leases.all({ state })).flatMap(({ leaseId, runId }) => [
        leaseId,
        runId,
      ]),
    );
    const used = new Set(this.hooks.call('runsInUse').flat());
    return ({ runId, taskId, workerId, leaseId }) =>
      openTasks.has(taskId) ||
      ancestors.has(workerId) ||
      held.has(runId) ||
      held.has(leaseId ?? '') ||
      this.launches.isLive(runId) ||
      this.records.openQuestions(runId).length > 0 ||
      used.has(runId);
  }

  private prune(
    change: Change,
    runs: Run[],
  ): { runs: number; events: number; hashes: string[]; cleanUps: (() => Promise<void>)[] } {
    const runIds = runs.map(({ runId }) => runId);
    const hashes = runIds.flatMap((runId) => this.records.artifacts.all({ runId }).map(({ sha256 }) => sha256));
    const cleanUps = this.hooks.call('runsDeleting', runIds);
    const tables = this.features.flatMap((feature) => feature.tables ?? []);
    let [events, prunedThrough] = [0, 0];
    for (const runId of runIds) {
      const deleted = this.records.deleteRun(runId, tables);
      events += deleted.events;
      prunedThrough = Math.max(prunedThrough, deleted.lastSequence);
    }
    if (runIds.length > 0) change.append({}, { type: 'retentionEvent', payload: { runIds, prunedThrough } });
    return { runs: runIds.length, events, hashes, cleanUps };
  }
}

/** `crewd clean`. */
export const RETENTION: Feature = { name: 'retention', services: [Retention] };
