import { commandOf, commandsFor, inWords, LIMITS, RpcError } from '@crewd/protocol';
import type { Envelope, Landing, ResilientClient } from '@crewd/protocol';
import { callerEnv, resolveRun, withDaemon } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { hanging, oneLine, tell, warn } from '../../core/commands/output.js';
import { eitherCommand, shortId } from '../../system/text.js';
import { isLanded } from './outcomes.js';
import { describeLanding, retryOf } from './wording.js';

const SHOWN_LOG_LINES = 20;
const ATTENTION_CHARS = 200;

function lineOf(landing: Landing): string {
  return `run ${shortId(landing.runId)}: ${hanging(describeLanding(landing), 4)}`;
}

/** Tells each step of these landings, and what a worker that has one back needs. */
function showProgress(client: ResilientClient, started: Landing[], afterSequence: number): Promise<void> {
  const known = new Map(started.map((landing) => [landing.landingId, landing]));
  const told = new Map<string, string>();
  const show = (landing: Landing): void => {
    known.set(landing.landingId, landing);
    const [line, before] = [lineOf(landing), told.get(landing.landingId)];
    // A candidate that is built again is queued for a moment.
    const isRebuilt =
      landing.state === 'queued' && landing.candidate !== null && landing.reason === null && before !== undefined;
    if (line === before || isRebuilt) return;
    told.set(landing.landingId, line);
    tell(line, 'dim');
  };
  for (const landing of started) if (landing.endedAt === null) show(landing);
  return client.subscribe(afterSequence, ({ event, runId }: Envelope) => {
    if (event.type === 'landingEvent' && known.has(event.payload.landing.landingId)) show(event.payload.landing);
    const attention = event.type === 'runAttentionEvent' && event.payload.attention;
    if (!attention || ![...known.values()].some(({ workerRunId }) => workerRunId === runId)) return;
    tell(
      `run ${shortId(runId!)} needs you (${inWords(attention.kind)}): ${oneLine(attention.detail, ATTENTION_CHARS)}`,
      'yellow',
    );
    tell(`  \`crewd show ${shortId(runId!)}\` has all of it; then ${eitherCommand(commandsFor(runId!, attention))}`);
  });
}

function describeEnd(landing: Landing): string[] {
  const commits = landing.state === 'landed' ? landing.commits : [];
  const log = landing.log?.trimEnd().split('\n').slice(-SHOWN_LOG_LINES).filter(Boolean) ?? [];
  return [
    lineOf(landing),
    ...commits.map(({ commit, subject }) => `  ${shortId(commit)} ${subject}`),
    ...log.map((line) => `  | ${line}`),
  ];
}

function reportEnds(invocation: Invocation, landings: Landing[]): number {
  const wording = landings.flatMap(describeEnd).join('\n');
  const left = landings.filter(({ state }) => !isLanded(state));
  if (left.length === 0) {
    invocation.report({ landings }, wording);
    return 0;
  }
  const cause =
    landings.length === 1 ? 'the run did not land' : `${left.length} of ${landings.length} runs did not land`;
  const remedy = ['Nothing is lost. To try again:', ...left.map((landing) => `  ${commandOf(retryOf(landing))}`)].join(
    '\n',
  );
  return invocation.reportFailure({ landings }, new RpcError('not_landed', cause, remedy), wording);
}

async function cancel(invocation: Invocation, client: ResilientClient, runIds: string[]): Promise<number> {
  const [landings, refusals]: [Landing[], RpcError[]] = [[], []];
  for (const runId of new Set(runIds)) {
    await client.call('landing/cancel', { runId }).then(
      (landing) => landings.push(landing),
      (error: unknown) => (error instanceof RpcError ? refusals.push(error) : Promise.reject(error as Error)),
    );
  }
  const wording = landings.map(lineOf).join('\n');
  if (!refusals[0]) return (invocation.report({ landings }, wording), 0);
  const error = new RpcError(
    refusals[0].data.code,
    refusals.map(({ message }) => message).join('\n'),
    '`crewd show RUN` says where it is.',
  );
  return invocation.reportFailure({ landings }, error, wording || undefined);
}

export function land(invocation: Invocation): Promise<number> {
  const other = ['--onto', '--message', '--squash', '--send-back', '--keep', '--detach'].find((flag) =>
    invocation.has(flag),
  );
  if (invocation.has('--cancel') && other) throw invocation.misuse(`give --cancel or ${other}, not both`);
  if (invocation.args.length > LIMITS.landingsACall)
    throw invocation.misuse(`land takes at most ${LIMITS.landingsACall} runs at once`);
  const terms = {
    onto: invocation.text('--onto'),
    message: invocation.text('--message'),
    squash: invocation.has('--squash'),
    sendBack: invocation.has('--send-back'),
    keep: invocation.has('--keep'),
    callerEnv: callerEnv(),
  };
  return withDaemon(invocation, async (client) => {
    const runIds = await Promise.all(invocation.args.map((given) => resolveRun(client, given)));
    if (invocation.has('--cancel')) return cancel(invocation, client, runIds);
    const started = await client.callUntilAnswered('landing/start', () => ({ runIds, ...terms }));
    warn(started.warnings);
    if (invocation.has('--detach')) return (invocation.report(started, started.landings.map(lineOf).join('\n')), 0);

    const command = `crewd land ${runIds.map(shortId).join(' ')}`;
    process.once('SIGINT', () => {
      tell(`the landing goes on: \`${command}\` watches it, and \`${command} --cancel\` stops it`, 'yellow');
      process.kill(process.pid, 'SIGINT');
    });
    await showProgress(client, started.landings, started.sequence);
    const landingIds = started.landings.map(({ landingId }) => landingId);
    const { landings } = await client.callUntilAnswered('landing/wait', () => ({
      landingIds,
      callerEnv: terms.callerEnv,
    }));
    return reportEnds(invocation, landings);
  });
}
