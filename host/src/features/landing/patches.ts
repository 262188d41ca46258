import { LARGE_FILE_BYTES, linesOf } from '../../core/workspaces/git.js';
import type { Git } from '../../core/workspaces/git.js';
import { entriesIn } from '../../core/workspaces/tree-merge.js';
import type { TreeChange } from '../../core/workspaces/tree-merge.js';

async function hasLargeFile(git: Git, change: TreeChange): Promise<boolean> {
  const ids = (await entriesIn(git, change)).flatMap(({ id, oldId }) => [`${id}\n`, `${oldId}\n`]);
  const sizes = await git.bytes(['cat-file', '--batch-check=%(objectsize)'], Buffer.from(ids.join('')));
  return linesOf(sizes).some((size) => Number(size) > LARGE_FILE_BYTES);
}

/**
 * Writes a change to a file as a patch. If it need not be `isPortable` and has a large file, binary files are given by
 * their ids, which apply only in this repository. git would hold each in memory several times over to encode it.
 */
export async function writePatch(git: Git, change: TreeChange, file: string, isPortable: boolean): Promise<void> {
  const binary = isPortable || !(await hasLargeFile(git, change)) ? ['--binary', '-M'] : ['--full-index', '-M100%'];
  // Uses a plumbing command, so that no diff setting of the user's changes the format.
  await git.writeTo(file, ['diff-tree', '-r', '-p', ...binary, change.from, change.to]);
}

export async function summarize(git: Git, { from, to }: TreeChange, ...flags: string[]): Promise<string> {
  return (await git.text('diff-tree', '-r', '--shortstat', '--find-renames', ...flags, from, to)) || 'no changes';
}
