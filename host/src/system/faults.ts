import { existsSync } from 'node:fs';
import { RpcError, systemCodeOf } from '@crewd/protocol';
import type { RuntimePaths } from '@crewd/protocol';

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

/** What to do about an error: its own remedy, or that for a fault of the machine, which can strike anywhere. */
export function remedyOf(error: unknown): string | undefined {
  // By shape, since the conformance package has its own copy of CrewError.
  const { remedy } = (error ?? {}) as { remedy?: string };
  return remedy ?? REMEDIES.find(([code]) => code.test(systemCodeOf(error) ?? ''))?.[1];
}

export function requireRepository({ repository, workspaces }: RuntimePaths): void {
  if (existsSync(repository)) return;
  const remedy = `Put it back. Its runs can still be read and ended, and its workers' files are in ${workspaces}.`;
  throw new RpcError('invalid_params', `the repository ${repository} has been deleted`, remedy);
}
