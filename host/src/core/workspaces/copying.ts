import { constants, existsSync } from 'node:fs';
import { copyFile, lstat, mkdir, readdir, readlink, rm, symlink } from 'node:fs/promises';
import { messageOf, RpcError, systemCodeOf } from '@crewd/protocol';
import type { Config } from '@crewd/protocol';
import { joinPaths, shownPath } from './git.js';
import type { Git } from './git.js';
import { GITLINK } from './submodules.js';

/** Throws a copy error, unless the file has been deleted since it was listed, as a build's files often are. */
function explain(path: string, error: unknown): void {
  if (systemCodeOf(error) === 'ENOENT') return;
  const remedy = 'Mend that, or move it out of the repository, and try again.';
  throw new RpcError('file_unusable', `cannot copy ${shownPath(path) || '.'}: ${messageOf(error)}`, remedy);
}

/** Makes a path's parent directories one by one, refusing a symlink, which could lead the copy out of the workspace. */
async function makeParents(root: Git, path: string, made: Set<string>): Promise<void> {
  for (let end = path.indexOf('/'); end !== -1; end = path.indexOf('/', end + 1)) {
    const parent = path.slice(0, end);
    if (made.has(parent)) continue;
    const stats = await lstat(root.fileAt(parent)).catch(() => undefined);
    if (stats?.isSymbolicLink()) throw new Error(`${shownPath(parent)} is a symlink in the last commit`);
    await mkdir(root.fileAt(parent), { recursive: true });
    made.add(parent);
  }
}

/** Every file under a directory, as latin1 paths, leaving out git's own data and the given directory. */
export async function* walk(root: Git, skipped: string, prefix: string = ''): AsyncGenerator<string> {
  const names = await readdir(root.fileAt(prefix), 'latin1').catch((error: unknown) => explain(prefix, error));
  for (const name of names ?? []) {
    const path = prefix + name;
    if (name === '.git' || root.fileAt(path).toString() === skipped) continue;
    const stats = await lstat(root.fileAt(path)).catch(() => undefined);
    if (stats?.isDirectory()) yield* walk(root, skipped, `${path}/`);
    else yield path;
  }
}

/**
 * Copies files and symlinks as they are. Everything is counted first, so that too much is refused before any is copied.
 */
export async function copyFiles(
  from: Git,
  to: Git,
  paths: AsyncIterable<string> | string[],
  { copyMaxBytes, copyMaxFiles }: Config['workspace'],
): Promise<void> {
  const files: { path: string; isLink: boolean }[] = [];
  let bytes = 0;
  for await (const path of paths) {
    to.signal?.throwIfAborted();
    const stats = await lstat(from.fileAt(path)).catch(() => undefined);
    if (!stats?.isFile() && !stats?.isSymbolicLink()) continue;
    files.push({ path, isLink: stats.isSymbolicLink() });
    bytes += stats.size;
    if (files.length <= copyMaxFiles && bytes <= copyMaxBytes) continue;
    const [key, limit] = bytes > copyMaxBytes ? ['copyMaxBytes', copyMaxBytes] : ['copyMaxFiles', copyMaxFiles];
    throw new RpcError(
      'too_large',
      `there is more to copy than workspace.${key} (${limit})`,
      'Raise it, or copy less.',
    );
  }
  await mkdir(to.directory, { recursive: true });
  const made = new Set<string>();
  for (const { path, isLink } of files) {
    to.signal?.throwIfAborted();
    try {
      await makeParents(to, path, made);
      await rm(to.fileAt(path), { force: true });
      if (isLink) await symlink(await readlink(from.fileAt(path), 'buffer'), to.fileAt(path));
      else await copyFile(from.fileAt(path), to.fileAt(path), constants.COPYFILE_FICLONE);
    } catch (error) {
      explain(path, error);
    }
  }
}

/** Gives a copy the person's index, with the flags that mark the files outside a sparse checkout as not deleted. */
export async function copyIndexEntries(from: Git, to: Git): Promise<void> {
  const [entries, skipped]: [string[], string[]] = [[], []];
  for (const line of await from.paths('ls-files', '-z', '--stage', '-t')) {
    const [entry, path] = [line.slice('S '.length), line.slice(line.indexOf('\t') + 1)];
    if (entry.startsWith(GITLINK)) {
      // The files of a submodule are plain files in a copy, or edits to them would go unseen.
      if (existsSync(to.fileAt(path))) continue;
      if (existsSync(from.fileAt(path))) await mkdir(to.fileAt(path), { recursive: true });
    }
    entries.push(entry);
    if (line.startsWith('S')) skipped.push(path);
  }
  await to.bytes(['update-index', '-z', '--index-info'], joinPaths(entries));
  if (skipped.length > 0) await to.bytes(['update-index', '--skip-worktree', '-z', '--stdin'], joinPaths(skipped));
}
