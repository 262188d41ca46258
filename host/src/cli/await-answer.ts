import { setTimeout as sleep } from 'node:timers/promises';
import { clock, isFinal } from '@crewd/protocol';
import type { Envelope, ResilientClient, Result } from '@crewd/protocol';
import type { Invocation } from './invocation.js';
import { print, printJson, shortId, tell } from './output.js';
import { Summons } from './summons.js';
import { describeEvent, describeUsage, explainNoAnswer } from './wording.js';

const EXIT_TIMED_OUT = 124;
const FEED_LAG_MS = 500;

export interface Awaited {
  runId: string;
  messageId?: string;
  /** Progress is shown from after this sequence. */
  since: number;
  timeoutSeconds: number | undefined;
}

/** Shows progress until the turn settles, the message or the run fails, or the time is up. Outlasts a daemon crash. */
export async function awaitAnswer(client: ResilientClient, awaited: Awaited): Promise<Result<'run/wait'>> {
  const { runId, since, timeoutSeconds } = awaited;
  const deadline = timeoutSeconds === undefined ? undefined : clock.now() + timeoutSeconds * 1000;
  const summons = new Summons(client, runId);
  let { messageId } = awaited;
  let isWaiting = true;
  let heard = since;
  await client.subscribe(since, (envelope: Envelope) => {
    heard = envelope.sequence;
    if (envelope.runId !== runId || !isWaiting) return;
    if (envelope.event.type === 'runAttentionEvent' && envelope.event.payload.attention === null)
      void summons.withdraw();
    const line = describeEvent(envelope);
    if (line !== undefined && !summons.isAttached) tell(`  ${line}`, 'dim');
  });
  try {
    for (;;) {
      const result = await client.callUntilAnswered('run/wait', () => ({
        runId,
        messageId,
        throughQuestions: true,
        timeoutMs: deadline === undefined ? undefined : Math.max(Math.ceil(deadline - clock.now()), 0),
      }));
      // The answer can overtake the events that led to it, and they read better in order.
      for (const limit = clock.now() + FEED_LAG_MS; heard < result.sequence && clock.now() < limit;) await sleep(1);
      const isUndelivered = result.deliveryState === 'failed' || result.deliveryState === 'unknown';
      if (result.outcome !== null || result.timedOut || isFinal(result.state) || isUndelivered) return result;
      messageId ??= result.messageId ?? undefined;
      if (result.attention) await summons.raise(result.attention);
    }
  } finally {
    isWaiting = false;
    await summons.withdraw();
  }
}

/** Prints an answer, or why there is none. Returns the exit status. */
export function reportAnswer(invocation: Invocation, result: Result<'run/result'> & { timedOut?: boolean }): number {
  const { runId, resultText, outcome, usage, timedOut } = result;
  if (invocation.has('--json')) printJson(result);
  else if (resultText !== null) print(resultText);

  if (timedOut) {
    tell(`crewd: no answer in time. The run goes on: \`crewd wait ${shortId(runId)}\` waits again.`, 'yellow');
    return EXIT_TIMED_OUT;
  }
  if (outcome !== 'normal') tell(`crewd: ${explainNoAnswer(result)}`, 'red');
  else tell(`  ${resultText === null ? explainNoAnswer(result) : 'answered'}; usage: ${describeUsage(usage)}`, 'dim');
  return outcome === 'normal' ? 0 : 1;
}
