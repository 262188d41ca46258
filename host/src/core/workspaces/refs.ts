// Changes refs, and removes the lock files that a killed git leaves behind.
import { lstatSync, rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { gitFailure, GitKilledError } from './git.js';
import type { Git } from './git.js';

/** A live git holds a ref's lock for milliseconds, and git itself waits a second at most for one. */
const STALE_LOCK_MS = 1_500;
/** How far a file's time may lag behind the clock. Some file systems keep whole seconds. */
const FILE_TIME_SLACK_MS = 2_000;

/**
 * Removes the locks that a killed change of these refs may have left. A lock counts as left if it was made after
 * `sinceMs`, and then stays as it is.
 */
export async function removeLeftLocks(git: Git, refs: string[], sinceMs: number): Promise<void> {
  const stampOf = (file: string): number | undefined => lstatSync(file, { throwIfNoEntry: false })?.ctimeMs;
  const found: [file: string, stamp: number][] = [];
  for (const name of [...refs, 'HEAD', 'packed-refs', 'reftable/tables.list']) {
    const file = `${await git.pathOf(name)}.lock`;
    const stamp = stampOf(file);
    if (stamp !== undefined && stamp >= sinceMs - FILE_TIME_SLACK_MS) found.push([file, stamp]);
  }
  if (found.length > 0) await sleep(STALE_LOCK_MS);
  for (const [file, stamp] of found) if (stampOf(file) === stamp) rmSync(file, { force: true });
}

/** Sets Crew's own refs in one transaction. Null deletes one. `options` are those of `git update-ref`. */
export async function setRefs(git: Git, refs: Record<string, string | null>, options: string[] = []): Promise<void> {
  const commands = Object.entries(refs).map(([ref, commit]) =>
    commit ? `update ${ref} ${commit}\n` : `delete ${ref}\n`,
  );
  const [args, input, startedAt] = [['update-ref', ...options, '--stdin'], Buffer.from(commands.join('')), Date.now()];
  try {
    const result = await git.attempt(args, input);
    if (result.status === 0) return;
    // Nobody else locks these refs, so the lock is that of a git which died with an earlier daemon.
    if (!/refs\/crew\/.*\.lock': File exists/.test(result.stderr)) throw gitFailure(args, result);
    for (const ref of Object.keys(refs)) rmSync(`${await git.pathOf(ref)}.lock`, { force: true });
  } catch (error) {
    if (!(error instanceof GitKilledError)) throw error;
    await removeLeftLocks(git, Object.keys(refs), startedAt);
  }
  await git.bytes(args, input);
}

/** Deletes every one of Crew's refs under a prefix. */
export async function deleteRefsUnder(git: Git, prefix: string): Promise<void> {
  // Removes loose refs as files, with any locks among them. git would lock packed-refs, and a crash would leave that.
  rmSync(await git.pathOf(prefix), { recursive: true, force: true });
  const refs = (await git.text('for-each-ref', '--format=%(refname)', prefix)).split('\n').filter(Boolean);
  if (refs.length > 0) await setRefs(git, Object.fromEntries(refs.map((ref) => [ref, null])));
}
