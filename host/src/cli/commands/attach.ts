import { CrewError, RpcError } from '@crewd/protocol';
import { callerEnv, withRun } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { tell } from '../../core/commands/output.js';
import { shortId } from '../../system/text.js';
import { view } from '../viewer.js';

function findSocket(invocation: Invocation): Promise<string> {
  return withRun(invocation, async (client, runId) => {
    const { attachSocket, state } = await client.call('run/get', { runId });
    if (attachSocket !== null) return attachSocket;
    const cause = `run ${shortId(runId)} has no live worker (state: ${state})`;
    throw new CrewError(cause, `\`crewd show ${shortId(runId)}\` says what became of it.`, { code: 'no_live_worker' });
  });
}

export async function attach(invocation: Invocation): Promise<void> {
  const socket = invocation.text('--socket') ?? (await findSocket(invocation));
  const ending = await view(socket, { holds: invocation.has('--hold') });
  tell(ending === 'detached' ? 'detached; the worker goes on' : 'the worker has ended');
}

export function reopen(invocation: Invocation): Promise<number> {
  const { displayPreference } = invocation;
  return withRun(invocation, async (client, runId) => {
    const pane = await client.call('pane/reopen', { runId, displayPreference, callerEnv: callerEnv() });
    if (pane.paneRef === null) {
      const remedy = `\`crewd attach ${shortId(runId)}\` shows the worker in this terminal.`;
      return invocation.reportFailure(pane, new RpcError('no_display', 'no display can open a pane from here', remedy));
    }
    invocation.report(pane, `${pane.backend} pane ${pane.paneRef}`);
    return 0;
  });
}
