// Reads what `.gitattributes` says of paths.
import { joinPaths, splitPaths } from './git.js';
import type { Git } from './git.js';

/** Gives an entry for each path and attribute, in that order. `flags` are those of `git check-attr`. */
export async function attributesOf(
  git: Git,
  paths: string[],
  names: string[],
  ...flags: string[]
): Promise<{ path: string; value: string }[]> {
  const fields = splitPaths(await git.bytes(['check-attr', ...flags, '-z', '--stdin', ...names], joinPaths(paths)));
  return Array.from({ length: fields.length / 3 }, (_, at) => ({ path: fields[3 * at]!, value: fields[3 * at + 2]! }));
}

/** Gives those of the paths that have one of the attributes. */
export async function pathsWith(git: Git, paths: string[], names: string[], ...flags: string[]): Promise<string[]> {
  const entries = await attributesOf(git, paths, names, ...flags);
  return [...new Set(entries.flatMap(({ path, value }) => (value === 'unspecified' || value === 'unset' ? [] : path)))];
}
