// Turns a workspace's work into commits on top of another, in git's object store alone.
import { dirname } from 'node:path';
import { RpcError } from '@crewd/protocol';
import type { Lease } from '@crewd/protocol';
import { joinPaths, splitPaths } from '../../core/workspaces/git.js';
import type { Git } from '../../core/workspaces/git.js';
import { baseOf, holds, isSnapshot } from '../../core/workspaces/revisions.js';
import { mergeTrees, pathsIn } from '../../core/workspaces/tree-merge.js';
import type { TreeChange } from '../../core/workspaces/tree-merge.js';
import { findMarkers } from './conflict-markers.js';
import { mergeWork } from './work-merge.js';

const TRAILER = 'Crew-Run';
/** Another trailer of Crew's at the end of the work's message, which each of its commits then gets. */
const SHARED_TRAILER = /\n\n(Crew-\w+: .*)$/;
/** The most commits of one worker that are kept apart. */
const MAX_COMMITS = 1_000;

export interface Commit {
  id: string;
  /** The variables that give a new commit this one's author. */
  author: Record<string, string>;
  message: string;
}

export interface Rebase {
  lease: Lease;
  runId: string;
  /** A commit of the workspace's files on top of its HEAD, with the message for what was left uncommitted. */
  work: string;
  onto: string;
  squash: boolean;
  /** Paths that may not be committed, such as the ignored files that were copied into the workspace. */
  withheld: string[];
}

export interface Rebased {
  /** All of the work on top of `onto`. It has markers where there are conflicts. */
  tree: string;
  conflicts: string[];
  /** The worker's commits that could be kept, as new commits. */
  commits: { commit: string; subject: string }[];
  /** The message for what `tree` has beyond those. */
  message: string;
  hasEveryCommit: boolean;
}

/** Reads the commits that `git log` lists for these arguments. */
export async function readCommits(git: Git, ...selection: string[]): Promise<Commit[]> {
  const format = ['%H', '%an', '%ae', '%aI', '%B'];
  const args = [
    'log',
    '-z',
    '--no-show-signature',
    '--no-notes',
    `--format=${format.join('%x00')}`,
    ...selection,
    '--',
  ];
  const fields = splitPaths(await git.bytes(args)).map((field) => Buffer.from(field, 'latin1').toString());
  return Array.from({ length: fields.length / format.length }, (_, index) => {
    const [id = '', name = '', email = '', date = '', message = ''] = fields.slice(
      index * format.length,
      (index + 1) * format.length,
    );
    const author = { GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: email, GIT_AUTHOR_DATE: date };
    return { id, author, message: message.trimEnd() };
  });
}

/** Makes a commit with the identity that git has for the user, as committer and, without another, as author. */
export async function copyCommit(
  git: Git,
  { author, message }: Pick<Commit, 'author' | 'message'>,
  { tree, parent, isSigned }: { tree: string; parent: string; isSigned: boolean },
): Promise<string> {
  const args = ['commit-tree', isSigned ? '--gpg-sign' : '--no-gpg-sign', '-p', parent, tree];
  return (await git.with(author).bytes(args, Buffer.from(`${message}\n`))).toString().trim();
}

function withTrailer(message: string, trailer: string | undefined): string {
  if (trailer === undefined || message.split('\n').includes(trailer)) return message;
  const [, ...paragraphs] = message.split('\n\n');
  const hasTrailers = paragraphs
    .at(-1)
    ?.split('\n')
    .every((line) => /^[\w-]+: /.test(line));
  return `${message}${hasTrailers ? '\n' : '\n\n'}${trailer}`;
}

/** Makes one of a run's commits, which is signed if the user's config says so. */
export async function commitForRun(
  git: Git,
  runId: string,
  { author = {}, message }: Pick<Commit, 'message'> & Partial<Commit>,
  place: { tree: string; parent: string },
): Promise<Rebased['commits'][number]> {
  const isSigned = (await git.ask('config', '--type=bool', 'commit.gpgSign')) === 'true';
  const commit = await copyCommit(
    git,
    { author, message: withTrailer(message, `${TRAILER}: ${runId}`) },
    { ...place, isSigned },
  );
  return { commit, subject: message.split('\n')[0]! };
}

/**
 * Whether the worker's commits hold nothing but its work, so that each can be landed as it is. They hold more if they
 * replace the base, include what the person had not committed, or have markers or withheld files that a later one removes.
 */
