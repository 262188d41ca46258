// Brings a change, or commits, into a checkout.
import { dirname } from 'node:path';
import { shownPath } from '../../core/workspaces/git.js';
import type { Git } from '../../core/workspaces/git.js';
import { setRefs } from '../../core/workspaces/refs.js';
import { withPrivateIndex } from '../../core/workspaces/private-index.js';
import { withSnapshot } from '../../core/workspaces/snapshot.js';
import { entriesIn, mergeTrees, pathsIn } from '../../core/workspaces/tree-merge.js';
import type { TreeChange } from '../../core/workspaces/tree-merge.js';
import { settleWrites, writeCheckout } from './checkout-write.js';
import { copyCommit, readCommits } from './commits.js';
import type { HeadMove } from './head-move.js';
import { findCollisions, requireNoOperation } from './obstacles.js';
import { mergeWork } from './work-merge.js';

/** The checkout as it was before the latest merge into it. Its reflog has the earlier ones. */
const BEFORE_MERGE_REF = 'refs/crew/before-merge';

/** The key in `Jobs` that is held while any checkout is written, since each write must see the files of the last. */
export const WRITING = 'checkouts:all';

/**
 * Merges a change into a checkout's files, around any uncommitted work there, and leaves its index and HEAD alone. Gives
 * what it wrote, and the paths in conflict; if there are any, nothing was changed.
 */
export async function landChange(
  target: Git,
  scratch: string,
  change: TreeChange,
  earlier?: TreeChange,
): Promise<{ conflicts: string[]; written: TreeChange }> {
  await settleWrites(scratch);
  await requireNoOperation(target);
  // An earlier merge may have written files that git ignores.
  const forced = [...(await pathsIn(target, change)), ...(earlier ? await pathsIn(target, earlier) : [])];
  return withSnapshot(target, { scratch, base: null, forced }, async ({ tree: files }, indexed) => {
    const merged = await mergeWork(target, scratch, change, files, earlier);
    const [written, nothing] = [
      { from: files, to: merged.tree },
      { from: files, to: files },
    ];
    if (merged.conflicts.length > 0 || merged.tree === files) return { conflicts: merged.conflicts, written: nothing };
    const beforeWriting = async (): Promise<void> => {
      const saved = await target.commitTree(files, [await target.head()], 'The checkout before a merge by Crew');
      await setRefs(target, { [BEFORE_MERGE_REF]: saved }, ['--create-reflog']);
    };
    const conflicts = await writeCheckout(target, scratch, { files: written, indexed, beforeWriting });
    return { conflicts, written: conflicts.length > 0 ? nothing : written };
  });
}

/** The change that a patch file makes to the commit that it was made against. */
export function changeOfPatch(git: Git, scratch: string, base: string, patchFile: string): Promise<TreeChange> {
  return withPrivateIndex(git, scratch, async (indexed) => {
    await indexed.text('read-tree', base);
    await indexed.text('apply', '--cached', '--binary', '--allow-empty', '--whitespace=nowarn', patchFile);
    return { from: base, to: await indexed.text('write-tree') };
  });
}

/** The unmerged paths of an index, and the added ones that a commit needs as a directory, or for a file above them. */
async function findStagedObstacles(target: Git, move: TreeChange): Promise<string[]> {
  const staged = (kind: string): Promise<string[]> =>
    target.paths('diff-index', '--cached', '-z', '--name-only', `--diff-filter=${kind}`, move.from, '--');
  const parentsOf = (path: string): string[] =>
    path.includes('/') ? [dirname(path), ...parentsOf(dirname(path))] : [];
  const added = await staged('A');
  const files = new Set(
    added.length > 0 ? (await entriesIn(target, move)).flatMap(({ path, status }) => (status === 'D' ? [] : path)) : [],
  );
  const directories = new Set([...files].flatMap(parentsOf));
  const clashing = added.filter((path) => directories.has(path) || parentsOf(path).some((parent) => files.has(parent)));
  return [...(await staged('U')), ...clashing].map(shownPath);
}

/**
 * Moves a checkout's HEAD and files on to a descendant, around uncommitted changes to other files. Resolves with the
 * paths in the way. A file that is already as the commit has it, as after a merge, is not in the way.
 */
export async function fastForward(target: Git, scratch: string, move: HeadMove & TreeChange): Promise<string[]> {
  await settleWrites(scratch);
  await requireNoOperation(target);
  const changed = await pathsIn(target, move);
  return withSnapshot(
    target,
    { scratch, base: null, forced: changed, isOfTracked: true },
    async ({ tree }, indexed) => {
      const differingFromBoth = async (list: (commit: string) => Promise<string[]>): Promise<string[]> => {
        const [fromOld, fromNew] = [new Set(await list(move.from)), new Set(await list(move.to))];
        return changed.filter((path) => fromOld.has(path) && fromNew.has(path)).map(shownPath);
      };
      const edited = await differingFromBoth((from) => pathsIn(target, { from, to: tree }));
      const staged = await differingFromBoth((commit) =>
        target.paths('diff-index', '--cached', '-z', '--name-only', commit, '--'),
      );
      const [files, only] = [{ from: tree, to: move.to }, new Set(changed)];
      staged.push(...(await findStagedObstacles(target, move)));
      if (edited.length + staged.length === 0) return writeCheckout(target, scratch, { files, indexed, only, move });
      const entries = (await entriesIn(target, files)).filter(({ path }) => only.has(path));
      return [...new Set([...edited, ...staged, ...(await findCollisions(target, entries))])];
    },
  );
}

/** Rebuilds commits on a checkout's HEAD in the object store, and moves there only if all of them apply. */
export async function landCommits(target: Git, scratch: string, commits: string[]): Promise<string[]> {
  await requireNoOperation(target);
  const [from, branch] = [await target.text('rev-parse', 'HEAD'), await target.branch()];
  let to = from;
  for (const commit of commits.length > 0 ? await readCommits(target, '--no-walk=unsorted', ...commits) : []) {
    const { tree, conflicts } = await mergeTrees(target, { from: `${commit.id}^`, to: commit.id }, to);
    if (conflicts.length > 0) return conflicts;
    to = await copyCommit(target, commit, { tree, parent: to, isSigned: false });
  }
  return fastForward(target, scratch, {
    ref: branch ? `refs/heads/${branch}` : 'HEAD',
    from,
    to,
    reason: 'crew: apply commits',
  });
}
