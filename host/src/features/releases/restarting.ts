import { readFileSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { clock, connectIfRunning, CrewError, DisconnectedError, isRestarting, readIdentity } from '@crewd/protocol';
import type { Credentials, CrewClient, RuntimePaths } from '@crewd/protocol';
import { isLocked } from '../../system/locks.js';
import { describeProcess } from '../../system/processes.js';
import { scriptOf } from './history.js';
import type { Release } from './history.js';

/**
 * The deadline for a restart. It exceeds the old daemon's own limits for its last requests, its successor's start, and
 * its own return if that fails.
 */
const TIMEOUT_MS = 180_000;
const POLL_MS = 20;
/** How long to wait for the old daemon to exit. It does so soon after its successor listens. */
const EXIT_TIMEOUT_MS = 5_000;

export interface Restarted {
  repository: string;
  version: string;
  activeRuns: number;
}

/** The daemon that was asked for did not start. */
export class SuccessorError extends CrewError {}

/**
 * Connects to the daemon that holds the lock, waiting while it starts or hands over. Undefined once nobody holds the
 * lock.
 */
async function connectToHolder(paths: RuntimePaths, credentials: Credentials): Promise<CrewClient | undefined> {
  for (const deadline = clock.now() + TIMEOUT_MS; isLocked(paths); await sleep(POLL_MS)) {
    const client = await connectIfRunning(paths, credentials);
    if (client) return client;
    if (clock.now() > deadline)
      throw new CrewError(`the daemon (pid ${readIdentity(paths)?.pid}) does not answer`, `See ${paths.log}.`, {
        code: 'daemon_unresponsive',
      });
  }
  return undefined;
}

/** Waits for the old daemon to exit. Until then it counts as a user of its release, which could not be removed. */
async function awaitExit(pid: number): Promise<void> {
  const deadline = clock.now() + EXIT_TIMEOUT_MS;
  while (describeProcess(pid)?.zombie === false && clock.now() < deadline) await sleep(POLL_MS);
}

/** What a daemon printed as it failed. A daemon's own log lines are JSON. */
function outputAfter(log: string, offset: number): string {
  const lines = readFileSync(log).subarray(offset).toString().split('\n');
  return lines
    .filter((line) => !line.startsWith('{'))
    .join('\n')
    .trim()
    .replace(/^crewd: /, '');
}

/** Restarts a daemon on a release, and resolves once the new daemon has the workers. Undefined if no daemon runs. */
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
    const cause = `the new daemon of ${paths.repository} did not start: ${outputAfter(paths.log, logged) || 'it was stopped, or it hung'}`;
    throw new SuccessorError(
      cause,
      next ? 'The old release has the workers again.' : '`crewd runs` starts a daemon, which adopts the live workers.',
    );
  }
  const { activeRuns } = await next.call('runtime/status', {}).finally(() => next.close());
  return { repository: paths.repository, version: next.session.runtime.version, activeRuns };
}
