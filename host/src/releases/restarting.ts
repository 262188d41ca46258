import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { connectIfRunning, CrewError, DisconnectedError, isRestarting, readIdentity } from '@crewd/protocol';
import type { CrewClient, Credentials, RuntimePaths } from '@crewd/protocol';
import { isLocked } from '../daemon/lock.js';

/** The old daemon may wait half a minute for a request, and the new one has its workers to adopt. */
const TIMEOUT_MS = 120_000;
const POLL_MS = 20;

export interface Restarted {
  repository: string;
  version: string;
  activeRuns: number;
}

/** The old daemon has gone, and none has taken its place. */
export class SuccessorError extends CrewError {}

/** Undefined once nobody holds the lock. A daemon that holds it may still be starting, or handing over. */
async function connectToHolder(paths: RuntimePaths, credentials: Credentials): Promise<CrewClient | undefined> {
  for (const deadline = Date.now() + TIMEOUT_MS; isLocked(paths); await sleep(POLL_MS)) {
    const client = await connectIfRunning(paths, credentials);
    if (client) return client;
    if (Date.now() > deadline)
      throw new CrewError(`the daemon (pid ${readIdentity(paths)?.pid}) does not answer`, `See ${paths.log}.`);
  }
  return undefined;
}

/** What a daemon printed as it failed. Its own log's lines are JSON. */
function lastWordsIn(log: string): string {
  const lines = readFileSync(log, 'utf8').trim().split('\n');
  return lines
    .slice(lines.findLastIndex((line) => line.startsWith('{')) + 1)
    .join('\n')
    .replace(/^crewd: /, '');
}

/** Resolves once the new daemon has the workers. Undefined if no daemon runs. */
export async function restartDaemon(
  paths: RuntimePaths,
  credentials: Credentials,
  command: string[],
): Promise<Restarted | undefined> {
  const old = await connectToHolder(paths, credentials);
  if (!old) return undefined;
  try {
    await old.call('runtime/restart', { command });
    await old.closed;
  } catch (error) {
    old.close();
    if (isRestarting(error) || error instanceof DisconnectedError) return restartDaemon(paths, credentials, command);
    throw error;
  }
  const next = await connectToHolder(paths, credentials);
  if (!next) {
    const cause = `the new daemon of ${paths.repository} did not start: ${lastWordsIn(paths.log) || 'it gave no reason'}`;
    throw new SuccessorError(cause, 'The workers go on. `crewd runs` starts a daemon that adopts them.');
  }
  const { activeRuns } = await next.call('runtime/status', {}).finally(() => next.close());
  return { repository: paths.repository, version: next.session.runtime.version, activeRuns };
}
