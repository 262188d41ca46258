// Moves a branch by compare-and-swap, and updates the index of the checkout that has it.
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { clock, RpcError, systemCodeOf } from '@crewd/protocol';
import { gitFailure, GitKilledError } from '../../core/workspaces/git.js';
import type { Git } from '../../core/workspaces/git.js';
import { removeLeftLocks } from '../../core/workspaces/refs.js';
import { copyIndex } from '../../core/workspaces/private-index.js';

/** How long another git may hold the index. An editor's `git status` takes far less. */
const INDEX_WAIT_MS = 2_000;
const POLL_MS = 20;

export interface HeadMove {
  /** A branch's full name, or `HEAD` to detach the checkout there. */
  ref: string;
  /** Null for a branch that must not exist yet. */
  from: string | null;
  to: string;
  /** The entry for the reflog. */
  reason: string;
  /** The tree that the index is to hold. Without one it follows the commits, and keeps what else is staged. */
  index?: string;
}

/** The branch, or its checkout, has changed since a move was planned. Nothing was changed. */
export class BranchMovedError extends RpcError {
  constructor(ref: string) {
    super('stale_revision', `${ref} changed while Crew was moving it`, 'Try again.');
  }
}

/** Another git holds a checkout's index, as `git commit --all` does while its editor is open. */
export class IndexBusyError extends RpcError {
  constructor(file: string) {
    super(
      'git_operation_in_progress',
      `another git holds ${file}`,
      'Let it end, or delete that file if no git is running.',
    );
  }
}

export async function moveRef(git: Git, { ref, from, to, reason }: HeadMove): Promise<void> {
  const [args, startedAt] = [['update-ref', '--no-deref', '-m', reason, ref, to, from ?? ''], Date.now()];
  const result = await git.attempt(args).catch(async (error: unknown) => {
    if (error instanceof GitKilledError) await removeLeftLocks(git, [ref], startedAt);
    throw error;
  });
  if (result.status === 0) return;
  throw (await git.commitOf(ref)) === from ? gitFailure(args, result) : new BranchMovedError(ref);
}

/** Holds git's own lock on a checkout's index, which keeps the person's git from committing files that are half written. */
export class IndexLock {
  private readonly text: string;

  constructor(
    private readonly git: Git,
    private readonly indexFile: string,
    owner: string,
  ) {
    this.text = `Crew is moving this branch (${owner}). Any crewd command finishes or undoes that, and removes this file.\n`;
  }

  async take(): Promise<void> {
    const file = `${this.indexFile}.lock`;
    for (const deadline = clock.now() + INDEX_WAIT_MS; !this.isHeld(); await sleep(POLL_MS)) {
      try {
        return writeFileSync(file, this.text, { flag: 'wx' });
      } catch (error) {
        if (systemCodeOf(error) !== 'EEXIST') throw error;
      }
      if (clock.now() >= deadline) throw new IndexBusyError(file);
    }
  }

  release(): void {
    this.removeDraft();
    if (this.isHeld()) rmSync(`${this.indexFile}.lock`);
  }

  /** Builds the index that a move needs beside the real one. It fails if something that is staged is in the way. */
  async draft({ from, to, index }: HeadMove): Promise<Git> {
    this.removeDraft();
    await copyIndex(this.git, this.draftFile);
    const indexed = this.git.with({ GIT_INDEX_FILE: this.draftFile });
    await indexed.text('read-tree', ...(index ? ['--reset', index] : ['-m', '-i', from!, to]));
    return indexed;
  }

  /** Brings the index up to date with a move whose files are written. */
  async install(move: HeadMove): Promise<void> {
    // After a crash the person may have removed the lock and staged other changes, which then stay as they are.
    const indexed = await this.draft(move).catch((error: unknown) =>
      error instanceof GitKilledError ? Promise.reject(error) : undefined,
    );
    if (!indexed) return;
    await indexed.attempt(['update-index', '-q', '--ignore-submodules', '--refresh']);
    // Takes the files that lie outside a sparse checkout off the disk again.
    if ((await indexed.ask('config', '--type=bool', 'core.sparseCheckout')) === 'true')
      await indexed.attempt(['read-tree', '-m', '-u', '--no-recurse-submodules', move.to, move.to]);
    renameSync(this.draftFile, this.indexFile);
  }

  private get draftFile(): string {
    return `${this.indexFile}.crew`;
  }

  private removeDraft(): void {
    for (const file of [this.draftFile, `${this.draftFile}.lock`]) rmSync(file, { force: true });
  }

  private isHeld(): boolean {
    const file = `${this.indexFile}.lock`;
    try {
      return existsSync(file) && readFileSync(file, 'utf8') === this.text;
    } catch {
      // Another git has just let go of it.
      return false;
    }
  }
}
