import { existsSync, mkdtempSync, readdirSync, rmSync, statSync, utimesSync } from 'node:fs';
import { copyFile } from 'node:fs/promises';
import { join } from 'node:path';
import { statsOf } from '../../system/private-files.js';
import { Git, gitFailure, joinPaths, shownPath } from './git.js';
import { filterInSlices } from '../../system/concurrency.js';

/** How an index entry for a nested repository starts. */
export const GITLINK = '160000 ';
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
  const entries = await indexed.paths('ls-files', '-z', '-v');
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

/** Whether a repository inside the checkout holds anything that it was not cloned with. */
async function hasOwnWork(directory: string, commit: string): Promise<boolean> {
  // A submodule that was never checked out should be an empty directory.
  if (!existsSync(join(directory, '.git'))) return existsSync(directory) && readdirSync(directory).length > 0;
  const nested = new Git(directory);
  const unpublished = ['rev-list', '-1', '--branches', '--reflog', '--not', '--remotes', '--tags', commit];
  const findings = [await nested.attempt(['status', '--porcelain']), await nested.attempt(unpublished)];
  return findings.some(({ status, stdout }) => status !== 0 || stdout.length > 0);
}

async function findNestedWork(indexed: Git, base: string): Promise<string[]> {
  const links = (await indexed.paths('ls-files', '-z', '--stage')).filter((entry) => entry.startsWith(GITLINK));
  const omitted: string[] = [];
  for (const link of links) {
    const [commit, path] = [link.split(' ')[1]!, shownPath(link.slice(link.indexOf('\t') + 1))];
    const before = (await indexed.attempt(['rev-parse', '--quiet', '--verify', `${base}:${path}`])).stdout
      .toString()
      .trim();
    if (before !== commit || (await hasOwnWork(join(indexed.directory, path), commit))) omitted.push(path);
  }
  return omitted;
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
}

/**
 * Records a working directory as a tree, and calls `work` with the index that matches it. The directory is not changed.
 */
export function withSnapshot<Value>(
  git: Git,
  { scratch, base, excluded = [], frozen, forced = [], isOfTracked = false }: SnapshotOptions,
  work: (snapshot: Snapshot, indexed: Git) => Promise<Value>,
): Promise<Value> {
  return withPrivateIndex(git, scratch, async (indexed, indexFile) => {
    await copyIndex(git, indexFile);
    await clearSkipFlags(indexed);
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
    if (frozen)
      await indexed.text('reset', '--quiet', frozen.at, '--', ...frozen.paths.map((path) => `:(literal)${path}`));
    if (excluded.length > 0)
      await indexed.bytes(['update-index', '--force-remove', '-z', '--stdin'], joinPaths(excluded));
    const present = await filterInSlices(forced, (path) => statsOf(indexed.fileAt(path))?.isDirectory() === false);
    // git refuses a path beyond a symlink, which the merge then reports as a conflict.
    if (present.length > 0) await indexed.attempt(['update-index', '--add', '-z', '--stdin'], joinPaths(present));
    const unread = Array.from(added.stderr.matchAll(/could not open directory '(.+)':/g), ([, path]) => path!);
    const nested = base === null ? [] : await findNestedWork(indexed, base);
    const omitted = [...new Set([...unadded.map(shownPath), ...unread, ...nested])];
    return work({ tree: await indexed.text('write-tree'), omitted }, indexed);
  });
}

export function takeSnapshot(git: Git, options: SnapshotOptions): Promise<Snapshot> {
  return withSnapshot(git, options, (snapshot) => Promise.resolve(snapshot));
}
