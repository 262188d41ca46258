// Three-way merges of trees, which change no file.
import { attributesOf } from './attributes.js';
import { gitFailure, shownPath, splitPaths } from './git.js';
import type { Git } from './git.js';
import { takeSnapshot } from './snapshot.js';

/** A change as two trees. */
export interface TreeChange {
  from: string;
  to: string;
}

/** One path of a change. The mode and the id are all zeros on a side that lacks it. */
export interface TreeEntry {
  path: string;
  /** Added (A), deleted (D), modified (M) or changed to another type (T). */
  status: string;
  mode: string;
  id: string;
  oldMode: string;
  oldId: string;
}

export function pathsIn(git: Git, { from, to }: TreeChange): Promise<string[]> {
  return git.paths('diff-tree', '-r', '-z', '--name-only', '--no-renames', '--ignore-submodules=none', from, to);
}

export async function entriesIn(git: Git, { from, to }: TreeChange): Promise<TreeEntry[]> {
  const fields = await git.paths('diff-tree', '-r', '-z', '--no-renames', '--ignore-submodules=none', from, to);
  return Array.from({ length: fields.length / 2 }, (_, index) => {
    const [oldMode = '', mode = '', oldId = '', id = '', status = ''] = fields[2 * index]!.slice(1).split(' ');
    return { path: fields[2 * index + 1]!, status, mode, id, oldMode, oldId };
  });
}

/** One changed file. A binary one has no counts of lines. */
export interface ChangedFile {
  path: string;
  oldPath?: string;
  status: 'added' | 'deleted' | 'modified' | 'renamed';
  insertions: number | null;
  deletions: number | null;
}

export async function filesChangedBy(git: Git, { from, to }: TreeChange): Promise<ChangedFile[]> {
  const fields = await git.paths('diff-tree', '-r', '-z', '-M', '--raw', '--numstat', from, to);
  const files: ChangedFile[] = [];
  let at = 0;
  // The raw entries come first, and then the counts in the same order. A rename has two paths in both.
  while (fields[at]?.startsWith(':')) {
    const letter = fields[at++]!.split(' ')[4]![0];
    const status = letter === 'A' ? 'added' : letter === 'D' ? 'deleted' : letter === 'R' ? 'renamed' : 'modified';
    const moved = status === 'renamed' && { oldPath: shownPath(fields[at++]!) };
    files.push({ path: shownPath(fields[at++]!), ...moved, status, insertions: null, deletions: null });
  }
  for (const file of files) {
    const [insertions, deletions] = fields[at]!.split('\t');
    if (insertions !== '-') Object.assign(file, { insertions: Number(insertions), deletions: Number(deletions) });
    at += file.oldPath === undefined ? 1 : 3;
  }
  return files;
}

export const SUBMODULE_MODE = '160000';

export async function submodulesMovedBy(git: Git, change: TreeChange): Promise<string[]> {
  return (await entriesIn(git, change)).flatMap(({ mode, path }) => (mode === SUBMODULE_MODE ? shownPath(path) : []));
}

/** Merges in git's object store alone. */
export async function mergeTrees(
  git: Git,
  { from, to }: TreeChange,
  onto: string,
): Promise<{ tree: string; conflicts: string[] }> {
  const [old, changed, ours] = await Promise.all([from, to, onto].map((each) => git.treeOf(each)));
  if (old === ours || changed === ours) return { tree: changed!, conflicts: [] };
  if (old === changed) return { tree: ours!, conflicts: [] };
  // merge-tree finds its own base before git 2.40, so it is given a history in which that is the only one.
  const base = await git.commitTree(`${from}^{tree}`, [], 'base');
  const sides = await Promise.all([onto, to].map((side) => git.commitTree(`${side}^{tree}`, [base], 'side')));
  const args = ['merge-tree', '--write-tree', '-z', '--name-only', '--no-messages', ...sides];
  const merging = git.with({ GIT_CONFIG_PARAMETERS: "'merge.directoryRenames=false'" });
  const first = await merging.attempt(args);
  // One side may hold a file normalised to its attributes where the base does not, which is no real conflict.
  const second =
    first.status === 1 && (await merging.attempt(['-c', 'merge.renormalize=true', ...args]).catch(() => null));
  const result = second && second.status === 0 ? second : first;
  const [tree, ...conflicts] = splitPaths(result.stdout);
  if (tree === undefined || (result.status !== 0 && conflicts.length === 0)) throw gitFailure(args, result);
  // A file that meets a directory is listed with a suffix that names one of the made-up commits.
  return { tree, conflicts: conflicts.map((path) => shownPath(path).replace(/~[0-9a-f]{40,}$/, '')) };
}

/** Whether a commit or tree holds all of a change. */
export async function holdsChange(git: Git, change: TreeChange, files: string): Promise<boolean> {
  const { tree, conflicts } = await mergeTrees(git, change, files);
  if (conflicts.length > 0 || tree !== (await git.treeOf(files))) return false;
  // A merge driver, such as `ours` or `union`, can drop a change with no conflict.
  const differing = new Set(await pathsIn(git, { from: change.to, to: files }));
  const merged = (await pathsIn(git, change)).filter((path) => differing.has(path));
  if (merged.length === 0) return true;
  const drivers = await attributesOf(git, merged, ['merge']);
  const hasDriver = drivers.some(({ value }) => !/^(unspecified|set|text)$/.test(value));
  return !hasDriver && (await git.ask('config', 'merge.default')) === null;
}

/** Whether a checkout's files hold all of a change now. */
export async function checkoutHolds(target: Git, scratch: string, change: TreeChange): Promise<boolean> {
  // An earlier merge may have written files that git ignores.
  const { tree } = await takeSnapshot(target, { scratch, base: null, forced: await pathsIn(target, change) });
  return holdsChange(target, change, tree);
}
