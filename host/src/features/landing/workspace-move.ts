import { RpcError } from '@crewd/protocol';
import type { Landing, Lease } from '@crewd/protocol';
import { Jobs } from '../../core/jobs.js';
import { Journal } from '../../core/journal/journal.js';
import { Checkouts } from '../../core/workspaces/checkouts.js';
import { shownPath } from '../../core/workspaces/git.js';
import { Leases } from '../../core/workspaces/leases.js';
import { isSnapshot, pin } from '../../core/workspaces/revisions.js';
import { SavedWork } from '../../core/workspaces/saving.js';
import { withSnapshot } from '../../core/workspaces/snapshot.js';
import { checkOutSubmodules } from '../../core/workspaces/submodules.js';
import { pathsIn } from '../../core/workspaces/tree-merge.js';
import { service } from '../../system/injection.js';
import { WRITING } from './applying.js';
import { settleWrites, writeCheckout } from './checkout-write.js';
import { markConflicts } from './conflict-markers.js';
import { Landings } from './landings.js';
import { listFiles } from './wording.js';
import { Work } from './work.js';

/** Moves a workspace onto the commit on which its landing failed, with its work on top. */
@service()
export class WorkspaceMove {
  constructor(
    private readonly journal: Journal,
    private readonly checkouts: Checkouts,
    private readonly leases: Leases,
    private readonly saved: SavedWork,
    private readonly work: Work,
    private readonly landings: Landings,
    private readonly jobs: Jobs,
  ) {}

  /** False if the workspace's files are no longer those of the landing, so that nothing was moved. */
  run(landing: Landing): Promise<boolean> {
    const { landingId, leaseId, runId, work, candidate, squash } = landing;
    return this.jobs.exclusively(`lease:${leaseId}`, async () => {
      const [lease, onto] = [this.leases.usable(leaseId), candidate!.parent];
      if (this.landings.get(landingId).state === 'cancelled' || !(await this.work.isUnchanged(lease, work)))
        return false;
      if (lease.baseRevision === onto) return true;
      const rebased = await this.work.rebase(
        { lease, runId, work, onto, squash },
        this.landings.contextOf(landing).callerEnv,
      );
      const [git, head] = [this.checkouts.gitOf(lease), rebased.commits.at(-1)?.commit ?? onto];
      const { tree, unmarked } = await markConflicts(git, this.checkouts.scratch, { ...rebased, onto, work });
      await this.requireMendable(lease, rebased.conflicts, unmarked);
      await this.saved.keepReplaced(lease, work);
      if (!(await this.jobs.exclusively(WRITING, () => this.write(lease, work, head, tree)))) return false;
      const moved = await git.commitTree(tree, [head], rebased.message);
      await pin(git, lease, 'base', onto);
      await this.journal.commit((change) => {
        this.leases.amend(change, leaseId, 'workspaceRebased', { baseRevision: onto });
        this.landings.append(change, { ...this.landings.get(landingId), work: moved });
      });
      await pin(git, lease, 'work', moved);
      // A submodule that stayed behind would be committed by the worker as an undoing of its update.
      if (lease.isolationKind !== 'copy') await checkOutSubmodules(git, this.checkouts.main, []);
      return true;
    });
  }

  /** Refuses conflicts that a worker would settle without knowing it, or by keeping what the person has not committed. */
  private async requireMendable(
    { isolationKind, baseRevision, path }: Lease,
    conflicts: string[],
    unmarked: string[],
  ): Promise<void> {
    const [{ main }, base] = [this.checkouts, baseRevision!];
    const hasPrivate = isolationKind === 'copy' && (await isSnapshot(main, base));
    const uncommitted = new Set(hasPrivate ? (await pathsIn(main, { from: `${base}^`, to: base })).map(shownPath) : []);
    const own = conflicts.filter((each) => uncommitted.has(each));
    if (own.length > 0) {
      const cause = `it conflicts in ${listFiles(own)}, which you had not committed when it started, so it was not sent back`;
      throw new RpcError('merge_conflict', cause, 'Commit that first.');
    }
    if (unmarked.length === 0) return;
    const cause = `it conflicts in ${listFiles(unmarked)}, which cannot hold markers, so it was not sent back`;
    throw new RpcError('merge_conflict', cause, `Commit and merge the branch in ${path}.`);
  }

  private async write(lease: Lease, work: string, head: string, tree: string): Promise<boolean> {
    const [git, { scratch }] = [this.checkouts.gitOf(lease), this.checkouts];
    await settleWrites(scratch);
    const move = {
      ref: 'HEAD',
      from: await git.commitOf(`${work}^`),
      to: head,
      index: tree,
      reason: 'crew: move onto the new base',
    };
    const only = new Set(await pathsIn(git, { from: work, to: tree }));
    return withSnapshot(git, { scratch, base: null }, async ({ tree: from }, indexed) => {
      // Compares after the snapshot, since the write notices only what is saved from then on.
      if (this.leases.busyRunIn(lease.leaseId) || !(await this.work.isUnchanged(lease, work))) return false;
      const inTheWay = await writeCheckout(git, scratch, { files: { from, to: tree }, only, indexed, move });
      if (inTheWay.length === 0) return true;
      const cause = `its workspace could not be moved onto the branch, because of ${listFiles(inTheWay)}`;
      throw new RpcError('file_unusable', cause, `Move those out of ${lease.path}.`);
    });
  }
}
