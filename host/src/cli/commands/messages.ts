import { callerEnv, withDaemon, withRun } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { promptText } from '../../core/commands/prompt-text.js';
import { shortId } from '../../system/text.js';
import { awaitAnswer, reportAnswer } from '../await-answer.js';
import { tell } from '../../core/commands/output.js';
import { TimeLimit } from '../time-limit.js';
import { waitForSeveral } from './wait-several.js';

export function send(invocation: Invocation): Promise<number> {
  const limit = new TimeLimit(invocation);
  if (limit.deadline !== undefined && !invocation.has('--wait')) throw invocation.misuse('--timeout goes with --wait');
  const kind = invocation.has('--steer') ? 'steer' : 'followUp';
  return limit.run(async () => {
    const payload = await promptText(invocation);
    return withRun(invocation, async (client, runId) => {
      await limit.enter('sent', runId);
      const sent = await client.call('message/send', { runId, kind, payload, callerEnv: callerEnv() });
      const { messageId, sequence: since } = sent;
      if (invocation.has('--wait'))
        return reportAnswer(invocation, await awaitAnswer(client, { runId, messageId, since, limit }));
      invocation.report(sent, `message ${shortId(messageId)} ${sent.deliveryState}`);
      return 0;
    });
  });
}

export function wait(invocation: Invocation): Promise<number> {
  const limit = new TimeLimit(invocation);
  if (invocation.args.length > 1 || invocation.has('--any'))
    return limit.run(() => withDaemon(invocation, (client) => waitForSeveral(invocation, client, limit)));
  return limit.run(() =>
    withRun(invocation, async (client, runId) => {
      const since = (await client.connection()).session.nextSequence - 1;
      const { state, reason } = await client.call('run/get', { runId });
      if (state === 'queued' && reason) tell(`queued: ${reason}`);
      return reportAnswer(invocation, await awaitAnswer(client, { runId, since, limit }));
    }),
  );
}

export function result(invocation: Invocation): Promise<number> {
  const turn = invocation.whole('--turn', 1);
  return withRun(invocation, async (client, runId) => {
    const answer = await client.call('run/result', { runId, turn });
    const latest =
      turn === undefined && answer.outcome !== null && (await client.call('run/wait', { runId, timeoutMs: 0 }));
    if (latest && latest.outcome === null)
      tell(
        `crewd: this is turn ${answer.turn}; the last message has no answer${latest.reason ? `: ${latest.reason}` : ''}`,
        'yellow',
      );
    return reportAnswer(invocation, answer);
  });
}
