import { join } from 'node:path';
import { RpcError } from '@crewd/protocol';
import type { Lease, LinkWork } from '@crewd/protocol';
import { Jobs } from '../../core/jobs.js';
import { Checkouts } from '../../core/workspaces/checkouts.js';
import { shownPath } from '../../core/workspaces/git.js';
import { pin } from '../../core/workspaces/revisions.js';
import { SavedWork } from '../../core/workspaces/saving.js';
import { withSnapshot } from '../../core/workspaces/snapshot.js';
import { entriesIn, pathsIn, SUBMODULE_MODE } from '../../core/workspaces/tree-merge.js';
import { removeTree } from '../../system/commands.js';
import { service } from '../../system/injection.js';
import { listFiles, settleWrites, writeCheckout, WRITING } from '../landing/index.js';

export function isSameWork(one: LinkWork, other: LinkWork): boolean {
  return one.tree === other.tree && one.head === other.head;
}

/** Reads and writes one of a workspace's two copies. Both sides of a link use it. */
@service()
export class WorkCopies {
  constructor(
    private readonly checkouts: Checkouts,
    private readonly saved: SavedWork,
    private readonly jobs: Jobs,
  ) {}

  /** Records a workspace as a commit, which stays under the pin `name`. `omitted` is what git cannot record. */
  async read(lease: Lease, name: string): Promise<{ work: LinkWork; omitted: string[] }> {
    const git = this.checkouts.gitOf(lease);
    const [{ tree, omitted }, found] = await Promise.all([this.checkouts.snapshot(lease), git.head()]);
    const head = found ?? lease.baseRevision!;
    const commit =
      (await git.treeOf(head)) === tree ? head : await git.commitTree(tree, [head], 'The files of a Crew workspace');
    return { work: { commit: await pin(git, lease, name, commit), head, tree }, omitted };
  }

  /**
   * Makes the other copy's change here, file by file. `own` is what this copy held when the two last agreed. If a file
   * has been edited on both sides, this side's is saved with the workspace. Resolves with whether this copy had edits.
   */
  write(lease: Lease, { from, to, own }: Record<'from' | 'to' | 'own', LinkWork>): Promise<boolean> {
    return this.jobs.exclusively(WRITING, async () => {
      const [git, { scratch }] = [this.checkouts.gitOf(lease), this.checkouts];
      await settleWrites(scratch);
      const [{ work: now, omitted }, entries] = await Promise.all([
        this.read(lease, 'before'),
        entriesIn(git, { from: from.tree, to: to.tree }),
      ]);
      const only = new Set(entries.map(({ path }) => path));
      const head = from.head === to.head ? now.head : to.head;
      const move = {
        ref: 'HEAD',
        from: await git.head(),
        to: head,
        index: to.tree,
        reason: 'crew: follow the other copy',
      };
      // The files of a submodule that stayed would be recorded as that submodule again.
      for (const { path, oldMode, mode } of entries)
        if (oldMode === SUBMODULE_MODE && mode !== SUBMODULE_MODE && omitted.length === 0)
          await removeTree(join(lease.path, shownPath(path)));
      const inTheWay = await withSnapshot(
        git,
        { scratch, base: null, forced: [...only] },
        async ({ tree }, indexed) => {
          const edited = new Set(
            (await entriesIn(git, { from: own.tree, to: tree })).flatMap(({ path, status }) =>
              only.has(path) && status !== 'D' ? path : [],
            ),
          );
          if (edited.size > 0 && (await pathsIn(git, { from: tree, to: to.tree })).some((path) => edited.has(path)))
            await this.saved.keepReplaced(
              lease,
              await git.commitTree(tree, [now.head], 'The files of a Crew workspace'),
            );
          return writeCheckout(git, scratch, { files: { from: tree, to: to.tree }, only, indexed, move });
        },
      );
      if (inTheWay.length === 0) return !isSameWork(own, now);
      throw new RpcError('file_unusable', `${listFiles(inTheWay)} is in the way`, `Move that out of ${lease.path}.`);
    });
  }
}
