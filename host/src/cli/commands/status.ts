import { setTimeout as sleep } from 'node:timers/promises';
import { clock, connectIfRunning, CrewError } from '@crewd/protocol';
import { credentialsFor } from '../daemon-client.js';
import type { Invocation } from '../invocation.js';
import { printJson } from '../output.js';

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
    throw new CrewError('no runtime running for this repository', remedy);
  }
  try {
    printJson(await client.call('runtime/status', {}));
  } finally {
    client.close();
  }
}
