// Finds the cases in which a copy from the cache would differ from running the step.
import { existsSync, readlinkSync, statSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { statsOf } from '../../system/private-files.js';
import { Git, shownPath } from './git.js';
import { allBut } from './snapshot.js';

/** Whether nothing is at a path yet, and no symlink on the way could lead a copy out of the workspace. */
export function isSafeToCopyTo(top: string, path: string): boolean {
  const parents = path.split('/').map((_, depth, names) => join(top, ...names.slice(0, depth)));
  return !statsOf(join(top, path)) && parents.slice(1).every((parent) => statsOf(parent)?.isDirectory() ?? true);
}

/** Lists the files that keys stand for. Throws if git does not list them all, since a change there would go unseen. */
export async function keyFilesIn(cwd: string, keys: string[]): Promise<string[]> {
  // A misspelt key would leave the cache in use after the real file has changed.
  const absent = keys.find((key) => !existsSync(join(cwd, key)));
  if (absent !== undefined) throw new Error(`there is no ${absent}`);
  const pathspecs = keys.map((key) => `:(literal)${key}`);
  const entries = await new Git(cwd).paths('ls-files', '-z', '--cached', '--others', '--', ...pathspecs);
  const listed = [...new Set(entries.map(shownPath))].filter((path) => existsSync(join(cwd, path)));
  const unseen =
    listed.find((path) => statSync(join(cwd, path)).isDirectory()) ??
    keys.find((key) => !listed.some((path) => `${path}/`.startsWith(`${key}/`)));
  if (unseen !== undefined) throw new Error(`the key ${unseen} leads into a submodule or a linked folder`);
  return listed.toSorted();
}

/** Lists a workspace's files that are untracked, ignored or changed, but for those under `paths`. */
export function changedOutside(cwd: string, paths: string[]): Promise<string[]> {
  return new Git(cwd).paths('ls-files', '-z', '--others', '--modified', ...allBut(paths));
}

/** Throws if a step has written a file that a copy of its paths would lack. `before` is from `changedOutside`. */
export async function requireNothingOutside(cwd: string, paths: string[], before: string[]): Promise<void> {
  const known = new Set(before);
  const written = (await changedOutside(cwd, paths)).find((path) => !known.has(path));
  if (written !== undefined) throw new Error(`it also wrote ${shownPath(written)}, which is not under cache.paths`);
}

/** Throws for an absolute symlink through which a copy would share files with this workspace. */
export function requireUnshared(cwd: string, link: string): void {
  if (readlinkSync(link).includes(`/${basename(cwd)}`))
    throw new Error(`${relative(cwd, link)} is a link to this very workspace`);
  if (statSync(link, { throwIfNoEntry: false })?.isDirectory())
    throw new Error(`${relative(cwd, link)} is a link to a folder outside the workspace`);
}
