// A machine runs no git filter. These keep a file that has one here from being stored bare: a secret unencrypted, a large
// file whole.
import { basename } from 'node:path';
import { RpcError } from '@crewd/protocol';
import { pathsWith } from '../../core/workspaces/attributes.js';
import { Git, shownPath } from '../../core/workspaces/git.js';
import { withPrivateIndex } from '../../core/workspaces/private-index.js';
import { pathsIn } from '../../core/workspaces/tree-merge.js';
import type { TreeChange } from '../../core/workspaces/tree-merge.js';
import { listFiles } from '../landing/index.js';

const FILTER = ['filter'];

/** Whether a commit that a workspace's HEAD does not have yet changes such a file. */
export async function hasFilteredCommits(git: Git, head: string): Promise<boolean> {
  const log = ['log', '-z', '-m', '--format=', '--name-only', '--no-renames', '--no-show-signature'];
  const paths = await git.paths(...log, head, '--not', 'HEAD', '--branches', '--');
  return paths.length > 0 && (await pathsWith(git, paths.filter(Boolean), FILTER)).length > 0;
}

/** Refuses a change that takes the filter off a file. The copy here has that file decrypted, and would send it so. */
export async function requireFiltersKept(git: Git, scratch: string, change: TreeChange): Promise<void> {
  if (!(await pathsIn(git, change)).some((path) => basename(path) === '.gitattributes')) return;
  const filtered = await pathsWith(git, await git.paths('ls-tree', '-r', '-z', '--name-only', change.to), FILTER);
  const kept = await withPrivateIndex(git, scratch, async (indexed) => {
    await indexed.text('read-tree', change.to);
    return new Set(await pathsWith(indexed, filtered, FILTER, '--cached'));
  });
  const bare = filtered.filter((path) => !kept.has(path)).map(shownPath);
  if (bare.length === 0) return;
  const remedy = 'Have the worker put that back in .gitattributes, and make such a change on this computer.';
  throw new RpcError('not_allowed', `it takes the git filter off ${listFiles(bare)}`, remedy);
}
