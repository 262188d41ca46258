import { constants } from 'node:fs';
import { open, realpath } from 'node:fs/promises';
import { relative, resolve } from 'node:path';
import { LIMITS, messageOf, RpcError, systemCodeOf } from '@crewd/protocol';
import { isInside } from '../system/private-files.js';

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
    throw new RpcError('invalid_params', `cannot publish ${path}: ${cause}`, `Name a file inside ${workspace}.`);
  }
}
