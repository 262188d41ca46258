import { createHash } from 'node:crypto';
import { once } from 'node:events';
import {
  chmodSync,
  closeSync,
  existsSync,
  fsyncSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import type { BigIntStats } from 'node:fs';
import type { Server } from 'node:net';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { CrewError, LIMITS, messageOf, systemCodeOf } from '@crewd/protocol';
import { describeProcess } from './processes.js';

/** Makes a directory that only this user can enter. One that somebody else owns is refused. */
export function ensurePrivateDirectory(path: string, inspect: typeof lstatSync = statSync): void {
  try {
    mkdirSync(path, { recursive: true, mode: 0o700 });
    const stats = inspect(path);
    if (!stats.isDirectory() || stats.uid !== process.getuid!()) throw new Error('it is not a directory of this user');
    if ((stats.mode & 0o777) !== 0o700) chmodSync(path, 0o700);
  } catch (error) {
    throw new CrewError(
      `cannot use ${path}: ${messageOf(error)}`,
      'Make it a writable directory of your own, or choose another state directory with --state-dir.',
      { code: 'file_unusable' },
    );
  }
}

/** Describes a file or a symlink itself. Undefined if there is none, also because a parent is no directory. */
export function statsOf(path: string | Buffer): BigIntStats | undefined {
  try {
    return lstatSync(path, { bigint: true, throwIfNoEntry: false });
  } catch (error) {
    if (systemCodeOf(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}

export function isInside(directory: string, path: string): boolean {
  return relative(directory, path).split(sep)[0] !== '..';
}

/** Writes files 0600 under a directory, each atomically. */
export function writePrivateFiles(directory: string, files: Record<string, string>): void {
  for (const [name, content] of Object.entries(files)) {
    const path = resolve(directory, name);
    if (!isInside(directory, path)) throw new Error(`the file ${name} lies outside ${directory}`);
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(`${path}.${process.pid}.new`, content, { mode: 0o600 });
    renameSync(`${path}.${process.pid}.new`, path);
  }
}

/** Flushes a file's content, or a directory's entries, to disk. */
export function flushToDisk(path: string): void {
  const fd = openSync(path, 'r');
  try {
    fsyncSync(fd);
  } finally {
    closeSync(fd);
  }
}

/** Writes one file 0600, so that a crash or a power cut leaves either the old content or the new. */
export function writeDurably(path: string, content: string | Buffer): void {
  const unfinished = `${path}.${process.pid}.new`;
  try {
    writeFileSync(unfinished, content, { mode: 0o600 });
    flushToDisk(unfinished);
    renameSync(unfinished, path);
    flushToDisk(dirname(path));
  } catch (error) {
    rmSync(unfinished, { force: true });
    throw new CrewError(`cannot write ${path}: ${messageOf(error)}`, 'Check that its disk is writable and has room.');
  }
}

/**
 * Removes the temporary files of writers that died before renaming them. No writer of files with this prefix may be
 * running.
 */
export function removeUnfinishedFiles(directory: string, prefix: string = ''): void {
  for (const name of existsSync(directory) ? readdirSync(directory) : []) {
    if (name.startsWith(prefix) && name.endsWith('.new')) rmSync(join(directory, name), { force: true });
  }
}

/** A socket's path in `directory`, or in a short directory of this user's when that would be too long. */
export function socketPathIn(directory: string, name: string): string {
  const natural = join(directory, name);
  return Buffer.byteLength(natural) <= LIMITS.socketPathBytes ? natural : shortSocketPath(directory, name);
}

/** A path for a socket of `directory` that is short, and has only plain characters. */
export function shortSocketPath(directory: string, name: string): string {
  // Uses /tmp, because TMPDIR may itself be long, and a logout removes XDG_RUNTIME_DIR while workers are live.
  const short = `/tmp/crew-${process.getuid!()}`;
  // Anyone can write to /tmp, so a symlink there is not followed.
  ensurePrivateDirectory(short, lstatSync);
  return join(short, `${createHash('sha256').update(directory).digest('hex').slice(0, 24)}-${name}`);
}

/** Listens on a socket that only this user can open, in place of any stale one. */
export async function listenPrivately(server: Server, path: string): Promise<void> {
  rmSync(path, { force: true });
  await once(server.listen({ path, backlog: 1024 }), 'listening');
  chmodSync(path, 0o600);
}

/** Creates a 0700 directory named after this process, and removes those that dead processes left under `name`. */
export function scratchDirectoryIn(parent: string, name: string): string {
  for (const entry of readdirSync(parent).filter((each) => each.startsWith(name))) {
    const [, pid] = /^-(\d+)-\w{6}$/.exec(entry.slice(name.length)) ?? [];
    if (pid && !describeProcess(Number(pid))) rmSync(join(parent, entry), { recursive: true, force: true });
  }
  return mkdtempSync(join(parent, `${name}-${process.pid}-`));
}
