import type { Decision } from '@crewd/protocol';
import { callerEnv, collect, theOne, withDaemon, withRun } from '../daemon-client.js';
import type { Invocation } from '../invocation.js';
import { listMatters } from '../matters.js';
import { oneLine, shortId, tell } from '../output.js';
import { promptText } from '../prompt-text.js';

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
    const result = await client.call('run/cancel', { runId, scope });
    invocation.report(result, `run ${shortId(runId)} ${result.state}`);
  });
}

export async function answer(invocation: Invocation): Promise<void> {
  const payload = await promptText(invocation);
  await withDaemon(invocation, async (client) => {
    const questions = await collect(
      (cursor) => client.call('question/list', { cursor }),
      (page) => page.questions.map(({ questionId: id, runId }) => ({ id, runId })),
    );
    const { id: replyTo, runId } = theOne(questions, invocation.args[0]!, 'question');
    const sent = await client.call('message/send', { runId, kind: 'answer', payload, replyTo, callerEnv: callerEnv() });
    invocation.report(sent, `answered; \`crewd wait ${shortId(runId)}\` waits for what the worker makes of it`);
  });
}

function decide(invocation: Invocation, decision: Decision): Promise<number> {
  const reason = invocation.text('--reason');
  return withDaemon(invocation, async (client) => {
    // Never by its run's id: that could decide a newer request than the one which the person read.
    const matter = theOne(await listMatters(client), invocation.args[0]!, 'approval, child request or violation');
    const result = await matter.decide(decision, reason);
    const verb = `${result.outcome === 'alreadyDecided' ? 'already ' : ''}${matter.verbs[decision]}`;
    invocation.report(result, `${verb}: ${oneLine(matter.subject, 200)}`);
    if (result.outcome !== 'decidedCallbackFailed') return 0;
    const attach = `crewd attach ${shortId(matter.runId)}`;
    tell(`crewd: the decision is stored, but has not reached the worker. See \`${attach}\`.`, 'red');
    return 1;
  });
}

export function approve(invocation: Invocation): Promise<number> {
  return decide(invocation, 'approve');
}

export function deny(invocation: Invocation): Promise<number> {
  return decide(invocation, 'deny');
}
