import { join } from 'node:path';
import { RpcError } from '@crewd/protocol';
import type { Lease, LinkWork, Params, Result } from '@crewd/protocol';
import { Jobs } from '../../core/jobs.js';
import { Records } from '../../core/journal/records.js';
import type { ChosenWorkspace } from '../../core/runs/workspace-choice.js';
import { Checkouts } from '../../core/workspaces/checkouts.js';
import { Leases } from '../../core/workspaces/leases.js';
import { setRefs } from '../../core/workspaces/refs.js';
import { SavedWork } from '../../core/workspaces/saving.js';
import { Semaphore } from '../../system/concurrency.js';
import { service } from '../../system/injection.js';
import { withRemedy } from '../../system/remedies.js';
import { listFiles, requireWholeWork } from '../landing/index.js';
import { isSameWork, WorkCopies } from './work-copies.js';

/** The ref of the commit that the latest run started at. It spares the other side from sending that history again. */
export const LATEST = 'refs/crew/latest';

/** The workspaces that this machine holds for another computer. */
@service()
export class ServedWorkspaces {
  private readonly refs = new Semaphore(1);

  constructor(
    private readonly records: Records,
    private readonly checkouts: Checkouts,
    private readonly leases: Leases,
    private readonly saved: SavedWork,
    private readonly copies: WorkCopies,
    private readonly jobs: Jobs,
  ) {}

  /** Gives the workspace under this id: the one that is here, or else a new one with this work. */
  async choose({ runId, leaseId, work, isFromMain }: Params<'link/start'>): Promise<ChosenWorkspace> {
    const { head, tree, commit } = work;
    const { main, scratch } = this.checkouts;
    await this.refs.run(async () =>
      setRefs(main, { [LATEST]: head, ...((await main.head()) === null && { HEAD: head }) }, ['--no-deref']),
    );
    if (this.find(leaseId)) return { lease: this.leases.usable(leaseId) };
    const lease = {
      ...(await this.leases.draft(runId, 'write', 'gitWorktree')),
      leaseId,
      path: join(scratch, leaseId),
    };
    return { lease, from: { head, base: head, files: commit === head ? undefined : tree, isFromMain } };
  }

  collect(leaseId: string): Promise<Result<'link/collect'>> {
    return this.jobs.exclusively(`lease:${leaseId}`, async () => {
      const lease = this.find(leaseId);
      if (!lease) return { work: null, problem: null };
      const { work, omitted } = await this.copies.read(lease, 'collected');
      // What a stopped merge or rebase leaves is not finished work, and its copy would not show that.
      const unfinished = await requireWholeWork(this.checkouts.gitOf(lease)).then(() => null, withRemedy);
      return {
        work,
        problem: omitted.length > 0 ? `a commit cannot hold ${listFiles(omitted)} in ${lease.path}` : unfinished,
      };
    });
  }

  apply({ leaseId, from, to }: Params<'link/apply'>): Promise<void> {
    return this.jobs.exclusively(`lease:${leaseId}`, async () => {
      const lease = this.find(leaseId);
      if (lease) await this.copies.write(lease, { from, to, own: from });
    });
  }

  release({ leaseId, known }: Params<'link/release'>): Promise<Result<'link/release'>> {
    return this.jobs.exclusively(`lease:${leaseId}`, async () => {
      const lease = this.find(leaseId);
      if (lease && this.leases.usersOf(leaseId).length > 0)
        throw new RpcError('workspace_in_use', `a run is still open in ${lease.path}`, 'End it, and release that.');
      if (lease && (await this.holdsOnly(lease, known))) await this.leases.discard(lease);
      else if (lease) {
        const { released, detail } = await this.leases.release(leaseId);
        if (!released) throw new RpcError('git_failed', detail!, 'Mend that, and use `crewd release`.');
      }
      const savedRef = this.records.leases.find(leaseId)?.savedRef;
      return { saved: savedRef ? await this.checkouts.main.commitOf(savedRef) : null };
    });
  }

  private find(leaseId: string): Lease | undefined {
    const lease = this.records.leases.find(leaseId);
    return lease?.state === 'active' || lease?.state === 'cleanupFailed' ? lease : undefined;
  }

  private async holdsOnly(lease: Lease, known: LinkWork): Promise<boolean> {
    const { work, omitted } = (await this.copies.read(lease, 'collected').catch(() => undefined)) ?? {};
    if (!work || !isSameWork(work, known) || omitted!.length > 0) return false;
    const hidden = await this.saved.findHidden(lease, work.tree);
    return !(await Promise.all(hidden.map((commit) => this.checkouts.main.isAncestor(commit, work.head)))).includes(
      false,
    );
  }
}
