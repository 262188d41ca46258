import { RpcError } from '@crewd/protocol';
import type { Run } from '@crewd/protocol';
import { Records } from '../../core/journal/records.js';
import { Measurements } from '../../core/workspaces/measurements.js';
import { Measuring } from '../../core/workspaces/measuring.js';
import { service } from '../../system/injection.js';
import { shortId } from '../../system/text.js';
import { isLanded, LANDINGS } from '../landing/index.js';
import { workStateOf } from '../overview/index.js';
import { QUEUED_RUNS } from './tables.js';

/** Where the work of the runs that another is after has got to. `branch` is undefined if none of them changed anything. */
export type Progress = { state: 'landed'; branch: string | undefined } | { state: 'waiting' | 'lost'; reason: string };

function nameOf({ name, runId }: Run): string {
  return `run ${name ?? shortId(runId)}`;
}

/** Follows the runs that a queued run is after. */
@service()
export class Predecessors {
  constructor(
    private readonly records: Records,
    private readonly measuring: Measuring,
    private readonly measurements: Measurements,
  ) {}

  /** Refuses runs whose work can never land. */
  require(runIds: string[]): void {
    for (const runId of runIds) {
      const [run, queued] = [this.records.runs.get(runId), this.records.table(QUEUED_RUNS).find(runId)];
      if ((run.workspaceMode ?? queued?.workspaceMode) === 'shared') {
        const cause = `${nameOf(run)} works in the checkout itself, so its work never lands`;
        throw new RpcError('no_workspace', cause, 'Wait only for a run with `--workspace isolated`.');
      }
    }
    const progress = this.progressOf(runIds);
    if (progress.state === 'lost') throw new RpcError('workspace_gone', progress.reason, 'Leave that run out.');
  }

  progressOf(runIds: string[]): Progress {
    const all = runIds.map((runId) => this.progressOfRun(this.records.runs.get(runId)));
    const unlanded = all.find(({ state }) => state === 'lost') ?? all.find(({ state }) => state === 'waiting');
    const branches = [...new Set(all.flatMap((each) => (each.state === 'landed' && each.branch) || []))];
    if (unlanded || branches.length <= 1) return unlanded ?? { state: 'landed', branch: branches[0] };
    return { state: 'lost', reason: `the runs that it is after landed on different branches: ${branches.join(', ')}` };
  }

  private progressOfRun(run: Run): Progress {
    const waiting = { state: 'waiting', reason: `it waits for the work of ${nameOf(run)} to land` } as const;
    const lost = { state: 'lost', reason: `the work of ${nameOf(run)} is gone, and did not land` } as const;
    if (run.leaseId === undefined) return run.completedAt === null ? waiting : lost;
    const { leaseId } = run;
    const landing = this.records.table(LANDINGS).last({ leaseId });
    if (landing && isLanded(landing.state) && landing.createdAt >= run.createdAt)
      return { state: 'landed', branch: landing.onto };
    const [lease, last] = [this.records.leases.get(leaseId), this.records.runs.last({ leaseId })!];
    if (last.completedAt === null) return waiting;
    if (lease.state !== 'released' && this.measuring.isDue(lease)) {
      this.measurements.request(lease);
      return waiting;
    }
    // The person may have committed its work themselves.
    const workState = workStateOf(this.records, lease);
    if (workState === 'landed') return { state: 'landed', branch: lease.branch ?? undefined };
    if (workState === 'unchanged' && last.state === 'succeeded') return { state: 'landed', branch: undefined };
    return workState === 'released' ? lost : waiting;
  }
}
