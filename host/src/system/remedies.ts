import { existsSync } from 'node:fs';
import { messageOf, RpcError, systemCodeOf } from '@crewd/protocol';
import type { RuntimePaths } from '@crewd/protocol';
import { shellQuote } from './commands.js';

const DAMAGED_JOURNAL =
  'The journal is damaged. Use `crewd stop`, then `crewd restore BACKUP --force`; or move runtime.db aside to start an empty one.';

const REMEDIES: [code: RegExp, remedy: string][] = [
  [/^(ENOSPC|EDQUOT|EFBIG|SQLITE_FULL|SQLITE_IOERR)/, 'Check that the disk has room, and try again.'],
  [
    /^(EROFS|EACCES|EPERM|SQLITE_READONLY|SQLITE_CANTOPEN)/,
    'Make that writable, or choose another state directory with --state-dir.',
  ],
  [/^(SQLITE_CORRUPT|SQLITE_NOTADB)/, DAMAGED_JOURNAL],
  [/^(EMFILE|ENFILE)/, 'Close some programs, or raise `ulimit -n`.'],
];

/**
 * Returns an error's own remedy, or else the remedy for a system error, such as a full disk, that can occur anywhere.
 */
export function remedyOf(error: unknown): string | undefined {
  // Avoids `instanceof`, because the conformance package has its own copy of CrewError.
  const { remedy } = (error ?? {}) as { remedy?: string };
  return remedy ?? REMEDIES.find(([code]) => code.test(systemCodeOf(error) ?? ''))?.[1];
}

export function requireRepository({ repository, workspaces }: RuntimePaths): void {
  if (existsSync(repository)) return;
  const remedy = `Put it back; if it was moved, \`crewd runs\` in its new place says more. Its runs can still be read and ended, and its workers' files are in ${workspaces}.`;
  throw new RpcError('repository_gone', `the repository ${repository} has been deleted`, remedy);
}

export function disconnectedWorkspace({ repository }: RuntimePaths, workspace: string): RpcError {
  const cause = `the workspace ${workspace} has its files, but ${repository} is no longer the clone that it was made from`;
  const remedy =
    'If you have that clone, put it back and run `git worktree repair` in it. ' +
    `Otherwise \`git --work-tree=${shellQuote(workspace)} status\` lists ` +
    'the files that differ: copy what you want, move the workspace elsewhere, and release its run.';
  return new RpcError('workspace_gone', cause, remedy);
}

/** An error's cause and remedy as one text, for a record that has room for only one. */
export function withRemedy(error: unknown): string {
  return [messageOf(error), remedyOf(error) ?? []].flat().join('. ');
}
