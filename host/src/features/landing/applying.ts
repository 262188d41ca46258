import { accessSync, constants, existsSync, lstatSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { LIMITS, RpcError } from '@crewd/protocol';
import { gitFailure, joinPaths, shownPath } from '../../core/workspaces/git.js';
import type { Git } from '../../core/workspaces/git.js';
import { withPrivateIndex } from '../../core/workspaces/snapshot.js';
import { mergeTrees, pathsIn, withMerge } from '../../core/workspaces/tree-merge.js';
import type { TreeChange } from '../../core/workspaces/tree-merge.js';
import { filterInSlices } from '../../system/concurrency.js';

/** The checkout as it was before the latest merge into it. */
const BEFORE_MERGE_REF = 'refs/crew/before-merge';

const OPERATIONS = {
  'rebase-merge': 'a rebase',
  'rebase-apply': 'a rebase or `git am`',
  MERGE_HEAD: 'a merge',
  CHERRY_PICK_HEAD: 'a cherry-pick',
  REVERT_HEAD: 'a revert',
};

/**
 * Whether a directory holds anything but these files. It is read from disk, since git does not look into a submodule.
 */
function holdsOthers(target: Git, directory: string, files: Set<string>): boolean {
  return readdirSync(target.fileAt(directory), 'latin1').some((name) => {
    const path = `${directory}/${name}`;
    return lstatSync(target.fileAt(path)).isDirectory() ? holdsOthers(target, path, files) : !files.has(path);
  });
}

/**
 * Paths that would replace something which the change does not know of. git overwrites ignored files unasked, and
 * deletes a whole submodule to put a file in its place.
 */
async function findCollisions(target: Git, change: TreeChange): Promise<string[]> {
  const [written, replaced] = [await pathsIn(target, change, 'AT'), new Set(await pathsIn(target, change, 'DT'))];
  const inTheWayOf = (path: string): string | undefined => {
    const steps = path.split('/');
    for (let depth = 1; depth <= steps.length; depth++) {
      const prefix = steps.slice(0, depth).join('/');
      const stats = lstatSync(target.fileAt(prefix), { throwIfNoEntry: false });
      if (!stats) break;
      if (stats.isDirectory() && depth < steps.length) continue;
      return (stats.isDirectory() ? holdsOthers(target, prefix, replaced) : !replaced.has(prefix)) ? prefix : undefined;
    }
    return undefined;
  };
  const blocked = await filterInSlices(written, (path) => inTheWayOf(path) !== undefined);
  return [...new Set(blocked.flatMap((path) => inTheWayOf(path) ?? []))].map(shownPath);
}

async function findOperation(target: Git): Promise<string | undefined> {
  const directory = await target.text('rev-parse', '--absolute-git-dir');
  // In such a repository, some of the markers are refs with no file of their own.
  const hasReftable = existsSync(join(directory, 'reftable'));
  for (const [marker, operation] of Object.entries(OPERATIONS)) {
    if (existsSync(join(directory, marker))) return operation;
    if (hasReftable && (await target.attempt(['show-ref', '--exists', marker])).status === 0) return operation;
  }
  return undefined;
}

/** Refuses while a rebase, merge or the like is in progress. Aborting that would also wipe the merged files. */
async function requireNoOperation(target: Git): Promise<void> {
  const operation = await findOperation(target);
  if (operation === undefined) return;
  throw new RpcError(
    'git_operation_in_progress',
    `${operation} is in progress in ${target.directory}`,
    'Finish or abort that first.',
  );
}

/**
 * Refuses if a path's directory is not writable. git would write the other files, and only warn about one that it
 * cannot remove.
 */
function requireWritable(target: Git, paths: string[]): void {
  for (let directory of new Set(paths.map((path) => dirname(path)))) {
    while (!existsSync(target.fileAt(directory))) directory = dirname(directory);
    try {
      accessSync(target.fileAt(directory), constants.W_OK);
    } catch {
      const cause = `nothing was merged, because ${shownPath(directory)} in ${target.directory} is not writable`;
      throw new RpcError('file_unusable', cause, 'Change its permissions, and try again.');
    }
  }
}

/**
 * Merges a change into a checkout's files, around any uncommitted work there, and leaves its index and HEAD alone.
 * Resolves with the paths in conflict; if there are any, nothing was changed.
 */
export async function landChange(target: Git, scratch: string, change: TreeChange): Promise<string[]> {
  await requireNoOperation(target);
  return withMerge(target, scratch, change, async (landing, conflicts, indexed) => {
    if (conflicts.length > 0 || landing.from === landing.to) return conflicts;
    const collisions = await findCollisions(target, landing);
    if (collisions.length > 0) return collisions;
    requireWritable(target, await pathsIn(target, landing, 'ADMT'));

    const saved = await target.commitTree(landing.from, [await target.head()], 'The checkout before a merge by Crew');
    await target.text('update-ref', BEFORE_MERGE_REF, saved);
    // Outside a sparse checkout's cone, git would otherwise write nothing and say that it had.
    await indexed.bytes(
      ['update-index', '--no-skip-worktree', '-z', '--stdin'],
      joinPaths(await pathsIn(target, landing, 'DMT')),
    );
    // read-tree checks every file against the snapshot before it writes one, so an edit made since then stops it.
    const flags = ['-m', '-u', '--no-recurse-submodules', '--no-sparse-checkout'];
    const { status, stderr } = await indexed.attempt(['read-tree', ...flags, landing.from, landing.to]);
    if (status === 0) return [];
    throw new RpcError(
      'git_failed',
      `git could not write the merged files: ${stderr.trim().slice(-LIMITS.detailChars)}`,
      `It may have written some: see \`git status\`. ${BEFORE_MERGE_REF} holds the files as they were.`,
    );
  });
}

/** The change that a patch makes to the commit that it was made against. */
export function changeOfPatch(git: Git, scratch: string, base: string, patch: Buffer): Promise<TreeChange> {
  return withPrivateIndex(git, scratch, async (indexed) => {
    await indexed.text('read-tree', base);
    await indexed.bytes(['apply', '--cached', '--binary', '--allow-empty', '--whitespace=nowarn'], patch);
    return { from: base, to: await indexed.text('write-tree') };
  });
}

/** The changed paths that also have uncommitted changes. git's own complaint lists only the first 4 KiB of them. */
async function findEdited(target: Git, changed: string[]): Promise<string[]> {
  const status = await target.paths('status', '--porcelain', '-z', '--untracked-files=no', '--no-renames');
  const edited = new Set(status.map((entry) => entry.slice('XY '.length)));
  return changed.filter((path) => edited.has(path)).map(shownPath);
}

/** Moves a checkout's HEAD and files on to a descendant. Resolves with the paths in the way. */
async function fastForward(target: Git, change: TreeChange): Promise<string[]> {
  const [changed, collisions] = [await pathsIn(target, change, 'ADMT'), await findCollisions(target, change)];
  if (collisions.length > 0) return [...new Set([...collisions, ...(await findEdited(target, changed))])];
  requireWritable(target, changed);
  // Overrides two settings. Either can turn --ff-only into a squash, or into a merge that takes nothing, with git still
  // exiting 0.
  const branch = await target.text('branch', '--show-current');
  const settings = ['-c', 'pull.twohead=ort', `--config-env=branch.${branch}.mergeOptions=CREW_MERGE_OPTIONS`];
  const args = ['merge', '--ff-only', '--no-autostash', '--no-overwrite-ignore', '--no-verify-signatures', change.to];
  const result = await target.with({ CREW_MERGE_OPTIONS: '--ff-only' }).attempt([...settings, ...args]);
  if (result.status === 0) return [];
  const edited = await findEdited(target, changed);
  if (edited.length === 0) throw gitFailure(args, result);
  return edited;
}

/** Rebuilds commits on a checkout's HEAD in the object store, and moves there only if all of them apply. */
export async function landCommits(target: Git, commits: string[]): Promise<string[]> {
  await requireNoOperation(target);
  const head = await target.text('rev-parse', 'HEAD');
  let tip = head;
  for (const commit of commits) {
    const { tree, conflicts } = await mergeTrees(target, { from: `${commit}^`, to: commit }, tip);
    if (conflicts.length > 0) return conflicts;
    const described = await target.text('log', '-1', '--no-show-signature', '--format=%an%x00%ae%x00%aI%x00%B', commit);
    const [name = '', email = '', date = '', message = ''] = described.split('\0');
    const authored = target.with({ GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: email, GIT_AUTHOR_DATE: date });
    tip = (await authored.bytes(['commit-tree', '-p', tip, tree], Buffer.from(`${message}\n`))).toString().trim();
  }
  return fastForward(target, { from: head, to: tip });
}
