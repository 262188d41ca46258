import { CrewError } from '@crewd/protocol';
import { withRun } from '../daemon-client.js';
import type { Invocation } from '../invocation.js';
import { shortId, tell } from '../output.js';
import { view } from '../viewer.js';

function findSocket(invocation: Invocation): Promise<string> {
  return withRun(invocation, async (client, runId) => {
    const { attachSocket, state } = await client.call('run/get', { runId });
    if (attachSocket !== null) return attachSocket;
    const cause = `run ${shortId(runId)} has no live worker (state: ${state})`;
    throw new CrewError(cause, `\`crewd show ${shortId(runId)}\` says what became of it.`);
  });
}

export async function attach(invocation: Invocation): Promise<void> {
  const ending = await view(invocation.text('--socket') ?? (await findSocket(invocation)));
  tell(ending === 'detached' ? 'detached; the worker goes on' : 'the worker has ended');
}
