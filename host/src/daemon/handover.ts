// A restart passes the repository's lock straight to the next daemon, so that no client can start another in between.
// Releases hand over to each other in both directions, so the variable and the descriptor never change.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, openSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { clock } from '@crewd/protocol';
import type { RuntimeIdentity, RuntimePaths } from '@crewd/protocol';

/** Holds the instance token of the daemon that hands over. */
const VARIABLE = 'CREW_SUCCEEDS';
const LOCK_FD = 3;
/** Time to migrate a large journal, and to adopt every worker. */
const START_TIMEOUT_MS = 60_000;
const POLL_MS = 10;

export function isSuccessor(): boolean {
  return process.env[VARIABLE] !== undefined;
}

export function takeInheritedLock(): { token: string; lock: number } | undefined {
  const token = process.env[VARIABLE];
  delete process.env[VARIABLE];
  return token === undefined ? undefined : { token, lock: LOCK_FD };
}

type Environments = [job: `${string}:${string}`, env: Record<string, string>][];

/** Reads the callers' environments, which come on standard input so that they touch no disk. The first release sends none. */
export async function takeInheritedEnvironments(): Promise<Environments> {
  return JSON.parse((await text(process.stdin)) || '[]') as Environments;
}

/**
 * Starts the next daemon and passes it the lock and the callers' environments. Returns false if that daemon fails or
 * hangs before it listens; it is then no longer running, and its stderr is in the log.
 */
export async function handOver(
  paths: RuntimePaths,
  identity: RuntimeIdentity,
  { lock, environments }: { lock: number; environments: Environments },
  [program, ...args]: string[],
): Promise<boolean> {
  const log = openSync(paths.log, 'a', 0o600);
  const env = { ...process.env, [VARIABLE]: identity.instance_token };
  const child = spawn(program!, args, { cwd: '/', env, detached: true, stdio: ['pipe', 'ignore', log, lock] });
  child.stdin!.on('error', () => undefined).end(JSON.stringify(environments));
  closeSync(log);
  const outcome: { isClean?: boolean } = {};
  const ended = once(child, 'exit').then(
    ([status]) => (outcome.isClean = status === 0),
    () => (outcome.isClean = false),
  );
  for (const deadline = clock.now() + START_TIMEOUT_MS; clock.now() < deadline; await sleep(POLL_MS)) {
    // A clean exit counts as success, because it means that the successor was told to stop.
    if (outcome.isClean !== undefined) return outcome.isClean;
    if (existsSync(identity.socket_path)) {
      child.unref();
      return true;
    }
  }
  child.kill('SIGKILL');
  await ended;
  return false;
}
