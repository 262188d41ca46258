// Three-way merges of trees, which change no file.
import { gitFailure, shownPath, splitPaths } from './git.js';
import type { Git } from './git.js';
import { withSnapshot } from './snapshot.js';

/** A change as two trees. */
export interface TreeChange {
  from: string;
  to: string;
}

/** The paths that a change adds (A), deletes (D), modifies (M) or changes the type of (T). */
export function pathsIn(git: Git, { from, to }: TreeChange, kinds: string): Promise<string[]> {
  return git.paths('diff-tree', '-r', '-z', '--name-only', '--no-renames', `--diff-filter=${kinds}`, from, to);
}

/** Merges in git's object store alone. */
export async function mergeTrees(
  git: Git,
  { from, to }: TreeChange,
  onto: string,
): Promise<{ tree: string; conflicts: string[] }> {
  // merge-tree finds its own base before git 2.40, so it is given a history in which that is the only one.
  const base = await git.commitTree(`${from}^{tree}`, [], 'base');
  const sides = await Promise.all([onto, to].map((side) => git.commitTree(`${side}^{tree}`, [base], 'side')));
  const args = ['merge-tree', '--write-tree', '-z', '--name-only', '--no-messages', ...sides];
  const result = await git.with({ GIT_CONFIG_PARAMETERS: "'merge.directoryRenames=false'" }).attempt(args);
  const [tree, ...conflicts] = splitPaths(result.stdout);
  if (tree === undefined || (result.status !== 0 && conflicts.length === 0)) throw gitFailure(args, result);
  // A file that meets a directory is listed with a suffix that names one of the made-up commits.
  return { tree, conflicts: conflicts.map((path) => shownPath(path).replace(/~[0-9a-f]{40,}$/, '')) };
}

/** Calls `work` with the change that a merge would make to a checkout's files, and with the merge's conflicts. */
export async function withMerge<Value>(
  target: Git,
  scratch: string,
  change: TreeChange,
  work: (landing: TreeChange, conflicts: string[], indexed: Git) => Promise<Value>,
): Promise<Value> {
  // An earlier merge may have written files that git ignores.
  const forced = await pathsIn(target, change, 'DMT');
  return withSnapshot(target, { scratch, base: null, forced }, async ({ tree: from }, indexed) => {
    const { tree: to, conflicts } = await mergeTrees(target, change, from);
    return work({ from, to }, conflicts, indexed);
  });
}

/** Whether a checkout's files hold all of a change now. */
export function hasLanded(target: Git, scratch: string, change: TreeChange): Promise<boolean> {
  return withMerge(target, scratch, change, ({ from, to }, conflicts) =>
    Promise.resolve(from === to && conflicts.length === 0),
  );
}
