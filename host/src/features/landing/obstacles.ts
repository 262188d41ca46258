// What keeps work from being written to a checkout, or from being taken out of a workspace.
import { accessSync, constants, existsSync, lstatSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { RpcError } from '@crewd/protocol';
import { shownPath } from '../../core/workspaces/git.js';
import type { Git } from '../../core/workspaces/git.js';
import type { TreeEntry } from '../../core/workspaces/tree-merge.js';
import { filterInSlices } from '../../system/concurrency.js';

const OPERATIONS = {
  'rebase-merge': 'a rebase',
  'rebase-apply': 'a rebase or `git am`',
  MERGE_HEAD: 'a merge',
  CHERRY_PICK_HEAD: 'a cherry-pick',
  REVERT_HEAD: 'a revert',
  'sequencer/todo': 'a cherry-pick or revert',
};

/**
 * Whether a directory holds anything but replaced files. It is read from disk, since git does not look into a submodule.
 */
function holdsOthers(target: Git, directory: string, isReplaced: (path: string) => boolean): boolean {
  return readdirSync(target.fileAt(directory), 'latin1').some((name) => {
    const path = `${directory}/${name}`;
    return lstatSync(target.fileAt(path)).isDirectory() ? holdsOthers(target, path, isReplaced) : !isReplaced(path);
  });
}

/** Paths that would replace something which the change does not know of, such as an ignored file or a submodule. */
export async function findCollisions(target: Git, entries: TreeEntry[]): Promise<string[]> {
  const pathsOf = (kinds: string): string[] =>
    entries.flatMap(({ path, status }) => (kinds.includes(status) ? path : []));
  // Where names ignore case, a file that is renamed to another case seems to be in its own way.
  const ignoresCase = (await target.ask('config', '--type=bool', 'core.ignoreCase')) === 'true';
  const keyOf = (path: string): string => (ignoresCase ? shownPath(path).toLowerCase() : path);
  const replaced = new Set(pathsOf('DT').map(keyOf));
  const isReplaced = (path: string): boolean => replaced.has(keyOf(path));
  const inTheWayOf = (path: string): string | undefined => {
    const steps = path.split('/');
    for (let depth = 1; depth <= steps.length; depth++) {
      const prefix = steps.slice(0, depth).join('/');
      const stats = lstatSync(target.fileAt(prefix), { throwIfNoEntry: false });
      if (!stats) break;
      if (stats.isDirectory() && depth < steps.length) continue;
      return (stats.isDirectory() ? holdsOthers(target, prefix, isReplaced) : !isReplaced(prefix)) ? prefix : undefined;
    }
    return undefined;
  };
  const blocked = await filterInSlices(pathsOf('AT'), (path) => inTheWayOf(path) !== undefined);
  return [...new Set(blocked.flatMap((path) => inTheWayOf(path) ?? []))].map(shownPath);
}

async function findOperation(target: Git): Promise<string | undefined> {
  const directory = target.gitDirectory ?? (await target.text('rev-parse', '--absolute-git-dir'));
  // In such a repository, some of the markers are refs with no file of their own.
  const hasReftable = existsSync(join(directory, 'reftable'));
  for (const [marker, operation] of Object.entries(OPERATIONS)) {
    if (existsSync(join(directory, marker))) return operation;
    if (hasReftable && (await target.attempt(['show-ref', '--exists', marker])).status === 0) return operation;
  }
  return undefined;
}

/** Refuses while a rebase, merge or the like is in progress. Aborting that would also wipe the merged files. */
export async function requireNoOperation(target: Git): Promise<void> {
  const operation = await findOperation(target);
  if (operation === undefined) return;
  const cause = `${operation} is in progress in ${target.directory}`;
  throw new RpcError('git_operation_in_progress', cause, 'Finish or abort that first.');
}

/** Refuses a workspace whose files are only a step on the way of a git command, and so are not all of its work. */
export async function requireWholeWork(workspace: Git): Promise<void> {
  const operation =
    (await findOperation(workspace)) ?? (existsSync(await workspace.pathOf('BISECT_LOG')) && 'a bisect');
  if (!operation) return;
  const cause = `${operation} is in progress in the run's workspace, so its files are not all of its work`;
  throw new RpcError(
    'git_operation_in_progress',
    cause,
    `Have the worker finish or abort that, or do so in ${workspace.directory}.`,
  );
}

/** Refuses if a path's directory is not writable, before any file is written. */
export function requireWritable(target: Git, entries: TreeEntry[]): void {
  for (let directory of new Set(entries.map(({ path }) => dirname(path)))) {
    while (!existsSync(target.fileAt(directory))) directory = dirname(directory);
    try {
      accessSync(target.fileAt(directory), constants.W_OK);
    } catch {
      const cause = `nothing was changed, because ${shownPath(directory)} in ${target.directory} is not writable`;
      throw new RpcError('file_unusable', cause, 'Change its permissions, and try again.');
    }
  }
}
