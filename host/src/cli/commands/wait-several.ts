import { clock, inWords, labelOf, RpcError } from '@crewd/protocol';
import type { ResilientClient, Result } from '@crewd/protocol';
import type { Invocation } from '../../core/commands/invocation.js';
import { errorJson, hanging, print, printJson, tell } from '../../core/commands/output.js';
import { isWaitOver } from '../../core/messages/delivery.js';
import { shortId } from '../../system/text.js';
import { noAnswer } from '../await-answer.js';
import { resolveRuns } from '../several-runs.js';
import { EXIT_TIMED_OUT } from '../time-limit.js';
import type { TimeLimit } from '../time-limit.js';
import { remedyFor } from '../wording.js';

type Answer = Result<'run/wait'>;

/** Waits for one run among several. It says what the run needs, but asks nothing, since several may need something. */
async function awaitOne(client: ResilientClient, runId: string, { deadline }: TimeLimit): Promise<Answer> {
  for (;;) {
    const result = await client.callUntilAnswered('run/wait', () => ({
      runId,
      throughQuestions: true,
      timeoutMs: deadline === undefined ? undefined : Math.max(Math.ceil(deadline - clock.now()), 0),
    }));
    if (result.timedOut || isWaitOver(result)) return result;
    const { attention } = result;
    if (!attention) continue;
    tell(`run ${shortId(runId)} needs you (${inWords(attention.kind)}): ${hanging(attention.detail, 4)}`, 'yellow');
    tell(`  answer with ${remedyFor(runId, attention)}`, 'yellow');
  }
}

/** `crewd wait` for several runs: prints each answer as it comes. */
export async function waitForSeveral(
  invocation: Invocation,
  client: ResilientClient,
  limit: TimeLimit,
): Promise<number> {
  const runIds = await resolveRuns(invocation, client);
  await limit.enter('waiting', runIds[0]!);
  const waits = new Map(runIds.map((runId) => [runId, awaitOne(client, runId, limit)]));
  // The waits that are left fail once the connection closes.
  for (const wait of waits.values()) wait.catch(() => undefined);
  const answers: Answer[] = [];
  const isOver = (): boolean =>
    waits.size === 0 || (invocation.has('--any') && answers.some(({ timedOut }) => !timedOut));
  while (!isOver()) {
    const answer = await Promise.race(waits.values());
    const { runId, timedOut, outcome, resultText, redactions, isCut } = answer;
    waits.delete(runId);
    answers.push(answer);
    if (redactions || isCut)
      tell(`crewd: the answer of run ${shortId(runId)} was ${isCut ? 'cut' : 'redacted'}`, 'yellow');
    if (timedOut || invocation.has('--json')) continue;
    const label = labelOf(await client.call('run/get', { runId }));
    const text = outcome === 'normal' ? (resultText ?? '(no text)') : `(${noAnswer(answer).message})`;
    print(`run ${shortId(runId)}${label && ` (${label})`}\n  ${hanging(text.trim(), 2)}`);
  }
  const counted = invocation.has('--any') && answers.some(({ timedOut }) => !timedOut) ? answers.slice(-1) : answers;
  const results = counted.map((each) =>
    each.outcome === 'normal' || each.timedOut ? each : { ...each, error: errorJson(noAnswer(each)) },
  );
  const [late, failed] = [
    counted.filter(({ timedOut }) => timedOut),
    counted.filter(({ outcome }) => outcome !== 'normal'),
  ];
  const ids = (late.length > 0 ? late : failed).map(({ runId }) => shortId(runId)).join(' ');
  if (late.length > 0) {
    invocation.reportFailure(
      { results },
      new RpcError('timed_out', `no answer in time from ${ids}`, `They go on: \`crewd wait ${ids}\` waits again.`),
    );
    return EXIT_TIMED_OUT;
  }
  if (failed[0])
    return invocation.reportFailure(
      { results },
      new RpcError(noAnswer(failed[0]).data.code, `no answer from ${ids}`, '`crewd runs` says where each stands.'),
    );
  if (invocation.has('--json')) printJson({ results });
  return 0;
}
