import { callerEnv, collect, findByIdPrefix, withDaemon } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { promptText } from '../../core/commands/prompt-text.js';
import { shortId } from '../../system/text.js';
import { forEachRun, resolveRuns } from '../several-runs.js';

export function finish(invocation: Invocation): Promise<number> {
  const outcome = invocation.has('--failed') ? 'failed' : 'succeeded';
  return withDaemon(invocation, async (client) =>
    forEachRun(invocation, await resolveRuns(invocation, client), async (runId) => {
      const result = await client.call('run/finish', { runId, outcome });
      return { result, wording: `run ${shortId(runId)} ${result.state}` };
    }),
  );
}

export function cancel(invocation: Invocation): Promise<number> {
  const scope = invocation.choice('--scope', ['turn', 'worker', 'subtree']);
  return withDaemon(invocation, async (client) =>
    forEachRun(invocation, await resolveRuns(invocation, client), async (runId) => {
      const wasIdle = scope === 'turn' && (await client.call('run/get', { runId })).flags.turnSettled;
      const result = await client.call('run/cancel', { runId, scope });
      const what =
        scope !== 'turn' ? result.state : wasIdle ? 'had no open turn to interrupt' : 'was interrupted, and stays open';
      return { result, wording: `run ${shortId(runId)} ${what}` };
    }),
  );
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
