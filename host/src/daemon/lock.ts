import { closeSync, constants, ftruncateSync, openSync, writeSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { clock, readIdentity, systemCodeOf } from '@crewd/protocol';
import type { RuntimeIdentity, RuntimePaths } from '@crewd/protocol';
import { tryLock } from '../system/libc.js';
import { describeProcess } from '../system/processes.js';

/** A winner writes its identity straight after it takes the lock, and a probe holds the lock for an instant. */
const SETTLE_MS = 2_000;
const POLL_MS = 10;

/** The file's identity can be trusted only while the lock is held, and once its holder has written it. */
function liveIdentity(paths: RuntimePaths): RuntimeIdentity | undefined {
  const identity = readIdentity(paths);
  return identity && describeProcess(identity.pid)?.zombie === false ? identity : undefined;
}

export type Claim = { won: true; fd: number } | { won: false; holder: RuntimeIdentity | undefined };

/** Tries to become the repository's one daemon. The file is never deleted: the kernel's lock is what counts. */
export async function claimLock(paths: RuntimePaths, identity: RuntimeIdentity, inherited?: number): Promise<Claim> {
  const fd = inherited ?? openSync(paths.lock, constants.O_RDWR | constants.O_CREAT, 0o600);
  const deadline = clock.now() + SETTLE_MS;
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

/** Keeps daemons away until this process exits. It names no holder, so that `crewd stop` signals nobody. */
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
  for (const deadline = clock.now() + SETTLE_MS; isLocked(paths) && clock.now() < deadline; await sleep(POLL_MS)) {
    const holder = liveIdentity(paths);
    if (holder) return holder;
  }
  return undefined;
}
