import { accessSync, constants, existsSync, lstatSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { LIMITS, RpcError } from '@crewd/protocol';
import { gitFailure, joinPaths, shownPath, splitPaths } from './git.js';
import type { Git } from './git.js';
import { withPrivateIndex, withSnapshot } from './snapshot.js';

/** The checkout as it was before the latest merge into it. */
const BEFORE_MERGE_REF = 'refs/crew/before-merge';

const OPERATIONS = {
  'rebase-merge': 'a rebase',
  'rebase-apply': 'a rebase or `git am`',
  MERGE_HEAD: 'a merge',
  CHERRY_PICK_HEAD: 'a cherry-pick',
  REVERT_HEAD: 'a revert',
};

/** A change as two trees. */
export interface TreeChange {
  from: string;
  to: string;
}

/** The paths that a change adds (A), deletes (D), modifies (M) or changes the type of (T). */
function pathsIn(git: Git, { from, to }: TreeChange, kinds: string): Promise<string[]> {
  return git.paths('diff-tree', '-r', '-z', '--name-only', '--no-renames', `--diff-filter=${kinds}`, from, to);
}

/** Merges in git's object store alone. */
async function mergeTrees(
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

/** Whether a directory holds anything but these files. It is read from disk, since git does not look into a submodule. */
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
  const collisions: string[] = [];
  for (const path of written) {
    const steps = path.split('/');
    for (let depth = 1; depth <= steps.length; depth++) {
      const prefix = steps.slice(0, depth).join('/');
      const stats = lstatSync(target.fileAt(prefix), { throwIfNoEntry: false });
      if (!stats) break;
      if (stats.isDirectory() && depth < steps.length) continue;
      if (stats.isDirectory() ? holdsOthers(target, prefix, replaced) : !replaced.has(prefix))
        collisions.push(shownPath(prefix));
      break;
    }
  }
  return [...new Set(collisions)];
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

/** Aborting any of these would wipe the merged files along with it. */
async function requireNoOperation(target: Git): Promise<void> {
  const operation = await findOperation(target);
  if (operation === undefined) return;
  throw new RpcError(
    'invalid_params',
    `${operation} is in progress in ${target.directory}`,
    'Finish or abort that first.',
  );
}

/** git would write the other files, and only warn about one that it cannot remove. */
function requireWritable(target: Git, paths: string[]): void {
  for (let directory of new Set(paths.map((path) => dirname(path)))) {
    while (!existsSync(target.fileAt(directory))) directory = dirname(directory);
    try {
      accessSync(target.fileAt(directory), constants.W_OK);
    } catch {
      const cause = `nothing was merged, because ${shownPath(directory)} in ${target.directory} is not writable`;
      throw new RpcError('invalid_params', cause, 'Change its permissions, and try again.');
    }
  }
}

/** Lends `work` a checkout's files as a tree, and what merging a change into them would give. */
async function withMerge<Value>(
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
    // It checks every file against the snapshot before it writes one, so an edit made since then stops it.
    const flags = ['-m', '-u', '--no-recurse-submodules', '--no-sparse-checkout'];
    const { status, stderr } = await indexed.attempt(['read-tree', ...flags, landing.from, landing.to]);
    if (status === 0) return [];
    throw new RpcError(
      'internal_error',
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
  // Either setting can turn --ff-only into a squash, or into a merge that takes nothing, and git still exits with 0.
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
