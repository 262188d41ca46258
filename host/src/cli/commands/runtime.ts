import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { clock, connectIfRunning, CrewError, TAKES_CALLER_ENV } from '@crewd/protocol';
import type { MethodName } from '@crewd/protocol';
import { callerEnv, credentialsFor, withDaemon } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { print, printJson, tell, write } from '../../core/commands/output.js';
import { INSTALLATION } from '../../system/installation.js';
import { stopHolder } from '../../system/locks.js';

export function version(): void {
  print(`crewd ${INSTALLATION.version}`);
}

export function extensionPath(): void {
  print(join(INSTALLATION.root, 'extension'));
}

export function readSchema(): string {
  return readFileSync(createRequire(import.meta.url).resolve('@crewd/protocol/crew.schema.json'), 'utf8');
}

export function schema(): void {
  write(readSchema());
}

const RETRY_MS = 20;

export async function status(invocation: Invocation): Promise<void> {
  const { paths } = invocation;
  const deadline = clock.now() + (invocation.seconds('--wait-seconds') ?? 0) * 1000;
  let client = await connectIfRunning(paths, credentialsFor('display'));
  while (!client && clock.now() < deadline) {
    await sleep(RETRY_MS);
    client = await connectIfRunning(paths, credentialsFor('display'));
  }
  if (!client) {
    const remedy = `\`crewd run\` or \`crewd serve\` starts one. The state root in use is ${paths.stateRoot}.`;
    throw new CrewError('no runtime running for this repository', remedy, { code: 'no_daemon' });
  }
  try {
    printJson(await client.call('runtime/status', {}));
  } finally {
    client.close();
  }
}

export async function stop({ paths }: Invocation): Promise<number> {
  if (await stopHolder(paths)) {
    print('runtime stopped');
    return 0;
  }
  print('no runtime running for this repository');
  if (existsSync(paths.workers) && readdirSync(paths.workers).length > 0) {
    tell('Workers may have outlived their daemon. `crewd runs` adopts them, and `crewd stop` then stops them.');
  }
  return 1;
}

export function rpc(invocation: Invocation): Promise<void> {
  const [method, json = '{}'] = invocation.args as [MethodName, string?];
  let params: unknown;
  try {
    params = JSON.parse(json);
  } catch {
    // The check below reports invalid JSON too.
  }
  if (typeof params !== 'object' || params === null || Array.isArray(params)) {
    throw invocation.misuse('the params are not a JSON object');
  }
  const defaults = TAKES_CALLER_ENV.includes(method) ? { callerEnv: callerEnv() } : {};
  return withDaemon(invocation, async (client) => printJson(await client.call(method, { ...defaults, ...params })));
}
