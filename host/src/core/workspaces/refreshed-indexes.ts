// git rereads each file that is of the same second as its index, which after a checkout can be most of them. The first
// `git status` ends that by writing the index. Crew never writes a worker's index, so until then it keeps a refreshed copy.
import { existsSync } from 'node:fs';
import { rm, utimes } from 'node:fs/promises';
import { statsOf } from '../../system/private-files.js';
import type { Git } from './git.js';
import { clearSkipFlags, copyIndex } from './private-index.js';

/** About 3,000 files. Reading fewer again takes no longer than a refresh. */
const LARGE_INDEX_BYTES = 256 * 1024;
/** The kernel dates files by a coarse clock. */
const FILE_TIME_LAG_MS = 20;

interface IndexState {
  /** Tells the index that the checkout wrote from any later one. */
  version: string;
  writtenAtMs: number;
  /** Resolves with whether the copy can be used. */
  refreshed?: Promise<boolean>;
}

async function describeIndex(git: Git): Promise<IndexState | undefined> {
  const stats = statsOf(await git.pathOf('index'));
  if (!stats || stats.size < LARGE_INDEX_BYTES) return undefined;
  return { version: [stats.ino, stats.size, stats.mtimeNs, stats.ctimeNs].join(), writtenAtMs: Number(stats.mtimeMs) };
}

async function refresh(git: Git, indexed: Git, file: string): Promise<boolean> {
  await copyIndex(git, file);
  // A refresh would pass over a flagged file, and so hide an edit to it.
  if (await clearSkipFlags(indexed)) return false;
  const startedAt = new Date(Date.now() - FILE_TIME_LAG_MS);
  await indexed.text('update-index', '-q', '--ignore-submodules', '--refresh');
  // Dates the copy from its start, so that git rereads a file that was edited meanwhile.
  await utimes(file, startedAt, startedAt);
  return true;
}

/** The copies for the large checkouts that this daemon has made. It trusts no other, which may be half written. */
export class RefreshedIndexes {
  private readonly checkouts = new Map<string, IndexState>();

  /** Notes a checkout whose files have just been written. */
  async add(git: Git): Promise<void> {
    const checkout = await describeIndex(git);
    if (checkout) this.checkouts.set(git.directory, checkout);
  }

  isLarge(directory: string): boolean {
    return this.checkouts.has(directory);
  }

  /** Gives a git that has the entries of this one's index, and is as quick as can be. It must not write its index. */
  async forReading(git: Git): Promise<Git> {
    const [checkout, file] = [this.checkouts.get(git.directory), `${git.directory}.index`];
    if (!checkout || Math.floor(checkout.writtenAtMs / 1000) >= Math.floor((Date.now() - FILE_TIME_LAG_MS) / 1000))
      return git;
    const indexed = git.with({ GIT_INDEX_FILE: file });
    const isCurrent = async (): Promise<boolean> => (await describeIndex(git))?.version === checkout.version;
    if (!(await isCurrent())) return git;
    checkout.refreshed ??= refresh(git, indexed, file).catch(() => false);
    return (await checkout.refreshed) && (await isCurrent()) && existsSync(file) ? indexed : git;
  }

  async remove(directory: string): Promise<void> {
    const checkout = this.checkouts.get(directory);
    this.checkouts.delete(directory);
    await checkout?.refreshed;
    for (const suffix of ['.index', '.index.lock']) await rm(directory + suffix, { force: true });
  }
}
