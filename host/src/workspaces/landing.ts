import { lstatSync } from 'node:fs';
import { RpcError } from '@crewd/protocol';
import { gitFailure, shownPath, splitPaths } from './git.js';
import type { Git } from './git.js';
import { withPrivateIndex, withSnapshot } from './snapshot.js';

/** The checkout as it was before the latest merge into it. */
const BEFORE_MERGE_REF = 'refs/crew/before-merge';

/** A change as two trees. */
export interface TreeChange {
  from: string;
  to: string;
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

/** New paths that would replace something which the snapshot does not hold. git overwrites ignored files unasked. */
async function findCollisions(indexed: Git, { from, to }: TreeChange): Promise<string[]> {
  const changed = (filter: string): Promise<string[]> =>
    indexed.paths('diff-tree', '-r', '-z', '--name-only', '--no-renames', `--diff-filter=${filter}`, from, to);
  const [added, deleted] = [await changed('A'), new Set(await changed('D'))];
  const collisions: string[] = [];
  for (const path of added) {
    const steps = path.split('/');
    for (let depth = 1; depth <= steps.length; depth++) {
      const prefix = steps.slice(0, depth).join('/');
      const stats = lstatSync(indexed.fileAt(prefix), { throwIfNoEntry: false });
      if (!stats || deleted.has(prefix)) break;
      if (stats.isDirectory() && depth < steps.length) continue;
      const strays = (): Promise<string[]> =>
        indexed.paths('ls-files', '-z', '--others', '--', `:(literal)${shownPath(prefix)}`);
      if (!stats.isDirectory() || (await strays()).length > 0) collisions.push(shownPath(prefix));
      break;
    }
  }
  return [...new Set(collisions)];
}

/**
 * Merges a change into a checkout's files, around any uncommitted work there, and leaves its index and HEAD alone.
 * Resolves with the paths in conflict; if there are any, nothing was changed.
 */
export function landChange(target: Git, scratch: string, change: TreeChange): Promise<string[]> {
  return withSnapshot(target, { scratch, base: null }, async ({ tree: before }, indexed) => {
    const { tree: after, conflicts } = await mergeTrees(target, change, before);
    if (conflicts.length > 0 || after === before) return conflicts;
    const collisions = await findCollisions(indexed, { from: before, to: after });
    if (collisions.length > 0) return collisions;

    const saved = await target.commitTree(before, [await target.head()], 'The checkout before a merge by Crew');
    await target.text('update-ref', BEFORE_MERGE_REF, saved);
    // It checks every file against the snapshot before it writes one, so an edit made since then stops it.
    const { status, stderr } = await indexed.attempt([
      'read-tree',
      '-m',
      '-u',
      '--no-recurse-submodules',
      before,
      after,
    ]);
    if (status === 0) return [];
    throw new RpcError(
      'internal_error',
      `git could not write the merged files: ${stderr.trim()}`,
      `If it wrote some, \`git restore --source=${BEFORE_MERGE_REF} -- .\` puts the earlier ones back.`,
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

/** Rebuilds commits on a checkout's HEAD in the object store, and moves there only if all of them apply. */
export async function landCommits(target: Git, commits: string[]): Promise<string[]> {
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
  const args = ['merge', '--ff-only', '--no-autostash', '--no-overwrite-ignore', '--no-verify-signatures', tip];
  const result = await target.attempt(args);
  if (result.status === 0) return [];
  // git lists the uncommitted files that are in the way, each after a tab.
  const inTheWay = [...result.stderr.matchAll(/^\t(.+)$/gm)].map(([, path]) => path!);
  if (inTheWay.length === 0) throw gitFailure(args, result);
  return inTheWay;
}
