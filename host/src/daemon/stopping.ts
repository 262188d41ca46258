import { setTimeout as sleep } from 'node:timers/promises';
import { clock, CrewError, systemCodeOf } from '@crewd/protocol';
import type { RuntimePaths } from '@crewd/protocol';
import { findHolder } from './lock.js';

const TIMEOUT_MS = 10_000;
const POLL_MS = 20;

function terminate(pid: number): void {
  try {
    process.kill(pid, 'SIGTERM');
  } catch (error) {
    if (systemCodeOf(error) !== 'ESRCH') throw error;
  }
}

/** Stops the repository's daemon, and waits until it has. False if there was none. */
export async function stopHolder(paths: RuntimePaths): Promise<boolean> {
  const holder = await findHolder(paths);
  if (!holder) return false;
  const signalled = new Set<number>();
  // The lock goes last, after the journal and the socket, so a new daemon can start as soon as this returns.
  for (const deadline = clock.now() + TIMEOUT_MS; clock.now() < deadline; await sleep(POLL_MS)) {
    const now = await findHolder(paths);
    if (now?.instance_token !== holder.instance_token) return true;
    // If it was restarting, its successor has to be told too.
    if (!signalled.has(now.pid)) terminate(now.pid);
    signalled.add(now.pid);
  }
  throw new CrewError(
    `timed out: the daemon (pid ${holder.pid}) did not stop within ${TIMEOUT_MS / 1000} s`,
    `See ${paths.log}. \`kill -9 ${holder.pid}\` ends it and loses nothing that is journaled.`,
  );
}
