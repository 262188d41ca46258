// A restart passes the repository's lock straight to the next daemon, so that no client can start another in between.
// Releases hand over to each other in both directions, so this never changes.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import type { RuntimePaths } from '@crewd/protocol';

const VARIABLE = 'CREW_INHERITED_LOCK_FD';
const INHERITED_FD = 3;

export function takeInheritedLock(): number | undefined {
  const fd = process.env[VARIABLE];
  delete process.env[VARIABLE];
  return fd === undefined ? undefined : Number(fd);
}

/** If it cannot start, it says why in the log. */
export async function startSuccessor(
  paths: RuntimePaths,
  [program, ...args]: readonly string[],
  lock: number,
): Promise<void> {
  const log = openSync(paths.log, 'a', 0o600);
  const env = { ...process.env, [VARIABLE]: String(INHERITED_FD) };
  const child = spawn(program!, args, { cwd: '/', env, detached: true, stdio: ['ignore', 'ignore', log, lock] });
  child.unref();
  await once(child, 'spawn').finally(() => closeSync(log));
}
