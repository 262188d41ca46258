import { callerEnv, withRun } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { promptText } from '../../core/commands/prompt-text.js';
import { shortId } from '../../system/text.js';
import { awaitAnswer, reportAnswer } from '../await-answer.js';

export async function send(invocation: Invocation): Promise<number> {
  const timeoutSeconds = invocation.seconds('--timeout');
  if (timeoutSeconds !== undefined && !invocation.has('--wait')) throw invocation.misuse('--timeout goes with --wait');
  const payload = await promptText(invocation);
  const kind = invocation.has('--steer') ? 'steer' : 'followUp';
  return withRun(invocation, async (client, runId) => {
    const sent = await client.call('message/send', { runId, kind, payload, callerEnv: callerEnv() });
    const { messageId, sequence: since } = sent;
    if (invocation.has('--wait')) {
      return reportAnswer(invocation, await awaitAnswer(client, { runId, messageId, since, timeoutSeconds }));
    }
    invocation.report(sent, `message ${shortId(messageId)} ${sent.deliveryState}`);
    return 0;
  });
}

export function wait(invocation: Invocation): Promise<number> {
  const timeoutSeconds = invocation.seconds('--timeout');
  return withRun(invocation, async (client, runId) => {
    const since = (await client.connection()).session.nextSequence - 1;
    return reportAnswer(invocation, await awaitAnswer(client, { runId, since, timeoutSeconds }));
  });
}

export function result(invocation: Invocation): Promise<number> {
  const turn = invocation.whole('--turn', 1);
  return withRun(invocation, async (client, runId) =>
    reportAnswer(invocation, await client.call('run/result', { runId, turn })),
  );
}
