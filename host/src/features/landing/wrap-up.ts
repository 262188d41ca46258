import { existsSync } from 'node:fs';
import { RpcError } from '@crewd/protocol';
import type { Landing } from '@crewd/protocol';
import { Jobs } from '../../core/jobs.js';
import { Records } from '../../core/journal/records.js';
import { Redactor } from '../../core/journal/redactor.js';
import { RunEndings } from '../../core/runs/run-methods.js';
import { Checkouts } from '../../core/workspaces/checkouts.js';
import { Leases } from '../../core/workspaces/leases.js';
import { service } from '../../system/injection.js';
import { Landings } from './landings.js';
import { isLanded } from './outcomes.js';
import { Work } from './work.js';

/** Ends a landing that has its outcome: finishes the runs that are done, and releases a landed workspace. */
@service()
export class WrapUp {
  constructor(
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly endings: RunEndings,
    private readonly checkouts: Checkouts,
    private readonly leases: Leases,
    private readonly work: Work,
    private readonly landings: Landings,
    private readonly jobs: Jobs,
  ) {}

  run(landing: Landing): Promise<void> {
    return this.jobs.exclusively(`lease:${landing.leaseId}`, async () => {
      const { state, keep, leaseId, startedRunIds } = landing;
      const isDone = isLanded(state) && !keep;
      const isThere = this.records.leases.get(leaseId).state !== 'released';
      const note = isDone && isThere ? await this.release(landing) : undefined;
      if (!this.leases.busyRunIn(leaseId)) await this.finish(landing, (runId) => startedRunIds.includes(runId));
      await this.landings.end(landing, note === undefined ? {} : { reason: this.redactor.detail(note) });
    });
  }

  /** Gives the reason why the workspace was kept, if it was. */
  private async release(landing: Landing): Promise<string | undefined> {
    const { leaseId, work } = landing;
    const lease = this.leases.usable(leaseId);
    // Files can come from another machine even after its run has ended.
    const isUnused = (): boolean =>
      this.leases.usersOf(leaseId).length === 0 && this.records.runs.last({ leaseId })?.machine === undefined;
    const wasUnused = isUnused();
    // A release that was cut short may have removed the directory already.
    const snapshot = existsSync(lease.path) ? await this.checkouts.snapshot(lease) : undefined;
    const isUnchanged = !snapshot || (await this.work.isUnchanged(lease, work, snapshot));
    if (!isUnchanged || this.leases.busyRunIn(leaseId)) return 'its workspace is kept, because work there has gone on';
    // A worker may still write as it exits, so its workspace gets another snapshot.
    const last = wasUnused && isUnused() ? snapshot : undefined;
    await this.finish(landing, () => true);
    const { released, detail } = await this.leases.release(leaseId, last);
    if (released) return undefined;
    throw new RpcError('git_failed', detail!, 'Mend that, and use `crewd release`.');
  }

  private async finish(
    { leaseId, state, onto, requestedBy }: Landing,
    isDue: (runId: string) => boolean,
  ): Promise<void> {
    const hasLanded = isLanded(state);
    const reason = hasLanded ? `its work landed on ${onto}` : `its work did not land on ${onto}`;
    for (const runId of new Set(
      this.leases
        .usersOf(leaseId)
        .map((run) => run.runId)
        .filter(isDue),
    )) {
      if (this.records.runs.get(runId).completedAt === null)
        await this.endings.end(runId, hasLanded ? 'succeeded' : 'failed', reason, requestedBy);
      // Waits for the worker of a run that has just ended.
      else await this.jobs.untilFree(`run:${runId}`);
    }
  }
}
