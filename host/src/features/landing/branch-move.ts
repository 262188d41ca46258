// Moves a branch, with the files of the checkout that has it.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isCheckout, RpcError } from '@crewd/protocol';
import { Git } from '../../core/workspaces/git.js';
import { fastForward } from './applying.js';
import { moveRef } from './head-move.js';
import type { HeadMove } from './head-move.js';

/** Refuses a branch that is being rebased. It is checked out nowhere meanwhile, but the rebase would undo a move. */
async function requireNoRebaseOf(main: Git, ref: string): Promise<void> {
  const linked = await main.pathOf('worktrees');
  const directories = [
    dirname(linked),
    ...(existsSync(linked) ? readdirSync(linked) : []).map((name) => join(linked, name)),
  ];
  const files = directories.flatMap((each) =>
    ['rebase-merge', 'rebase-apply'].map((name) => join(each, name, 'head-name')),
  );
  if (!files.some((file) => existsSync(file) && readFileSync(file, 'utf8').trim() === ref)) return;
  throw new RpcError('git_operation_in_progress', `a rebase of ${ref} is in progress`, 'Finish or abort that first.');
}

export async function findCheckoutOf(main: Git, ref: string): Promise<Git | undefined> {
  if (`refs/heads/${await main.branch()}` === ref) return main;
  await requireNoRebaseOf(main, ref);
  const listed = (await main.text('worktree', 'list', '--porcelain', '-z'))
    .split('\0\0')
    .map((entry) => entry.split('\0'));
  const entry = listed.find(
    (lines) => lines.includes(`branch ${ref}`) && !lines.some((line) => line.startsWith('prunable')),
  );
  const directory = entry?.[0]!.slice('worktree '.length);
  if (directory === undefined) return undefined;
  if (isCheckout(directory)) return new Git(directory);
  const cause = `${ref} is checked out in ${directory}, whose files cannot be found`;
  throw new RpcError('file_unusable', cause, 'Check out another branch there, or see `git worktree list`.');
}

/** Moves a branch on to a descendant. Resolves with the paths in the way; if there are any, nothing has moved. */
export async function moveBranch(main: Git, scratch: string, move: HeadMove): Promise<string[]> {
  const { from } = move;
  const checkout = from === null ? undefined : await findCheckoutOf(main, move.ref);
  if (checkout) return fastForward(checkout, scratch, { ...move, from: from! });
  await moveRef(main, move);
  return [];
}
