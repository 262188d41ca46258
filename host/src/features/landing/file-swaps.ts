// Puts staged files in place of a checkout's, and back. No file is overwritten: the old one is moved aside first.
import { linkSync, mkdirSync, readdirSync, renameSync, rmdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { systemCodeOf } from '@crewd/protocol';
import type { Git } from '../../core/workspaces/git.js';
import { filterInSlices } from '../../system/concurrency.js';
import { statsOf } from '../../system/private-files.js';

/** One path to change. A stamp is absent where there is no file. */
export interface Swap {
  path: string;
  /** The id of the new content. Absent for a deletion. */
  blob?: string;
  before?: string;
  after?: string;
}

/** Describes a file in a way that a save changes, and a move does not. */
export function stampOf(file: string | Buffer): string | undefined {
  const stats = statsOf(file);
  return stats && !stats.isDirectory() ? `${stats.size}:${stats.mtimeNs}:${stats.mode}` : undefined;
}

function removeIfEmpty(directory: Buffer): boolean {
  try {
    rmdirSync(directory);
    return true;
  } catch {
    return false;
  }
}

/** The swaps of one write. Deletions must come first, since they may make room for other files. */
export class FileSwaps {
  constructor(
    private readonly target: Git,
    /** A directory on the checkout's file system. */
    private readonly staging: string,
    private readonly swaps: Swap[],
  ) {}

  static stagedFile(staging: string, path: string): Buffer {
    return Buffer.concat([Buffer.from(`${staging}/new/`), Buffer.from(path, 'latin1')]);
  }

  /** Makes the swaps, and stops at a file that has been saved since it was stamped. Gives the paths of such files. */
  async perform(): Promise<string[]> {
    const entries = [...this.swaps.entries()];
    let isStopped = false;
    const saved = await filterInSlices(entries, ([index, swap]) => !isStopped && (isStopped = !this.make(swap, index)));
    // A program that had a file open goes on writing to it after it is moved.
    const written = await filterInSlices(entries, ([index, { before }]) => {
      const stamp = stampOf(this.aside(index));
      return stamp !== undefined && stamp !== before;
    });
    return [...new Set([...saved, ...written].map(([, { path }]) => path))];
  }

  /** Puts the old files back, except over a file that has been saved since, or that `isWanted`. It can be repeated. */
  async undo(isWanted: (swap: Swap) => boolean): Promise<void> {
    await filterInSlices([...this.swaps.entries()].toReversed(), ([index, swap]) => {
      this.takeBack(swap, index, isWanted(swap));
      return false;
    });
  }

  private aside(index: number): string {
    return join(this.staging, `old-${index}`);
  }

  private make({ path, before, after }: Swap, index: number): boolean {
    const file = this.target.fileAt(path);
    if (before !== undefined) {
      if (stampOf(file) !== before) return false;
      renameSync(file, this.aside(index));
    }
    if (after !== undefined) return this.place(FileSwaps.stagedFile(this.staging, path), path);
    this.removeEmptyParents(path);
    return true;
  }

  private takeBack({ path, before, after }: Swap, index: number, isWanted: boolean): void {
    const [file, aside] = [this.target.fileAt(path), this.aside(index)];
    const old = stampOf(aside);
    const isOwn = after !== undefined && stampOf(file) === after;
    if (isOwn && !isWanted && (before === undefined || old !== undefined)) {
      const removed = join(this.staging, `undone-${index}`);
      renameSync(file, removed);
      if (stampOf(removed) !== after) this.placeOrKeep(removed, path, index);
      if (old === undefined) this.removeEmptyParents(path);
    }
    if (old === undefined || stampOf(file) === old) return;
    // git has a file that is as it was stamped. Any other is a save that exists nowhere else.
    if (old !== before) this.placeOrKeep(aside, path, index);
    else if (!isWanted) this.place(aside, path);
  }

  private placeOrKeep(source: string, path: string, index: number): void {
    if (!this.place(source, path)) this.place(source, `${path.split('/').join('-')}.crew-kept-${Date.now()}-${index}`);
  }

  /** Gives a file a path in the checkout. False if something else is there. */
  private place(source: string | Buffer, path: string): boolean {
    const file = this.target.fileAt(path);
    try {
      if (statsOf(file)?.isDirectory()) this.removeEmptyDirectories(path);
      mkdirSync(this.target.fileAt(dirname(path)), { recursive: true });
      // Makes a hard link, because a rename would replace a file that has just been saved there.
      if (!statsOf(source)!.isSymbolicLink()) return (linkSync(source, file), true);
    } catch (error) {
      if (['EEXIST', 'ENOTDIR'].includes(systemCodeOf(error)!)) return false;
    }
    // Some file systems have no hard links, and macOS would link a symlink's target.
    if (statsOf(file)) return false;
    renameSync(source, file);
    return true;
  }

  private removeEmptyDirectories(path: string): void {
    for (const name of readdirSync(this.target.fileAt(path), 'latin1'))
      if (statsOf(this.target.fileAt(`${path}/${name}`))?.isDirectory()) this.removeEmptyDirectories(`${path}/${name}`);
    removeIfEmpty(this.target.fileAt(path));
  }

  private removeEmptyParents(path: string): void {
    const parent = dirname(path);
    if (parent !== '.' && removeIfEmpty(this.target.fileAt(parent))) this.removeEmptyParents(parent);
  }
}
