import { closeSync, constants, ftruncateSync, openSync, writeSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { clock, CrewError, readIdentity, systemCodeOf } from '@crewd/protocol';
import type { RuntimeIdentity, RuntimePaths } from '@crewd/protocol';
import { tryLock } from './libc.js';
import { describeProcess } from './processes.js';

const POLL_MS = 10;

/** Runs `work` under an exclusive lock on a file. The kernel releases the lock however the process ends. */
export async function withFileLock<Value>(
  file: string,
  { waitMs, busy }: { waitMs: number; busy: Error },
  work: () => Value | Promise<Value>,
): Promise<Value> {
  const fd = openSync(file, constants.O_RDWR | constants.O_CREAT, 0o600);
  try {
    for (const deadline = clock.now() + waitMs; !tryLock(fd, 'exclusive'); await sleep(POLL_MS)) {
      if (clock.now() >= deadline) throw busy;
    }
    return await work();
  } finally {
    closeSync(fd);
  }
}

/**
 * How long to retry while the lock is held but names no live holder. A winner writes its identity straight after
 * locking, and a probe holds the lock for only an instant.
 */
const HOLDER_WAIT_MS = 2_000;

/**
 * Returns the identity in the lock file if its process is alive. Trust it only while the lock is held, and once the
 * holder has written it.
 */
function liveIdentity(paths: RuntimePaths): RuntimeIdentity | undefined {
  const identity = readIdentity(paths);
  return identity && describeProcess(identity.pid)?.zombie === false ? identity : undefined;
}

export type Claim = { won: true; fd: number } | { won: false; holder: RuntimeIdentity | undefined };

/** Tries to become the repository's one daemon. The file is never deleted: the kernel's lock is what counts. */
export async function claimLock(paths: RuntimePaths, identity: RuntimeIdentity, inherited?: number): Promise<Claim> {
  const fd = inherited ?? openSync(paths.lock, constants.O_RDWR | constants.O_CREAT, 0o600);
  const deadline = clock.now() + HOLDER_WAIT_MS;
  while (!tryLock(fd, 'exclusive')) {
    const holder = liveIdentity(paths);
    if (holder || clock.now() > deadline) {
      closeSync(fd);
      return { won: false, holder };
    }
    await sleep(POLL_MS);
  }
  ftruncateSync(fd);
  writeSync(fd, `${JSON.stringify(identity)}\n`, 0);
  return { won: true, fd };
}

/**
 * Holds the lock until this process exits, so that no daemon starts. It leaves the file empty, so that `crewd stop`
 * signals no process.
 */
export function holdLockWithoutServing(paths: RuntimePaths): boolean {
  const fd = openSync(paths.lock, constants.O_RDWR | constants.O_CREAT, 0o600);
  const isHeld = tryLock(fd, 'exclusive');
  if (isHeld) ftruncateSync(fd);
  return isHeld;
}

export function isLocked(paths: RuntimePaths): boolean {
  let fd: number;
  try {
    fd = openSync(paths.lock, 'r');
  } catch (error) {
    if (systemCodeOf(error) === 'ENOENT') return false;
    throw error;
  }
  try {
    return !tryLock(fd, 'shared');
  } finally {
    closeSync(fd);
  }
}

/** The daemon that holds the lock now, if any. A pid left in the file by a dead one is never returned. */
export async function findHolder(paths: RuntimePaths): Promise<RuntimeIdentity | undefined> {
  for (const deadline = clock.now() + HOLDER_WAIT_MS; isLocked(paths) && clock.now() < deadline; await sleep(POLL_MS)) {
    const holder = liveIdentity(paths);
    if (holder) return holder;
  }
  return undefined;
}

const STOP_TIMEOUT_MS = 10_000;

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
  // Waits for the lock, which the daemon releases after the journal and the socket. A new daemon can therefore start as
  // soon as this returns.
  for (const deadline = clock.now() + STOP_TIMEOUT_MS; clock.now() < deadline; await sleep(POLL_MS)) {
    const now = await findHolder(paths);
    if (now?.instance_token !== holder.instance_token) return true;
    // Signals each new holder once, because a restarting daemon passes the lock to its successor.
    if (!signalled.has(now.pid)) terminate(now.pid);
    signalled.add(now.pid);
  }
  throw new CrewError(
    `timed out: the daemon (pid ${holder.pid}) did not stop within ${STOP_TIMEOUT_MS / 1000} s`,
    `See ${paths.log}. \`kill -9 ${holder.pid}\` ends it and loses nothing that is journaled.`,
  );
}
