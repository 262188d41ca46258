// Finds a checkout's git directories by reading its files, which works where git itself would fail.
import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { isCheckout } from '@crewd/protocol';

function follow(directory: string, file: string): string {
  const target = readFileSync(join(directory, file), 'utf8').replace(/^gitdir: |[\r\n]+$/g, '');
  return resolve(directory, target);
}

/** Gives the directory that holds a checkout's HEAD and index, if that is still there. */
export function gitDirectoryOf(checkout: string): string | undefined {
  if (!isCheckout(checkout)) return undefined;
  const directory = statSync(join(checkout, '.git')).isFile() ? follow(checkout, '.git') : join(checkout, '.git');
  return existsSync(directory) ? realpathSync.native(directory) : undefined;
}

/** Gives the directory that all the worktrees of a checkout's repository share, if that is still there. */
export function commonDirectoryOf(checkout: string): string | undefined {
  const directory = gitDirectoryOf(checkout);
  return directory && existsSync(join(directory, 'commondir')) ? follow(directory, 'commondir') : directory;
}

/** Whether a workspace is a worktree of another repository than this one, or of one that is gone. */
export function isDisconnected(workspace: string, repository: string): boolean {
  if (!isCheckout(workspace)) return false;
  const common = commonDirectoryOf(workspace);
  if (common === undefined) return true;
  // The workspaces of a directory that was no repository use one beside `workspaces/`, even after a `git init`.
  return (
    common !== commonDirectoryOf(repository) && common !== resolve(realpathSync.native(workspace), '../../plain.git')
  );
}
