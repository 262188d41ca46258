// Changes a checkout's files, and perhaps its branch, completely or not at all. Each write is recorded before it starts,
// so that one which a crash cuts short is finished or undone. Only one may run at a time.
import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { clock, isCheckout } from '@crewd/protocol';
import { Git, GitKilledError, joinPaths, shownPath } from '../../core/workspaces/git.js';
import { removeLeftLocks } from '../../core/workspaces/refs.js';
import { holds } from '../../core/workspaces/revisions.js';
import { withPrivateIndex } from '../../core/workspaces/private-index.js';
import { entriesIn, SUBMODULE_MODE } from '../../core/workspaces/tree-merge.js';
import type { TreeChange, TreeEntry } from '../../core/workspaces/tree-merge.js';
import { removeTree } from '../../system/commands.js';
import { filterInSlices } from '../../system/concurrency.js';
import { removeUnfinishedFiles, writeDurably } from '../../system/private-files.js';
import { findByArgument } from '../../system/processes.js';
import { FileSwaps, stampOf } from './file-swaps.js';
import type { Swap } from './file-swaps.js';
import { BranchMovedError, IndexLock, moveRef } from './head-move.js';
import type { HeadMove } from './head-move.js';
import { findCollisions, requireWritable } from './obstacles.js';

const RECORD_PREFIX = 'write-';
/** How long a git that outlived its daemon may take to end. */
const ORPHAN_WAIT_MS = 5_000;
const POLL_MS = 50;

interface WriteRecord {
  id: string;
  directory: string;
  /** HEAD when the write began. */
  head: string | null;
  startedAt: number;
  /** Holds the new files until they are in place, and the old ones from then on. */
  staging: string;
  swaps: Swap[];
  /** Whether every file is in place. */
  isWritten: boolean;
  move?: HeadMove & { indexFile: string };
}

export interface WritePlan {
  /** `from` is a snapshot of the checkout. */
  files: TreeChange;
  /** A git whose private index matches that snapshot. */
  indexed: Git;
  /** The paths to write, if not all that differ. */
  only?: Set<string>;
  move?: HeadMove;
  /** Called once nothing is in the way, before the first file changes. */
  beforeWriting?: () => Promise<void>;
}

function save(scratch: string, record: WriteRecord): void {
  writeDurably(join(scratch, RECORD_PREFIX + record.id), JSON.stringify(record));
}

/** Files are moved in and out of it, so it must be on the checkout's file system. */
async function chooseStaging(target: Git, id: string): Promise<string> {
  const own = await target.text('rev-parse', '--absolute-git-dir');
  return join(statSync(own).dev === statSync(target.directory).dev ? own : target.directory, `.crew-write-${id}`);
}

/** Has git write the new files into the staging directory, through its filters, and gives the swaps. */
async function stage(
  target: Git,
  scratch: string,
  staging: string,
  tree: string,
  entries: TreeEntry[],
): Promise<Swap[]> {
  const directory = join(staging, 'new');
  mkdirSync(directory, { recursive: true });
  writeFileSync(join(staging, '.gitignore'), '*\n');
  const [deleted, written] = [true, false].map((wanted) =>
    entries.filter(({ mode, status }) => (status === 'D' || mode === SUBMODULE_MODE) === wanted),
  );
  // git takes attributes from the files on disk before the index, so changed ones count only in an empty directory.
  const hasNewAttributes = entries.some(({ path }) => basename(path) === '.gitattributes');
  await withPrivateIndex(
    hasNewAttributes ? target.with({ GIT_WORK_TREE: directory }) : target,
    scratch,
    async (indexed) => {
      await indexed.text('read-tree', tree);
      const paths = joinPaths(written!.map(({ path }) => path));
      await indexed.bytes(['checkout-index', `--prefix=${directory}/`, '-z', '--stdin'], paths);
    },
  );
  const swaps: Swap[] = [];
  await filterInSlices([...deleted!, ...written!], ({ path, status, id }) => {
    const before = status === 'A' ? undefined : stampOf(target.fileAt(path));
    const after = stampOf(FileSwaps.stagedFile(staging, path));
    return swaps.push({ path, before, after, blob: after && id }) > 0;
  });
  return swaps;
}

/** As git does, gives a new submodule an empty directory, and removes that of a deleted one if it is empty. */
function writeSubmodules(target: Git, entries: TreeEntry[]): void {
  for (const { path, mode, oldMode, status } of entries) {
    try {
      if (mode === SUBMODULE_MODE) mkdirSync(target.fileAt(path), { recursive: true });
      else if (oldMode === SUBMODULE_MODE && status === 'D') rmdirSync(target.fileAt(path));
    } catch {
      // What is there stays.
    }
  }
}

