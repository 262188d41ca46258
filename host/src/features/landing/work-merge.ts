// Merges a workspace's work onto a tree, in git's object store alone.
import { mkdirSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { attributesOf } from '../../core/workspaces/attributes.js';
import { joinPaths, shownPath } from '../../core/workspaces/git.js';
import type { Git } from '../../core/workspaces/git.js';
import { withPrivateIndex } from '../../core/workspaces/private-index.js';
import { entriesIn, mergeTrees, pathsIn } from '../../core/workspaces/tree-merge.js';
import type { TreeChange } from '../../core/workspaces/tree-merge.js';

/** The attributes that decide how git stores a file. */
const STORAGE = ['filter', 'text', 'eol', 'working-tree-encoding'];

/**
 * Gives the tree to merge a change from. That is its own base, but with each file as it was brought earlier, if the
 * destination still has that. Otherwise the worker's next edit of the same lines would conflict with its first.
 */
async function baseAfter(
  target: Git,
  scratch: string,
  base: string,
  earlier: TreeChange,
  files: string,
): Promise<string> {
  const { tree, conflicts } = await mergeTrees(target, earlier, files);
  const lacking = await pathsIn(target, { from: files, to: tree });
  const rebased = await pathsIn(target, { from: earlier.from, to: base });
  const others = new Set([...conflicts, ...[...lacking, ...rebased].map(shownPath)]);
  const held = (await entriesIn(target, earlier)).filter(({ path }) => !others.has(shownPath(path)));
  return withPrivateIndex(target, scratch, async (indexed) => {
    await indexed.text('read-tree', base);
    await indexed.bytes(
      ['update-index', '-z', '--index-info'],
      joinPaths(held.map(({ mode, id, path }) => `${mode} ${id}\t${path}`)),
    );
    return indexed.text('write-tree');
  });
}

/**
 * Stores the work's files again where the merged tree has other attributes for them, as after a new rule for git-crypt or
 * LFS. They would otherwise be committed unencrypted, and be read back through a filter that they never went through.
 */
async function storeAgain(git: Git, scratch: string, work: string, merge: TreeChange): Promise<string> {
  const differing = new Set(await pathsIn(git, { from: work, to: merge.to }));
  if (![...differing].some((path) => basename(path) === '.gitattributes')) return merge.to;
  const own = (await entriesIn(git, merge)).flatMap(({ path, mode }) =>
    mode.startsWith('100') && !differing.has(path) && basename(path) !== '.gitattributes' ? path : [],
  );
  return withPrivateIndex(git, scratch, async (privately, indexFile) => {
    // In an empty directory git takes the attributes from the index.
    const directory = join(dirname(indexFile), 'files');
    mkdirSync(directory);
    const indexed = privately.with({ GIT_WORK_TREE: directory });
    const attributesIn = async (tree: string): ReturnType<typeof attributesOf> => {
      await indexed.text('read-tree', tree);
      return attributesOf(indexed, own, STORAGE, '--cached');
    };
    const [wanted, had] = [await attributesIn(merge.to), await attributesIn(work)];
    const paths = [...new Set(had.flatMap(({ path, value }, at) => (value === wanted[at]!.value ? [] : path)))];
    if (paths.length === 0) return merge.to;
    await indexed.bytes(['checkout-index', '-z', '--stdin'], joinPaths(paths));
    await indexed.text('read-tree', merge.to);
    await indexed.bytes(['update-index', '-z', '--stdin'], joinPaths(paths));
    return indexed.text('write-tree');
  });
}

/** `earlier` is the part of the work that Crew has brought there before. `isStoredAgain` tells of changed attributes. */
export async function mergeWork(
  git: Git,
  scratch: string,
  { from: base, to }: TreeChange,
  onto: string,
  earlier?: TreeChange,
): Promise<{ tree: string; conflicts: string[]; isStoredAgain: boolean }> {
  const from = earlier ? await baseAfter(git, scratch, base, earlier, onto) : base;
  const merged = await mergeTrees(git, { from, to }, onto);
  const tree = await storeAgain(git, scratch, to, { from: onto, to: merged.tree });
  return { tree, conflicts: merged.conflicts, isStoredAgain: tree !== merged.tree };
}
