import type { Lease } from '@crewd/protocol';
import { Jobs } from '../../core/jobs.js';
import { Records } from '../../core/journal/records.js';
import type { Actor } from '../../core/rpc/actor.js';
import { RunEndings } from '../../core/runs/run-methods.js';
import { Checkouts } from '../../core/workspaces/checkouts.js';
import { Leases } from '../../core/workspaces/leases.js';
import { service } from '../../system/injection.js';
import { LANDINGS, VERIFICATIONS } from '../landing/index.js';

/** Ends the runs that a task no longer needs, and removes their workspaces. */
@service()
export class Retirement {
  constructor(
    private readonly records: Records,
    private readonly endings: RunEndings,
    private readonly leases: Leases,
    private readonly checkouts: Checkouts,
    private readonly jobs: Jobs,
  ) {}

  /** Cancels a run unless it has ended, and waits for its worker to be gone. */
  async end(runId: string, reason: string, actor: Actor): Promise<void> {
    await this.endings.end(runId, 'cancelled', reason, actor, ({ completedAt }) => completedAt === null);
    await this.jobs.untilFree(`run:${runId}`);
  }

  /** The workspace's files are saved, unless they are still the tree `copyOf`, which another workspace has. */
  async retire(runId: string, reason: string, actor: Actor, copyOf?: string): Promise<void> {
    if (!this.records.runs.find(runId)) return;
    await this.end(runId, reason, actor);
    const { leaseId } = this.records.runs.get(runId);
    if (leaseId === undefined) return;
    const verification = this.records.table(VERIFICATIONS).last({ workspace: leaseId, state: 'running' });
    if (verification) this.jobs.cancel(`verification:${verification.verificationId}`, reason);
    await this.jobs.exclusively(`lease:${leaseId}`, async () => {
      const lease = this.records.leases.get(leaseId);
      if (lease.state === 'released' || this.isInUse(lease)) return;
      const isCopy =
        copyOf !== undefined && (await this.checkouts.snapshot(lease).catch(() => undefined))?.tree === copyOf;
      await (isCopy ? this.leases.discard(lease) : this.leases.release(leaseId));
    });
  }

  /** A person may have started a run there, or be landing it. */
  private isInUse({ leaseId }: Lease): boolean {
    return this.leases.usersOf(leaseId).length > 0 || this.records.table(LANDINGS).last({ leaseId })?.endedAt === null;
  }
}
