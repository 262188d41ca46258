// Checks out a workspace's submodules from local objects. Each is a repository of its own, because a worktree of the
// person's submodule would share its config, which `git submodule update` rewrites.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { appendFile, copyFile, link, mkdir } from 'node:fs/promises';
import { dirname, join, relative, resolve } from 'node:path';
import { isCheckout, RpcError } from '@crewd/protocol';
import { shellQuote } from '../../system/commands.js';
import { filesUnder, linkFilterFiles } from './filter-files.js';
import { entriesStarting, Git, linesOf, shownPath } from './git.js';
import { gitDirectoryOf } from './git-directories.js';

/** How an index entry for a nested repository starts. */
export const GITLINK = '160000 ';

const COPIED = ['config', 'config.worktree', 'shallow', 'info/exclude', 'info/attributes', 'info/sparse-checkout'];

/** Gives the commit that the index records for each nested repository, by its path. */
export async function gitlinksOf(git: Git): Promise<Map<string, string>> {
  const links = entriesStarting(await git.bytes(['ls-files', '-z', '--stage']), new RegExp(GITLINK));
  return new Map(links.map((entry) => [shownPath(entry.slice(entry.indexOf('\t') + 1)), entry.split(' ')[1]!]));
}

/** Gives those of the commits that a repository has. A partial clone does not fetch the others. */
export async function commitsIn(git: Git, commits: string[]): Promise<string[]> {
  const args = ['rev-list', '--no-walk', '--ignore-missing', '--missing=allow-any', '--stdin'];
  return linesOf((await git.attempt(args, Buffer.from(commits.map((commit) => `${commit}\n`).join('')))).stdout);
}

/** Runs git in a git directory whose files may have been moved or removed. */
export function withoutFiles(gitDirectory: string): Git {
  return new Git(gitDirectory, { GIT_DIR: gitDirectory, GIT_WORK_TREE: gitDirectory });
}

export async function submoduleNameOf(git: Git, path: string): Promise<string | undefined> {
  const args = ['config', '--file=.gitmodules', '--name-only', '--fixed-value', '--get-regexp', '\\.path$', path];
  return /^submodule\.(.+)\.path$/m.exec((await git.attempt(args)).stdout.toString())?.[1];
}

/** Finds the person's own repository of a workspace's submodule, even if they have moved it and not committed that. */
export async function findOriginal(parent: Git | undefined, workspace: Git, path: string): Promise<Git | undefined> {
  if (parent === undefined) return undefined;
  const directory = join(parent.directory, path);
  if (existsSync(directory)) return gitDirectoryOf(directory) ? new Git(directory) : undefined;
  return findStored(parent, workspace, path);
}

/** Finds a submodule's repository in the person's git directory, whether or not they have it checked out. */
export async function findStored(parent: Git, workspace: Git, path: string): Promise<Git | undefined> {
  const name = await submoduleNameOf(workspace, path);
  if (name === undefined || name.split('/').includes('..')) return undefined;
  const stored = await parent.pathOf(`modules/${name}`);
  return existsSync(join(stored, 'HEAD')) ? withoutFiles(stored) : undefined;
}

/** Hard links a directory's files. Resolves with false if some could not be, as on another file system. */
async function linkFiles(from: string, to: string): Promise<boolean> {
  try {
    for (const file of filesUnder(from)) {
      const name = relative(from, file);
      if (name.startsWith('info/')) continue;
      await mkdir(dirname(join(to, name)), { recursive: true });
      await link(file, join(to, name));
    }
    return true;
  } catch {
    return false;
  }
}

/**
 * Makes a repository with another's objects, settings, tags and remote branches. `git clone` would lose the settings,
 * and would not take a shallow or partial clone as it is.
 */
