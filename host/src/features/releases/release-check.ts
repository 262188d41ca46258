import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { configLayerPaths, CrewError, runCommand, systemCodeOf } from '@crewd/protocol';
import { listRepositories } from '../../core/journal/all-repositories.js';
import { Database, NewerFormatError } from '../../core/journal/database.js';
import { findHolder } from '../../system/locks.js';
import { checkJournal } from '../backup/index.js';
import { scriptOf } from './history.js';
import type { Release } from './history.js';
import { scratchIn } from './staging.js';

/** Reading a journal of millions of events, and migrating it, takes minutes. */
const TIMEOUT_MS = 600_000;

/** Runs a command of a release. Gives its error text, or null if it succeeds. */
async function failureOf(release: Release, scratch: string, ...args: string[]): Promise<string | null> {
  const options = {
    cwd: scratch,
    env: { ...process.env, CREW_STATE_DIR: scratch },
    timeoutMs: TIMEOUT_MS,
    killsGroupOnExit: true,
  };
  const { failure, output } = await runCommand([process.execPath, scriptOf(release), ...args], options);
  return failure && (output.trim().replace(/^crewd: /, '') || failure);
}

/** Copies a journal. False if the journal is too damaged to be copied. */
function copyUnlessDamaged(journal: string, copy: string): boolean {
  try {
    Database.copy(journal, copy);
    return true;
  } catch (error) {
    if (/^SQLITE_(CORRUPT|NOTADB)/.test(systemCodeOf((error as Error).cause) ?? '')) return false;
    throw error;
  }
}

/** Whether this release finds a journal unreadable, for any reason but a format that it does not know. */
function isDamaged(journal: string): boolean {
  try {
    checkJournal(journal);
    return false;
  } catch (error) {
    return !(error instanceof NewerFormatError);
  }
}

/**
 * Checks that a release could take over, by running it on a scratch state root and on copies of the journals. Resolves
 * with the repositories that were skipped because their journals are damaged.
 */
export async function requireUsableRelease(stateRoot: string, release: Release): Promise<string[]> {
  const scratch = scratchIn(stateRoot);
  const refuse = (what: string, problem: string | null): void => {
    if (problem !== null) throw new CrewError(`crewd ${release.version} ${what}: ${problem}`, 'Nothing was changed.');
  };
  const unreadable: string[] = [];
  try {
    const [own] = configLayerPaths(process.env, scratch);
    refuse(
      'does not start',
      await failureOf(release, scratch, 'serve', `--repo=${scratch}`, '--idle-seconds=0', `--config=${own}`),
    );
    for (const paths of listRepositories(stateRoot).known) {
      const { repository } = paths;
      const [copy, isServed] = [join(scratch, `${paths.projectId}.db`), (await findHolder(paths)) !== undefined];
      const isCopied = copyUnlessDamaged(paths.database, copy);
      const problem = isCopied
        ? await failureOf(release, scratch, 'audit', 'check', `--journal=${copy}`)
        : 'the journal is damaged';
      const isUnrecoverable = problem !== null && !isServed && (!isCopied || isDamaged(copy));
      if (isUnrecoverable) unreadable.push(repository);
      else refuse(`cannot read the records of ${repository}`, problem);
      rmSync(copy, { force: true });
      if (isServed && existsSync(repository))
        refuse(
          `cannot read the config of ${repository}`,
          await failureOf(release, scratch, 'config', 'print', `--repo=${repository}`),
        );
    }
    return unreadable;
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
