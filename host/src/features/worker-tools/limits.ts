import { constants } from 'node:fs';
import { open, realpath } from 'node:fs/promises';
import { relative, resolve } from 'node:path';
import { LIMITS, messageOf, RpcError, systemCodeOf } from '@crewd/protocol';
import { isInside } from '../../system/private-files.js';

const WINDOW_MS = 60_000;

/** Bounds how often each worker may write, so that one in a loop cannot flood its leader, its peers or the journal. */
export class WriteAllowance {
  /** The writes of the last minute, oldest first. */
  private recent: { workerId: string; at: number }[] = [];

  spend(workerId: string, now: number): void {
    this.recent = this.recent.filter(({ at }) => now - at < WINDOW_MS);
    const own = this.recent.filter((write) => write.workerId === workerId);
    if (own.length < LIMITS.workerWritesAMinute) {
      this.recent.push({ workerId, at: now });
      return;
    }
    const retryAfterMs = Math.ceil(own[0]!.at + WINDOW_MS - now);
    const cause = `rate_limited: a worker may make ${LIMITS.workerWritesAMinute} writing calls a minute`;
    throw new RpcError('rate_limited', cause, `Wait ${Math.ceil(retryAfterMs / 1000)} s.`, { retryAfterMs });
  }
}

/** Reads a regular file inside a workspace. A symlink counts as the place that it leads to. */
export async function readWorkspaceFile(workspace: string, path: string): Promise<{ name: string; content: Buffer }> {
  try {
    const [root, real] = await Promise.all([realpath(workspace), realpath(resolve(workspace, path))]);
    if (!isInside(root, real)) throw new Error('it lies outside your workspace');
    // Non-blocking, or a FIFO there would never open.
    const file = await open(real, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
    try {
      const stats = await file.stat();
      if (!stats.isFile()) throw new Error('it is not a regular file');
      if (stats.size > LIMITS.artifactBytes) throw new Error(`it is over the limit of ${LIMITS.artifactBytes} bytes`);
      return { name: relative(root, real), content: await file.readFile() };
    } finally {
      await file.close();
    }
  } catch (error) {
    const cause = systemCodeOf(error) === 'ENOENT' ? 'there is no such file' : messageOf(error);
    throw new RpcError('file_unusable', `cannot publish ${path}: ${cause}`, `Name a file inside ${workspace}.`);
  }
}
