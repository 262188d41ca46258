// Finds the work that only a repository inside a workspace holds. A snapshot has just the id of its commit.
import { existsSync, readdirSync } from 'node:fs';
import { join, relative } from 'node:path';
import { isCheckout } from '@crewd/protocol';
import { gitDirectoryOf } from './git-directories.js';
import { Git, linesOf, listedPath, splitPaths } from './git.js';
import {
  commitsIn,
  findOriginal,
  findStored,
  gitlinksOf,
  storedSubmodules,
  submoduleNameOf,
  withoutFiles,
} from './submodules.js';

/** The reflog entries of commits that were made in a repository. */
const MADE_HERE = '^(commit|cherry-pick|revert|am|rebase \\((pick|continue|squash|fixup|reword))|Merge made by';

/** Whether a repository has a commit that is not published, not in `recorded`, and not in the person's own. */
async function hasOwnCommits(nested: Git, original: Git | undefined, recorded: string[]): Promise<boolean> {
  const list = ['rev-list', '--ignore-missing', '--stdin', '--not', '--remotes', ...recorded];
  const made = await nested.attempt(['rev-list', '--walk-reflogs', '-E', `--grep-reflog=${MADE_HERE}`, 'HEAD']);
  const findings = [
    await nested.attempt([...list, '--tags', '--not', 'HEAD', '--branches', '--reflog']),
    // A tag on a commit that was made here does not show that it is published.
    await nested.attempt(list, made.stdout),
  ];
  if (findings.some(({ status }) => status !== 0)) return true;
  const own = [...new Set(findings.flatMap(({ stdout }) => linesOf(stdout)))];
  return own.length > 0 && (!original || (await commitsIn(original, own)).length < own.length);
}

async function hasOwnWork(directory: string, original: Git | undefined, recorded: string[]): Promise<boolean> {
  // A submodule that was never checked out should be an empty directory.
  if (!isCheckout(directory)) return existsSync(directory) && readdirSync(directory).length > 0;
  const nested = new Git(directory);
  // The files of its own submodules are looked at below.
  const { status, stdout } = await nested.attempt(['status', '--porcelain', '-z', '--ignore-submodules=dirty']);
  if (status !== 0) return true;
  const behind = (await entriesOfUnmovedSubmodules(nested)).map((entry) => entry.replace(/^[^\t]*\t/, ' M '));
  if (splitPaths(stdout).some((line) => !behind.includes(line)) || (await hasOwnCommits(nested, original, recorded)))
    return true;
  return (await findNestedWork(nested, 'HEAD', original)).length > 0;
}

/** Gives the paths of the repositories in a checkout that have work of their own. `main` is the person's checkout. */
export async function findNestedWork(git: Git, base: string, main: Git | undefined): Promise<string[]> {
  const found: string[] = [];
  const inUse = new Set<string | undefined>();
  for (const path of (await gitlinksOf(git)).keys()) {
    const directory = join(git.directory, path);
    const recorded = linesOf((await git.attempt(['rev-parse', '--quiet', '--verify', `${base}:${path}`])).stdout);
    // Nobody else could get the files of a new repository that `.gitmodules` does not name.
    const isUndeclared = recorded.length === 0 && (await submoduleNameOf(git, path)) === undefined;
    const original = (await findOriginal(main, git, path)) ?? (main && (await findStored(main, git, path)));
    if (isUndeclared || (await hasOwnWork(directory, original, recorded))) found.push(path);
    inUse.add(gitDirectoryOf(directory));
  }
  const gitDirectory = gitDirectoryOf(git.directory);
  if (gitDirectory === undefined || git.directory === main?.directory) return found;
  const modules = join(gitDirectory, 'modules');
  for (const stored of storedSubmodules(modules).filter((each) => !inUse.has(each))) {
    const original = main && withoutFiles(await main.pathOf(`modules/${relative(modules, stored)}`));
    if (await hasOwnCommits(withoutFiles(stored), original, [])) found.push(stored);
  }
  return found;
}

/**
 * Gives the index entries of the submodules that are still where Crew checked them out. After a rebase such a one is
 * behind its entry, and `git add` would record that as the worker's undoing of the update.
 */
export async function entriesOfUnmovedSubmodules(git: Git): Promise<string[]> {
  const entries: string[] = [];
  for (const [path, commit] of await gitlinksOf(git)) {
    const directory = join(git.directory, path);
    if (!isCheckout(directory)) continue;
    const { stdout } = await new Git(directory).attempt(['log', '--walk-reflogs', '-2', '--format=%gs.', 'HEAD']);
    // Crew's checkout is the one entry, and has no message.
    if (stdout.toString() === '.\n') entries.push(`160000 ${commit}\t${listedPath(path)}`);
  }
  return entries;
}
