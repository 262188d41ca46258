import type { ChildProcess } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { clock } from '../clock.js';
import { CrewError, systemCodeOf } from '../errors.js';
import { readIdentity } from '../paths.js';
import type { Environment, RuntimePaths } from '../paths.js';
import { EXIT_ALREADY_RUNNING } from '../vocabulary.js';
import { CrewClient, DisconnectedError, isRestarting } from './client.js';
import type { Credentials } from './client.js';

/**
 * How long to wait for a daemon. It covers many clients starting at once on a loaded machine, or an old daemon that is
 * still stopping its workers.
 */
const START_TIMEOUT_MS = 60_000;
/** A failed connect costs microseconds, so polling fast keeps the first reply early. */
const POLL_MS = 10;
/** The delay before spawning again after a daemon lost the lock, which gives the winner time to listen. */
const RESPAWN_AFTER_MS = 1_000;
const SPAWNED_IDLE_SECONDS = 900;
const NOBODY_LISTENING = new Set(['ENOENT', 'ECONNREFUSED', 'ECONNRESET', 'EPIPE', 'EAGAIN']);

export interface SpawnOptions {
  /** The command that runs `crewd`. */
  crewd: readonly [string, ...string[]];
  configLayers: string[];
  env: Environment;
}

/** Connects once. Undefined when no daemon serves the repository. */
export async function connectIfRunning(paths: RuntimePaths, credentials: Credentials): Promise<CrewClient | undefined> {
  const identity = readIdentity(paths);
  if (!identity) return undefined;
  try {
    return await CrewClient.connect(identity.socket_path, credentials);
  } catch (error) {
    const isAway = error instanceof DisconnectedError || isRestarting(error);
    if (isAway || NOBODY_LISTENING.has(systemCodeOf(error) ?? '')) return undefined;
    throw error;
  }
}

interface Attempt {
  child: ChildProcess;
  /** The pid in the lock file before this daemon was spawned. */
  formerHolder: number | undefined;
  stderr: string;
  endedAt?: number;
}

export function serveArguments(paths: RuntimePaths, configLayers: string[], idleSeconds: number | undefined): string[] {
  return [
    'serve',
    `--repo=${paths.repository}`,
    `--state-dir=${paths.stateRoot}`,
    ...(idleSeconds === undefined ? [] : [`--idle-seconds=${idleSeconds}`]),
    ...configLayers.map((layer) => `--config=${layer}`),
  ];
}

async function spawnDaemon(paths: RuntimePaths, { crewd, configLayers, env }: SpawnOptions): Promise<Attempt> {
  // Imports lazily, because most commands find a daemon running.
  const { spawn } = await import('node:child_process');
  const [program, ...leading] = crewd;
  const args = serveArguments(paths, configLayers, SPAWNED_IDLE_SECONDS);
  const formerHolder = readIdentity(paths)?.pid;
  const child = spawn(program, [...leading, ...args], {
    cwd: '/',
    env,
    detached: true,
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const attempt: Attempt = { child, formerHolder, stderr: '' };
  child.stderr.setEncoding('utf8').on('data', (text: string) => (attempt.stderr += text));
  child.once('error', (error) => (attempt.stderr += error.message));
  child.once('close', () => (attempt.endedAt = clock.now()));
  return attempt;
}

/**
 * Whether a spawned daemon that has ended failed to start. It did not fail if it lost the lock, was killed, or served
 * until it was stopped or restarted.
 */
function couldNotStart(paths: RuntimePaths, { child, formerHolder }: Attempt): boolean {
  const hasServed = child.exitCode === 0 && readIdentity(paths)?.pid !== formerHolder;
  return !hasServed && child.exitCode !== EXIT_ALREADY_RUNNING && child.signalCode !== 'SIGKILL';
}

function startFailure(paths: RuntimePaths, { child, stderr }: Attempt): CrewError {
  const [cause, ...advice] = stderr
    .trim()
    .replace(/^crewd: /, '')
    .split('\n');
  const silence = `it ended with ${child.signalCode ?? `status ${child.exitCode}`} and no message`;
  return new CrewError(
    `the daemon could not start: ${cause || silence}`,
    advice.join('\n').trim() || `See ${paths.log}.`,
    { code: 'daemon_not_started' },
  );
}

/**
 * Connects, and starts a daemon if none is running. If several clients start one at once, the lock picks the winner.
 */
export async function connectOrSpawn(
  paths: RuntimePaths,
  credentials: Credentials,
  options: SpawnOptions,
): Promise<CrewClient> {
  const deadline = clock.now() + START_TIMEOUT_MS;
  let attempt: Attempt | undefined;
  try {
    while (clock.now() < deadline) {
      const client = await connectIfRunning(paths, credentials);
      if (client) {
        // Kills this client's daemon if another won the lock. A slow loser could otherwise start after the winner has
        // stopped.
        if (attempt && attempt.child.pid !== readIdentity(paths)?.pid) attempt.child.kill('SIGKILL');
        return client;
      }
      if (attempt?.endedAt !== undefined && couldNotStart(paths, attempt)) throw startFailure(paths, attempt);
      if (!attempt || clock.now() > (attempt.endedAt ?? Infinity) + RESPAWN_AFTER_MS) {
        attempt = await spawnDaemon(paths, options);
      }
      await sleep(POLL_MS);
    }
  } finally {
    attempt?.child.stderr?.destroy();
    attempt?.child.unref();
  }
  throw new CrewError(`the daemon did not answer within ${START_TIMEOUT_MS / 1000} s`, `See ${paths.log}.`, {
    code: 'daemon_unresponsive',
  });
}
