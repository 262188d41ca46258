import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { filterInSlices } from '../../system/concurrency.js';
import { statsOf } from '../../system/private-files.js';
import { gitFailure, joinPaths, shownPath } from './git.js';
import type { Git } from './git.js';
import { entriesOfUnmovedSubmodules, findNestedWork } from './nested-work.js';
import { clearSkipFlags, copyIndex, withPrivateIndex } from './private-index.js';
import { entriesOfUntouchedFiles } from './untouched-files.js';

export { GITLINK } from './submodules.js';

export interface Snapshot {
  /** The id of a tree with every file that is not ignored, as it is on disk. */
  tree: string;
  /** What a tree cannot hold: repositories inside this one that have work of their own, and unreadable files. */
  omitted: string[];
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
    const writing = indexed.text('write-tree');
    const finding = base === null ? Promise.resolve([]) : findNestedWork(indexed, base, main);
    // Both end before either's error removes the index.
    await Promise.allSettled([writing, finding]);
    const [tree, nested] = [await writing, await finding];
    const omitted = [...new Set([...unadded.map(shownPath), ...unread, ...nested])];
    return work({ tree, omitted }, indexed);
  });
}

export function takeSnapshot(git: Git, options: SnapshotOptions): Promise<Snapshot> {
  return withSnapshot(git, options, (snapshot) => Promise.resolve(snapshot));
}
