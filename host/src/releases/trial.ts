import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { configLayerPaths, CrewError } from '@crewd/protocol';
import { findHolder } from '../daemon/lock.js';
import { Database } from '../journal/database.js';
import { listRepositories } from '../projects/repositories.js';
import { runCommand } from '../system/commands.js';
import { scriptOf } from './history.js';
import type { Release } from './history.js';
import { scratchIn } from './staging.js';

/** Reading a journal of millions of events, and migrating it, takes minutes. */
const TIMEOUT_MS = 600_000;

/** Has a release show, on a state root of its own and on copies, that it could take over. It is given nothing real. */
export async function requireFit(stateRoot: string, release: Release): Promise<void> {
  const scratch = scratchIn(stateRoot);
  const env = { ...process.env, CREW_STATE_DIR: scratch };
  const mustRun = async (complaint: string, ...args: string[]): Promise<void> => {
    const command = [process.execPath, scriptOf(release), ...args];
    const { failure, output } = await runCommand(command, {
      cwd: scratch,
      env,
      timeoutMs: TIMEOUT_MS,
      leavesNothing: true,
    });
    const said = output.trim().replace(/^crewd: /, '') || failure;
    if (failure !== null) throw new CrewError(`crewd ${release.version} ${complaint}: ${said}`, 'Nothing was changed.');
  };
  try {
    const [own] = configLayerPaths(process.env, scratch);
    await mustRun('does not start', 'serve', `--repo=${scratch}`, '--idle-seconds=0', `--config=${own}`);
    for (const paths of listRepositories(stateRoot).known) {
      const copy = join(scratch, `${paths.projectId}.db`);
      Database.copy(paths.database, copy);
      await mustRun(`cannot read the records of ${paths.repository}`, 'audit', 'check', `--journal=${copy}`);
      rmSync(copy);
      if (existsSync(paths.repository) && (await findHolder(paths)))
        await mustRun(`cannot read the config of ${paths.repository}`, 'config', 'print', `--repo=${paths.repository}`);
    }
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
