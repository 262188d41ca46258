import { setTimeout as sleep } from 'node:timers/promises';
import { clock, describeOutcome, isFinal, RpcError } from '@crewd/protocol';
import type { Envelope, ResilientClient, Result } from '@crewd/protocol';
import type { Invocation } from '../core/commands/invocation.js';
import { print, printJson, tell } from '../core/commands/output.js';
import { isUndelivered, isWaitOver } from '../core/messages/delivery.js';
import { shortId } from '../system/text.js';
import { AttentionPrompt } from './attention-prompt.js';
import { describeEvent, describeUsage } from './wording.js';
import { EXIT_TIMED_OUT, timedOut } from './time-limit.js';
import type { TimeLimit } from './time-limit.js';

const FEED_LAG_MS = 500;
/** How often a waiting command checks that the daemon answers, and how long an answer may take. */
const HEARTBEAT_MS = 10_000;

/** Says so when the daemon stops answering. Returns the way to stop checking. */
function watchDaemon(client: ResilientClient, runId: string): () => void {
  let [isAsking, isSilent] = [false, false];
  const check = (): void => {
    timer = clock.after(HEARTBEAT_MS, check);
    if (isAsking && !isSilent) tell('crewd: the daemon does not answer, and may be suspended; still waiting', 'yellow');
    isSilent = isAsking;
    if (isAsking) return;
    isAsking = true;
    const asked = client.call('run/get', { runId }).catch(() => undefined);
    void asked.then(() => (isAsking = false));
  };
  let timer = clock.after(HEARTBEAT_MS, check);
  return () => timer.cancel();
}

export interface AwaitOptions {
  runId: string;
  messageId?: string;
  /** Progress is shown for the events after this sequence number. */
  since: number;
  limit: TimeLimit;
}

/**
 * Shows progress until the turn settles, the message or the run fails, or the timeout passes. It reconnects after a
 * daemon crash.
 */
export async function awaitAnswer(client: ResilientClient, options: AwaitOptions): Promise<Result<'run/wait'>> {
  const { runId, since, limit } = options;
  const { deadline } = limit;
  await limit.enter('waiting', runId);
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
  const stopWatching = watchDaemon(client, runId);
  try {
    for (;;) {
      const result = await client.callUntilAnswered('run/wait', () => ({
        runId,
        messageId,
        throughQuestions: true,
        timeoutMs: deadline === undefined ? undefined : Math.max(Math.ceil(deadline - clock.now()), 0),
      }));
      // Waits briefly for the events that led to the answer, which can arrive after it, so that the output is in order.
      for (const until = clock.now() + FEED_LAG_MS; lastSequence < result.sequence && clock.now() < until;)
        await sleep(1);
      if (result.timedOut || isWaitOver(result)) {
        await limit.enter(result.timedOut ? 'waiting' : 'answered', runId);
        return result;
      }
      messageId ??= result.messageId ?? undefined;
      if (result.attention) await prompt.raise(result.attention);
    }
  } finally {
    isWaiting = false;
    stopWatching();
    await prompt.withdraw();
  }
}

type Answer = Result<'run/result'> & Partial<Pick<Result<'run/wait'>, 'timedOut' | 'deliveryState'>>;

const OUTCOME_CODES = {
  interrupted: 'turn_interrupted',
  apiError: 'api_error',
  quota: 'quota_exhausted',
  unreadable: 'turn_unreadable',
} as const;

export function noAnswer(answer: Answer): RpcError {
  const { runId, state, outcome, reason, deliveryState } = answer;
  const remedy = `\`crewd show ${shortId(runId)}\` says where the run stands.`;
  if (outcome !== null && outcome !== 'normal')
    return new RpcError(OUTCOME_CODES[outcome], describeOutcome({ ...answer, outcome }), remedy, { runId });
  const cause = `run ${shortId(runId)} has no answer (state: ${isFinal(state) ? state : 'open'})${reason ? `: ${reason}` : ''}`;
  const code = !isFinal(state) && isUndelivered(deliveryState) ? 'not_delivered' : 'run_ended';
  return new RpcError(code, cause, remedy, { runId });
}

/** Prints an answer, or why there is none. Returns the exit status. */
export function reportAnswer(invocation: Invocation, answer: Answer): number {
  const { runId, resultText, outcome, usage, redactions = 0 } = answer;
  if (answer.timedOut) {
    invocation.reportFailure(answer, timedOut({ name: 'waiting', runId }));
    return EXIT_TIMED_OUT;
  }
  if (outcome !== 'normal') return invocation.reportFailure(answer, noAnswer(answer));

  if (invocation.has('--json')) printJson(answer);
  else if (resultText !== null) print(resultText);
  const original = "the worker's own transcript has the original";
  if (redactions > 0)
    tell(
      `crewd: ${redactions} ${redactions === 1 ? 'secret was' : 'secrets were'} redacted from this answer; ${original}`,
      'yellow',
    );
  if (answer.isCut) tell(`crewd: this answer was too long to keep, and its end was cut; ${original}`, 'yellow');
  tell(
    `  ${resultText === null ? describeOutcome({ ...answer, outcome }) : 'answered'}; usage: ${describeUsage(usage)}`,
    'dim',
  );
  return 0;
}