async function areOwnWork(git: Git, base: string, work: string, withheld: string[]): Promise<boolean> {
  const head = `${work}^`;
  const parent = await git.commitOf(`${base}^`);
  const isSame = parent !== null && (await git.treeOf(parent)) === (await git.treeOf(base));
  if (!(await git.isAncestor(base, head)) && !(isSame && (await git.isAncestor(parent, head)))) return false;
  const log = [
    'log',
    '--no-show-signature',
    '--no-renames',
    '--no-textconv',
    '--format=',
    '--name-only',
    '-z',
    head,
    `^${base}`,
  ];
  const names = new Set(withheld);
  const isWithheld = (path: string): boolean => names.has(path) || (path.includes('/') && isWithheld(dirname(path)));
  if ((await git.paths(...log, '-G^<{7} ', '--')).length > 0) return false;
  const changed = new Set(await pathsIn(git, { from: base, to: work }));
  const dropped = (await git.paths(...log, '--')).filter((path) => !changed.has(path));
  if (dropped.some(isWithheld)) return false;
  // A workspace that started from another has no list of that one's ignored files.
  return (
    dropped.length === 0 ||
    (await git.attempt(['check-ignore', '--no-index', '-z', '--stdin'], joinPaths(dropped))).status === 1
  );
}

/** The work that Crew last committed, if `onto` lacks that commit. It may have an amended or rebased copy of it. */
async function findRewritten(git: Git, lease: Lease, base: string, onto: string): Promise<TreeChange | undefined> {
  const last = lease.committed?.at(-1);
  if (!last || last.work === base || !(await git.commitOf(last.work)) || (await holds(git, onto, last.commit)))
    return undefined;
  const from = await baseOf(git, lease, await git.commitOf(`${last.work}^`), onto);
  // A base that is newer than that work has replaced it.
  const start = (await isSnapshot(git, from)) ? await git.commitOf(`${from}^`) : from;
  return start !== null && (await holds(git, last.work, start)) ? { from, to: last.work } : undefined;
}

/**
 * Merges all of a workspace's work onto a commit, and copies the worker's commits there for as long as each applies. The
 * result is thus what `diff` shows, whatever the worker's history is. `git` must run in the workspace.
 */
export async function rebaseWork(
  git: Git,
  scratch: string,
  { lease, runId, work, onto, squash, withheld }: Rebase,
): Promise<Rebased> {
  const head = (await git.commitOf(`${work}^`)) ?? (await git.text('rev-parse', `${work}^`));
  const base = await baseOf(git, lease, head, onto);
  const earlier = await findRewritten(git, lease, base, onto);
  const { tree, conflicts, isStoredAgain } = await mergeWork(git, scratch, { from: base, to: work }, onto, earlier);
  if (conflicts.length === 0) conflicts.push(...(await findMarkers(git, { from: base, to: work })));
  const own =
    head === base
      ? []
      : await readCommits(git, '--reverse', '--topo-order', '--no-merges', head, `^${base}`, `^${onto}`);
  const [{ message: whole }] = (await readCommits(git, '-1', work)) as [Commit];
  const [message, trailer] = whole.split(SHARED_TRAILER) as [string, string?];
  for (const commit of own) commit.message ||= message;
  if (own.length > MAX_COMMITS && !squash) {
    const cause = `the run has ${own.length} commits, over the limit of ${MAX_COMMITS}`;
    throw new RpcError('too_large', cause, 'Use `crewd land --squash`.');
  }
  const commits: Rebased['commits'] = [];
  let [parent, reached] = [onto, await git.treeOf(onto)];
  const isReplayed =
    !squash && !isStoredAgain && own.length > 0 && tree !== reached && (await areOwnWork(git, base, work, withheld));
  for (const original of isReplayed ? [...own] : []) {
    const from = await git.commitOf(`${original.id}^`);
    const step = from && (await mergeTrees(git, { from, to: original.id }, parent));
    if (!step || step.conflicts.length > 0) break;
    own.shift();
    if (step.tree === reached) continue;
    const copy = { ...original, message: withTrailer(original.message, trailer) };
    commits.push(await commitForRun(git, runId, copy, { tree: step.tree, parent }));
    [parent, reached] = [commits.at(-1)!.commit, step.tree];
  }
  const isOneCommit = own.length === 1 && !squash && (await git.treeOf(head)) === (await git.treeOf(work));
  const messages = [...(isOneCommit ? [] : [message]), ...own.map((commit) => commit.message)];
  return {
    tree,
    conflicts,
    commits,
    message: withTrailer(messages.join('\n\n'), trailer),
    hasEveryCommit: own.length === 0,
  };
}
