import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { configLayerPaths, CrewError, systemCodeOf } from '@crewd/protocol';
import { findHolder } from '../daemon/lock.js';
import { Database } from '../journal/database.js';
import { listRepositories } from '../projects/repositories.js';
import { runCommand } from '../system/commands.js';
import { scriptOf } from './history.js';
import type { Release } from './history.js';
import { scratchIn } from './staging.js';

/** Reading a journal of millions of events, and migrating it, takes minutes. */
const TIMEOUT_MS = 600_000;

/** Null if the command succeeds, and else what it said. */
async function complaintOf(release: Release, scratch: string, ...args: string[]): Promise<string | null> {
  const options = {
    cwd: scratch,
    env: { ...process.env, CREW_STATE_DIR: scratch },
    timeoutMs: TIMEOUT_MS,
    leavesNothing: true,
  };
  const { failure, output } = await runCommand([process.execPath, scriptOf(release), ...args], options);
  return failure && (output.trim().replace(/^crewd: /, '') || failure);
}

/** False if the journal is too damaged to be copied. */
function copyUnlessDamaged(journal: string, copy: string): boolean {
  try {
    Database.copy(journal, copy);
    return true;
  } catch (error) {
    if (/^SQLITE_(CORRUPT|NOTADB)/.test(systemCodeOf((error as Error).cause) ?? '')) return false;
    throw error;
  }
}

/**
 * Has a release show, on a state root of its own and on copies, that it could take over. It is given nothing real.
 * Resolves with the repositories whose records are of no use to the release in use either.
 */
export async function requireFit(stateRoot: string, release: Release, inUse: Release): Promise<string[]> {
  const scratch = scratchIn(stateRoot);
  const refuse = (what: string, complaint: string | null): void => {
    if (complaint !== null)
      throw new CrewError(`crewd ${release.version} ${what}: ${complaint}`, 'Nothing was changed.');
  };
  const unreadable: string[] = [];
  try {
    const [own] = configLayerPaths(process.env, scratch);
    refuse(
      'does not start',
      await complaintOf(release, scratch, 'serve', `--repo=${scratch}`, '--idle-seconds=0', `--config=${own}`),
    );
    for (const paths of listRepositories(stateRoot).known) {
      const { repository } = paths;
      const [copy, isServed] = [join(scratch, `${paths.projectId}.db`), (await findHolder(paths)) !== undefined];
      const check = (by: Release): Promise<string | null> =>
        complaintOf(by, scratch, 'audit', 'check', `--journal=${copy}`);
      const isCopied = copyUnlessDamaged(paths.database, copy);
      const complaint = isCopied ? await check(release) : 'the journal is damaged';
      // One that says nothing of a journal has failed for its own sake, and is no witness.
      const isPastHelp =
        complaint !== null &&
        !isServed &&
        (!isCopied || /^cannot (use|open) the journal/.test((await check(inUse)) ?? ''));
      if (isPastHelp) unreadable.push(repository);
      else refuse(`cannot read the records of ${repository}`, complaint);
      rmSync(copy, { force: true });
      if (isServed && existsSync(repository))
        refuse(
          `cannot read the config of ${repository}`,
          await complaintOf(release, scratch, 'config', 'print', `--repo=${repository}`),
        );
    }
    return unreadable;
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
