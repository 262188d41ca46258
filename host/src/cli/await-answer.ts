import { setTimeout as sleep } from 'node:timers/promises';
import { clock, isFinal } from '@crewd/protocol';
import type { Envelope, ResilientClient, Result } from '@crewd/protocol';
import type { Invocation } from '../core/commands/invocation.js';
import { print, printJson, tell } from '../core/commands/output.js';
import { shortId } from '../system/text.js';
import { AttentionPrompt } from './attention-prompt.js';
import { describeEvent, describeUsage, explainNoAnswer } from './wording.js';

const EXIT_TIMED_OUT = 124;
const FEED_LAG_MS = 500;

export interface AwaitOptions {
  runId: string;
  messageId?: string;
  /** Progress is shown for the events after this sequence number. */
  since: number;
  timeoutSeconds: number | undefined;
}

/**
 * Shows progress until the turn settles, the message or the run fails, or the timeout passes. It reconnects after a
 * daemon crash.
 */
export async function awaitAnswer(client: ResilientClient, options: AwaitOptions): Promise<Result<'run/wait'>> {
  const { runId, since, timeoutSeconds } = options;
  const deadline = timeoutSeconds === undefined ? undefined : clock.now() + timeoutSeconds * 1000;
  const prompt = new AttentionPrompt(client, runId);
  let { messageId } = options;
  let isWaiting = true;
  let lastSequence = since;
  await client.subscribe(since, (envelope: Envelope) => {
    lastSequence = envelope.sequence;
    if (envelope.runId !== runId || !isWaiting) return;
    if (envelope.event.type === 'runAttentionEvent' && envelope.event.payload.attention === null)
      void prompt.withdraw();
    const line = describeEvent(envelope);
    if (line !== undefined && !prompt.isAttached) tell(`  ${line}`, 'dim');
  });
  try {
    for (;;) {
      const result = await client.callUntilAnswered('run/wait', () => ({
        runId,
        messageId,
        throughQuestions: true,
        timeoutMs: deadline === undefined ? undefined : Math.max(Math.ceil(deadline - clock.now()), 0),
      }));
      // Waits briefly for the events that led to the answer, which can arrive after it, so that the output is in order.
      for (const limit = clock.now() + FEED_LAG_MS; lastSequence < result.sequence && clock.now() < limit;)
        await sleep(1);
      const isUndelivered = result.deliveryState === 'failed' || result.deliveryState === 'unknown';
      if (result.outcome !== null || result.timedOut || isFinal(result.state) || isUndelivered) return result;
      messageId ??= result.messageId ?? undefined;
      if (result.attention) await prompt.raise(result.attention);
    }
  } finally {
    isWaiting = false;
    await prompt.withdraw();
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
