import { readFileSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { clock, connectIfRunning, CrewError, DisconnectedError, isRestarting, readIdentity } from '@crewd/protocol';
import type { CrewClient, Credentials, RuntimePaths } from '@crewd/protocol';
import { isLocked } from '../daemon/lock.js';
import { describeProcess } from '../system/processes.js';
import { scriptOf } from './history.js';
import type { Release } from './history.js';

/** Past what the old daemon allows its last requests, its successor, and itself if that one fails. */
const TIMEOUT_MS = 180_000;
const POLL_MS = 20;
/** The old daemon exits once it has seen its successor listen, which takes well under this. */
const EXIT_TIMEOUT_MS = 5_000;

export interface Restarted {
  repository: string;
  version: string;
  activeRuns: number;
}

/** The daemon that was asked for did not start. */
export class SuccessorError extends CrewError {}

/** Undefined once nobody holds the lock. A daemon that holds it may still be starting, or handing over. */
async function connectToHolder(paths: RuntimePaths, credentials: Credentials): Promise<CrewClient | undefined> {
  for (const deadline = clock.now() + TIMEOUT_MS; isLocked(paths); await sleep(POLL_MS)) {
    const client = await connectIfRunning(paths, credentials);
    if (client) return client;
    if (clock.now() > deadline)
      throw new CrewError(`the daemon (pid ${readIdentity(paths)?.pid}) does not answer`, `See ${paths.log}.`);
  }
  return undefined;
}

/** Until then it counts as a user of its release, which would not be removed. */
async function awaitExit(pid: number): Promise<void> {
  const deadline = clock.now() + EXIT_TIMEOUT_MS;
  while (describeProcess(pid)?.zombie === false && clock.now() < deadline) await sleep(POLL_MS);
}

/** What a daemon printed as it failed. A daemon's own log lines are JSON. */
function wordsAfter(log: string, offset: number): string {
  const lines = readFileSync(log).subarray(offset).toString().split('\n');
  return lines
    .filter((line) => !line.startsWith('{'))
    .join('\n')
    .trim()
    .replace(/^crewd: /, '');
}

/** Resolves once the new daemon has the workers. Undefined if no daemon runs. */
export async function restartDaemon(
  paths: RuntimePaths,
  credentials: Credentials,
  release: Release,
): Promise<Restarted | undefined> {
  const old = await connectToHolder(paths, credentials);
  if (!old) return undefined;
  const oldPid = readIdentity(paths)?.pid;
  const logged = statSync(paths.log, { throwIfNoEntry: false })?.size ?? 0;
  try {
    await old.call('runtime/restart', { command: [process.execPath, scriptOf(release)] });
    await old.closed;
  } catch (error) {
    old.close();
    if (isRestarting(error) || error instanceof DisconnectedError) return restartDaemon(paths, credentials, release);
    throw error;
  }
  const next = await connectToHolder(paths, credentials);
  if (oldPid !== undefined) await awaitExit(oldPid);
  if (!next || readIdentity(paths)?.installation !== release.root) {
    next?.close();
    const cause = `the new daemon of ${paths.repository} did not start: ${wordsAfter(paths.log, logged) || 'it was stopped, or it hung'}`;
    throw new SuccessorError(
      cause,
      next ? 'The old release has the workers again.' : '`crewd runs` starts a daemon, which adopts the live workers.',
    );
  }
  const { activeRuns } = await next.call('runtime/status', {}).finally(() => next.close());
  return { repository: paths.repository, version: next.session.runtime.version, activeRuns };
}