/** Writes the files and moves the branch. Gives the paths that were saved since the snapshot, if that stopped it. */
async function perform(
  target: Git,
  scratch: string,
  record: WriteRecord,
  plan: WritePlan,
  entries: TreeEntry[],
): Promise<string[]> {
  const { move, staging, id } = record;
  record.swaps = await stage(target, scratch, staging, plan.files.to, entries);
  // Compares after stamping, so that a stamp is known to be of the content in the snapshot.
  const edited = new Set(await plan.indexed.paths('diff-files', '-z', '--name-only', '--ignore-submodules'));
  const early = entries.flatMap(({ path }) => (edited.has(path) ? path : []));
  if (early.length > 0) return early;
  if (move) {
    const lock = new IndexLock(target, move.indexFile, id);
    await lock.take();
    const isThere = move.ref === 'HEAD' || `refs/heads/${await target.branch()}` === move.ref;
    if (!isThere || (await target.head()) !== move.from) throw new BranchMovedError(move.ref);
    await lock.draft(move);
  }
  await plan.beforeWriting?.();
  save(scratch, record);
  const saved = await new FileSwaps(target, staging, record.swaps).perform();
  if (saved.length > 0) return saved;
  save(scratch, { ...record, isWritten: true });
  record.isWritten = true;
  if (move) await moveRef(target, { ...move, reason: `${move.reason} (${id})` });
  writeSubmodules(target, entries);
  return [];
}

/** Tells the swaps whose new content the person has committed since the write began. */
async function findCommitted(target: Git, { head, swaps }: WriteRecord): Promise<(swap: Swap) => boolean> {
  const now = swaps.length > 0 && isCheckout(target.directory) ? await target.head() : null;
  if (now === null || head === null || now === head || !(await target.commitOf(head))) return () => false;
  const committed = new Map((await entriesIn(target, { from: head, to: now })).map((entry) => [entry.path, entry]));
  return ({ path, blob }) => (blob ? committed.get(path)?.id === blob : committed.get(path)?.status === 'D');
}

/** Finishes a write whose files and branch are both in place, and undoes any other. Then removes its traces. */
async function settle(target: Git, scratch: string, record: WriteRecord): Promise<void> {
  const { move, isWritten, staging, swaps, id } = record;
  if (existsSync(target.directory)) {
    const lock = move && new IndexLock(target, move.indexFile, id);
    const isDone = isWritten && (!move || (await holds(target, await target.commitOf(move.ref), move.to)));
    if (!isDone) await new FileSwaps(target, staging, swaps).undo(await findCommitted(target, record));
    else if (lock && (await target.head()) === move.to) await lock.take().then(() => lock.install(move));
    lock?.release();
  }
  await removeTree(staging);
  rmSync(join(scratch, RECORD_PREFIX + id), { force: true });
}

/** Finishes or undoes the writes that were cut short. */
export async function settleWrites(scratch: string): Promise<void> {
  removeUnfinishedFiles(scratch, RECORD_PREFIX);
  for (const name of existsSync(scratch) ? readdirSync(scratch) : []) {
    if (!name.startsWith(RECORD_PREFIX)) continue;
    const record = JSON.parse(readFileSync(join(scratch, name), 'utf8')) as WriteRecord;
    const [target, deadline] = [new Git(record.directory), clock.now() + ORPHAN_WAIT_MS];
    while (findByArgument(record.id).length > 0 && clock.now() < deadline) await sleep(POLL_MS);
    if (record.move && record.isWritten && isCheckout(record.directory))
      await removeLeftLocks(target, [record.move.ref], record.startedAt);
    await settle(target, scratch, record);
  }
}

/** Makes a planned write. Resolves with the paths that are in its way; if there are any, nothing was changed. */
export async function writeCheckout(target: Git, scratch: string, plan: WritePlan): Promise<string[]> {
  const entries = (await entriesIn(target, plan.files)).filter(({ path }) => plan.only?.has(path) ?? true);
  const collisions = await findCollisions(target, entries);
  if (collisions.length > 0) return collisions;
  requireWritable(target, entries);
  const id = randomUUID();
  const record: WriteRecord = {
    id,
    directory: target.directory,
    head: await target.head(),
    startedAt: Date.now(),
    staging: await chooseStaging(target, id),
    swaps: [],
    isWritten: false,
    move: plan.move && { ...plan.move, indexFile: await target.pathOf('index') },
  };
  save(scratch, record);
  try {
    return (await perform(target, scratch, record, plan, entries)).map(shownPath);
  } finally {
    await settle(target, scratch, record).catch((error: unknown) =>
      error instanceof GitKilledError ? settle(target, scratch, record) : Promise.reject(error),
    );
  }
}
