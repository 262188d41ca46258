import { constants } from 'node:fs';
import { copyFile, lstat, mkdir, readdir, readlink, rm, symlink } from 'node:fs/promises';
import { RpcError } from '@crewd/protocol';
import type { Config } from '@crewd/protocol';
import type { Git } from './git.js';

/** Every file under a directory, as latin1 paths, leaving out git's own data and the given directory. */
export async function* walk(root: Git, skipped: string, prefix: string = ''): AsyncGenerator<string> {
  for (const name of await readdir(root.fileAt(prefix), { encoding: 'latin1' })) {
    const path = prefix + name;
    if (name === '.git' || root.fileAt(path).toString() === skipped) continue;
    const stats = await lstat(root.fileAt(path)).catch(() => undefined);
    if (stats?.isDirectory()) yield* walk(root, skipped, `${path}/`);
    else yield path;
  }
}

/** Copies files and symlinks as they are. Everything is counted first, so that too much is refused before any is copied. */
export async function copyFiles(
  from: Git,
  to: Git,
  paths: AsyncIterable<string> | string[],
  { copyMaxBytes, copyMaxFiles }: Config['workspace'],
): Promise<void> {
  const files: { path: string; isLink: boolean }[] = [];
  let bytes = 0;
  for await (const path of paths) {
    const stats = await lstat(from.fileAt(path)).catch(() => undefined);
    if (!stats?.isFile() && !stats?.isSymbolicLink()) continue;
    files.push({ path, isLink: stats.isSymbolicLink() });
    bytes += stats.size;
    if (files.length <= copyMaxFiles && bytes <= copyMaxBytes) continue;
    const [key, limit] = bytes > copyMaxBytes ? ['copyMaxBytes', copyMaxBytes] : ['copyMaxFiles', copyMaxFiles];
    throw new RpcError(
      'limit_reached',
      `there is more to copy than workspace.${key} (${limit})`,
      'Raise it, or copy less.',
    );
  }
  for (const { path, isLink } of files) {
    await mkdir(to.fileAt(path.slice(0, path.lastIndexOf('/') + 1)), { recursive: true });
    await rm(to.fileAt(path), { force: true });
    if (isLink) await symlink(await readlink(from.fileAt(path), 'buffer'), to.fileAt(path));
    else await copyFile(from.fileAt(path), to.fileAt(path), constants.COPYFILE_FICLONE);
  }
}