async function duplicate(source: Git, target: Git): Promise<void> {
  const [from, to] = [dirname(await source.pathOf('objects')), join(target.directory, '.git')];
  await mkdir(join(to, 'objects/info'), { recursive: true });
  await mkdir(join(to, 'info'));
  for (const name of COPIED.filter((each) => existsSync(join(from, each)))) {
    await copyFile(join(from, name), join(to, name));
    if (!name.startsWith('config')) continue;
    for (const key of ['core.worktree', 'core.bare'])
      await new Git('/').attempt(['config', '--file', join(to, name), '--unset-all', key]);
  }
  await target.text('init', '--quiet', '--template=');

  const [objects, list] = [join(from, 'objects'), 'objects/info/alternates'];
  const borrowed = existsSync(join(from, list)) ? linesOf(readFileSync(join(from, list))) : [];
  if (!(await linkFiles(objects, join(to, 'objects')))) borrowed.push(objects);
  for (const line of borrowed) await appendFile(join(to, list), `${resolve(objects, line)}\n`);
  if (!(await linkFiles(join(from, 'lfs/objects'), join(to, 'lfs/objects'))))
    await target.text('config', 'lfs.storage', join(from, 'lfs'));
  await linkFilterFiles(source, await source.text('rev-parse', '--absolute-git-dir'), to);

  const format = '--format=%(refname) %(objectname) %(symref)';
  const refs = linesOf(await source.bytes(['for-each-ref', format, 'refs/remotes', 'refs/tags'])).map((line) =>
    line.split(' '),
  );
  const updates = refs.flatMap(([name, id, symbolic]) => (symbolic ? [] : `update ${name} ${id}\n`));
  await target.bytes(['update-ref', '--stdin'], Buffer.from(updates.join('')));
  for (const [name, , symbolic] of refs) if (symbolic) await target.text('symbolic-ref', name!, symbolic);
}

/** Moves a submodule that is checked out to another commit, which the person's own must have if it does not. */
async function follow(target: Git, original: Git | undefined, commit: string): Promise<void> {
  if ((await target.head()) === commit) return;
  if (original && (await commitsIn(target, [commit])).length === 0) {
    const source = dirname(await original.pathOf('objects'));
    const local = target.with({ GIT_ALLOW_PROTOCOL: 'file' });
    await local.text('fetch', '--quiet', '--no-tags', '--no-recurse-submodules', '--update-shallow', source, commit);
  }
  await target.text('checkout', '--quiet', '--detach', '--no-recurse-submodules', commit);
}

/**
 * Checks out the submodules that the person has, at the commits in the workspace's index. `others` are the other
 * workspaces, where a commit that a worker made or fetched is found.
 */
export async function checkOutSubmodules(workspace: Git, parent: Git | undefined, others: string[]): Promise<void> {
  for (const [path, commit] of await gitlinksOf(workspace)) {
    const target = new Git(join(workspace.directory, path), {}, workspace.signal);
    // A submodule outside a sparse checkout has no directory.
    if (!existsSync(target.directory)) continue;
    const original = await findOriginal(parent, workspace, path);
    if (isCheckout(target.directory)) {
      await follow(target, original, commit);
      await checkOutSubmodules(target, original, []);
      continue;
    }
    const isUninitialised = !original && parent && existsSync(join(parent.directory, path));
    if (isUninitialised) continue;
    const copies = others.map((other) => join(other, path)).filter(isCheckout);
    let source: Git | undefined;
    for (const each of [original ?? [], copies.map((copy) => new Git(copy))].flat())
      if (!source && (await commitsIn(each, [commit])).length > 0) source = each;
    if (source) {
      await duplicate(source, target);
      await target.text('update-ref', '--no-deref', 'HEAD', commit);
      await target.text('read-tree', '--reset', '-u', '--no-recurse-submodules', commit);
      await checkOutSubmodules(target, original, copies);
    } else if (original) {
      const cause = `the submodule ${path} needs commit ${commit}, which ${original.directory} does not have`;
      const remedy = `Fetch it, as with \`git -C ${shellQuote(original.directory)} fetch\`, or use the workspace mode copy.`;
      throw new RpcError('git_failed', cause, remedy);
    }
  }
}

/** Finds the repositories that `git rm` or `git submodule deinit` has moved into a git directory. */
export function storedSubmodules(directory: string): string[] {
  if (!existsSync(directory)) return [];
  if (existsSync(join(directory, 'HEAD'))) return [directory];
  const folders = readdirSync(directory, { withFileTypes: true }).filter((entry) => entry.isDirectory());
  return folders.flatMap(({ name }) => storedSubmodules(join(directory, name)));
}
