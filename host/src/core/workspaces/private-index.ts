// Indexes of Crew's own. With them git reads a checkout's files, and its real index is never written.
import { existsSync, mkdtempSync, rmSync, statSync, utimesSync } from 'node:fs';
import { copyFile } from 'node:fs/promises';
import { join } from 'node:path';
import { filterInSlices } from '../../system/concurrency.js';
import { entriesStarting, joinPaths } from './git.js';
import type { Git } from './git.js';

export const PRIVATE_INDEX_PREFIX = 'index-';

/** Calls `work` with a git whose index is private and empty. */
export async function withPrivateIndex<Value>(
  git: Git,
  scratch: string,
  work: (indexed: Git, indexFile: string) => Promise<Value>,
): Promise<Value> {
  const directory = mkdtempSync(join(scratch, PRIVATE_INDEX_PREFIX));
  try {
    const indexFile = join(directory, 'index');
    return await work(git.with({ GIT_INDEX_FILE: indexFile }), indexFile);
  } finally {
    rmSync(directory, { recursive: true, force: true });
  }
}

/** Copies git's index, whose cached file times spare git from reading every file. */
export async function copyIndex(git: Git, indexFile: string): Promise<void> {
  const real = await git.pathOf('index');
  if (!existsSync(real)) return;
  const { mtime } = statSync(real);
  await copyFile(real, indexFile);
  // Backdates the copy. git rereads only entries as new as the index, so a later time would hide an edit made in that
  // instant.
  utimesSync(indexFile, mtime, new Date(mtime.getTime() - 1));
}

/**
 * Clears the assume-unchanged and skip-worktree flags, since flagged files can still hold edits. Gives whether any entry
 * had one.
 */
export async function clearSkipFlags(indexed: Git): Promise<boolean> {
  const entries = entriesStarting(await indexed.bytes(['ls-files', '-z', '-v']), /[a-zS]/);
  const flagged = (pattern: RegExp): string[] =>
    entries.flatMap((entry) => (pattern.test(entry) ? entry.slice(2) : []));
  for (const [flag, paths] of [
    ['--no-assume-unchanged', flagged(/^[a-z]/)],
    // An absent file keeps its flag: it lies outside a sparse checkout, and has not been deleted.
    ['--no-skip-worktree', await filterInSlices(flagged(/^s/i), (path) => existsSync(indexed.fileAt(path)))],
  ] as const) {
    if (paths.length > 0) await indexed.bytes(['update-index', flag, '-z', '--stdin'], joinPaths(paths));
  }
  return entries.length > 0;
}
