// A filter such as git-crypt keeps its key in a folder of the git directory, and a new checkout has no such folder.
import { existsSync, mkdirSync, readdirSync, realpathSync, symlinkSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { RpcError } from '@crewd/protocol';
import { statsOf } from '../../system/private-files.js';
import { gitDirectoryOf } from './git-directories.js';
import { linesOf } from './git.js';
import type { Git } from './git.js';

/** The folders that git and git-lfs manage themselves. */
const MANAGED = /^(branches|hooks|info|lfs|logs|modules|objects|refs|reftable|worktrees)$/;

function foldersIn(gitDirectory: string): string[] {
  const entries = readdirSync(gitDirectory, { withFileTypes: true });
  return entries.flatMap((entry) => (entry.isDirectory() && !MANAGED.test(entry.name) ? entry.name : []));
}

/** Every file and symlink under a directory, as absolute paths. */
export function filesUnder(directory: string): string[] {
  if (!existsSync(directory)) return [];
  return readdirSync(directory, { withFileTypes: true }).flatMap((entry) =>
    entry.isDirectory() ? filesUnder(join(directory, entry.name)) : join(directory, entry.name),
  );
}

/**
 * Links the files of each folder that is named after a filter into a new git directory. Each file has its own symlink,
 * so that no key is copied, and deleting one there does not delete the person's.
 */
export async function linkFilterFiles(source: Git, from: string, to: string): Promise<void> {
  const folders = foldersIn(from);
  if (folders.length === 0) return;
  const keys = linesOf((await source.ask('config', '--name-only', '--get-regexp', '^filter\\.')) ?? '');
  // git-crypt names the filter of a second key `git-crypt-KEY`.
  const isOfFilter = (name: string): boolean =>
    keys.some((key) => key.startsWith(`filter.${name}.`) || key.startsWith(`filter.${name}-`));
  for (const file of folders.filter(isOfFilter).flatMap((name) => filesUnder(join(from, name)))) {
    const link = join(to, relative(from, file));
    mkdirSync(dirname(link), { recursive: true, mode: 0o700 });
    symlinkSync(relative(dirname(link), existsSync(file) ? realpathSync.native(file) : file), link);
  }
}

/** Refuses a workspace whose filter has been locked since it was made. git would store its secrets unencrypted. */
export async function requireFilterFiles(workspace: Git): Promise<void> {
  const directory = gitDirectoryOf(workspace.directory)!;
  for (const name of foldersIn(directory)) {
    if (!filesUnder(join(directory, name)).some((file) => !existsSync(file) && statsOf(file))) continue;
    // A filter that is still set up may only have dropped a cached file, and fails by itself if it has no key.
    if ((await workspace.ask('config', '--get-regexp', `^filter\\.${name}[.-]`)) !== null) continue;
    const cause = `${name} has been locked since the workspace ${workspace.directory} was made`;
    throw new RpcError('file_unusable', cause, `Unlock ${name} in the repository, and try again.`);
  }
}
