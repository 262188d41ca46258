import { closeSync, constants, openSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { clock } from '@crewd/protocol';
import { tryLock } from './libc.js';

const POLL_MS = 20;

/** Does `work` while this process alone holds a file's lock, which the kernel lets go of however the process ends. */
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
