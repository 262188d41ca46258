import { RpcError } from '@crewd/protocol';
import { callerEnv, collect, leaseOf, findByIdPrefix, withDaemon, withRun } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { ifSupported } from '../../core/commands/older-daemon.js';
import { promptText } from '../../core/commands/prompt-text.js';
import { shortId } from '../../system/text.js';

export function finish(invocation: Invocation): Promise<void> {
  const outcome = invocation.has('--failed') ? 'failed' : 'succeeded';
  return withRun(invocation, async (client, runId) => {
    const result = await client.call('run/finish', { runId, outcome });
    invocation.report(result, `run ${shortId(runId)} ${result.state}`);
  });
}

export function cancel(invocation: Invocation): Promise<void> {
  const scope = invocation.choice('--scope', ['turn', 'worker', 'subtree']);
  return withRun(invocation, async (client, runId) => {
    const wasIdle = scope === 'turn' && (await client.call('run/get', { runId })).flags.turnSettled;
    const result = await client.call('run/cancel', { runId, scope });
    invocation.report(
      result,
      `run ${shortId(runId)} ${result.state}${wasIdle ? '; it had no open turn to interrupt' : ''}`,
    );
  });
}

export async function answer(invocation: Invocation): Promise<void> {
  const payload = await promptText(invocation);
  await withDaemon(invocation, async (client) => {
    const questions = await collect(
      (cursor) => client.call('question/list', { cursor }),
      (page) => page.questions.map(({ questionId: id, runId }) => ({ id, runId })),
    );
    const { id: replyTo, runId } = findByIdPrefix(questions, invocation.args[0]!, 'question');
    const sent = await client.call('message/send', { runId, kind: 'answer', payload, replyTo, callerEnv: callerEnv() });
    invocation.report(sent, `answered; \`crewd wait ${shortId(runId)}\` waits for what the worker makes of it`);
  });
}

export function release(invocation: Invocation): Promise<number> {
  return withRun(invocation, async (client, runId) => {
    const { leases = [] } = (await ifSupported(client.call('workspace/list', { runId }))) ?? {};
    const shared = leases.filter(({ isolationKind, state }) => isolationKind === 'shared' && state !== 'released');
    for (const { leaseId } of shared) await client.call('workspace/release', { leaseId });
    // A run that only held the shared checkout has been released by now, which releasing that lease again reports.
    const { leaseId: own } = await client.call('run/get', { runId });
    const isOwnThere = own !== undefined && leases.find(({ leaseId }) => leaseId === own)?.state !== 'released';
    const held = own === undefined ? leases.findLast(({ isolationKind }) => isolationKind === 'shared') : shared[0];
    const leaseId = (isOwnThere ? own : held?.leaseId) ?? (await leaseOf(client, runId));
    const result = await client.call('workspace/release', { leaseId });
    if (!result.released)
      return invocation.reportFailure(
        result,
        new RpcError('cleanup_failed', result.detail!, 'Mend that, and release it again.'),
      );
    invocation.report(
      result,
      `released the workspace of run ${shortId(runId)}${result.detail ? `; ${result.detail}` : ''}`,
    );
    return 0;
  });
}
