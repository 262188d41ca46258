import { existsSync, mkdtempSync, rmSync, statSync, utimesSync } from 'node:fs';
import { copyFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { filterInSlices } from '../../system/concurrency.js';
import { statsOf } from '../../system/private-files.js';
import { entriesStarting, gitFailure, joinPaths, shownPath } from './git.js';
import type { Git } from './git.js';
import { entriesOfUnmovedSubmodules, findNestedWork } from './nested-work.js';
import { entriesOfUntouchedFiles } from './untouched-files.js';

export { GITLINK } from './submodules.js';
export const PRIVATE_INDEX_PREFIX = 'index-';

export interface Snapshot {
  /** The id of a tree with every file that is not ignored, as it is on disk. */
  tree: string;
  /** What a tree cannot hold: repositories inside this one that have work of their own, and unreadable files. */
  omitted: string[];
}

/** Calls `work` with a git whose index is private and empty, so that the real index is never written. */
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

/** Copies the real index, whose cached file times spare git from reading every file. */
export async function copyIndex(git: Git, indexFile: string): Promise<void> {
  const real = await git.pathOf('index');
  if (!existsSync(real)) return;
  const { mtime } = statSync(real);
  await copyFile(real, indexFile);
  // Backdates the copy. git rereads only entries as new as the index, so a later time would hide an edit made in that
  // instant.
  utimesSync(indexFile, mtime, new Date(mtime.getTime() - 1));
}

/** Clears the assume-unchanged and skip-worktree flags, since flagged files can still hold edits. */
async function clearSkipFlags(indexed: Git): Promise<void> {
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
}

/** The last arguments of a git command that is to pass over these paths. */
export function allBut(paths: readonly string[] = []): string[] {
  return paths.length === 0 ? [] : ['--', '.', ...paths.map((path) => `:(exclude,literal)${path}`)];
}

export interface SnapshotOptions {
  /** Where private indexes may be made. */
  scratch: string;
  /** The commit against which nested repositories count as changed. Null does not look into them. */
  base: string | null;
  /** Paths to leave out even if they are no longer ignored. */
  excluded?: string[];
  /** Files and directories that count as they are in a commit, whatever is there now. */
  frozen?: { paths: string[]; at: string };
  /** Paths to take in, if they are files, even if they are ignored. */
  forced?: string[];
  /** Whether to leave out the untracked files that are not `forced`. */
  isOfTracked?: boolean;
  /** The person's checkout. A commit that one of its submodules has is not omitted. */
  main?: Git;
  /** Gives the commit that a workspace's changes are measured from. Files that are as it has them stay unchanged. */
  measuredFrom?: () => Promise<string>;
}

/**
 * Records a working directory as a tree, and calls `work` with the index that matches it. The directory is not changed.
 */
export function withSnapshot<Value>(
  git: Git,
  { scratch, base, excluded = [], frozen, forced = [], isOfTracked = false, main, measuredFrom }: SnapshotOptions,
  work: (snapshot: Snapshot, indexed: Git) => Promise<Value>,
): Promise<Value> {
  return withPrivateIndex(git, scratch, async (indexed, indexFile) => {
    await copyIndex(git, indexFile);
    await clearSkipFlags(indexed);
    const hasSubmodules = measuredFrom && existsSync(indexed.fileAt('.gitmodules'));
    const unmoved = hasSubmodules ? await entriesOfUnmovedSubmodules(indexed) : [];
    const args = [
      'add',
      isOfTracked ? '--update' : '--all',
      '--sparse',
      '--ignore-errors',
      '--no-warn-embedded-repo',
      ...allBut(frozen?.paths),
    ];
    const added = await indexed.attempt(args);
    if (added.status !== 0 && added.status !== 1) throw gitFailure(args, added);
    const unadded =
      added.status === 0
        ? []
        : await indexed.paths(
            'ls-files',
            '-z',
            '--modified',
            '--others',
            '--exclude-standard',
            ...allBut(frozen?.paths),
          );
    const untouched =
      base && measuredFrom ? await entriesOfUntouchedFiles(indexed, dirname(indexFile), base, measuredFrom) : [];
    const kept = [...unmoved, ...untouched];
    if (kept.length > 0) await indexed.bytes(['update-index', '-z', '--index-info'], joinPaths(kept));
    if (frozen)
      await indexed.text('reset', '--quiet', frozen.at, '--', ...frozen.paths.map((path) => `:(literal)${path}`));
    if (excluded.length > 0)
      await indexed.bytes(['update-index', '--force-remove', '-z', '--stdin'], joinPaths(excluded));
    const present = await filterInSlices(forced, (path) => statsOf(indexed.fileAt(path))?.isDirectory() === false);
    // git refuses a path beyond a symlink, which the merge then reports as a conflict.
    if (present.length > 0) await indexed.attempt(['update-index', '--add', '-z', '--stdin'], joinPaths(present));
    const unread = Array.from(added.stderr.matchAll(/could not open directory '(.+)':/g), ([, path]) => path!);
    const nested = base === null ? [] : await findNestedWork(indexed, base, main);
    const omitted = [...new Set([...unadded.map(shownPath), ...unread, ...nested])];
    return work({ tree: await indexed.text('write-tree'), omitted }, indexed);
  });
}

export function takeSnapshot(git: Git, options: SnapshotOptions): Promise<Snapshot> {
  return withSnapshot(git, options, (snapshot) => Promise.resolve(snapshot));
}
