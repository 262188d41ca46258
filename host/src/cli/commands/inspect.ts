import { ageOf, describeDelivery } from '@crewd/protocol';
import type { Branch, Landing, ResilientClient, Run } from '@crewd/protocol';
import { callerEnv, collect, describeFormerPaths, withDaemon, withRun } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { ifSupported } from '../../core/commands/older-daemon.js';
import { hanging, oneLine, table, tell } from '../../core/commands/output.js';
import { describeBranch } from '../../features/branches/commands.js';
import { describeLanding, describeVerification } from '../../features/landing/commands.js';
import { shortId } from '../../system/text.js';
import { listDecisions } from '../pending-decisions.js';
import { describeUsage, NO_RUNS, remedyFor } from '../wording.js';

const HEADER = ['RUN', 'ADAPTER', 'STATE', 'TURNS', 'AGE', 'NOTE'];
const NOTE_CHARS = 60;
const LABEL_COLUMNS = 13;
const TEXT_CHARS = 300;

function rowOf({ runId, adapter, state, turns, createdAt, attention, reason }: Run): string[] {
  const note = attention ? `needs you (${attention.kind}): ${attention.detail}` : (reason ?? '');
  return [shortId(runId), adapter, state, String(turns), ageOf(createdAt), oneLine(note, NOTE_CHARS)];
}

async function runsEverywhere(invocation: Invocation): Promise<number> {
  const { readEveryJournal } = await import('../../core/journal/all-repositories.js');
  const { items, unread } = readEveryJournal(invocation.stateRoot, (records) => records.runs.all());
  const listing = table([['REPOSITORY', ...HEADER], ...items.map((run) => [run.repository, ...rowOf(run)])]);
  const result = { runs: items, nextCursor: null, unread };
  return invocation.reportAll(result, items.length > 0 ? listing : NO_RUNS);
}

export async function runs(invocation: Invocation): Promise<number | void> {
  if (invocation.coversAll) return runsEverywhere(invocation);
  if (invocation.has('--watch')) return (await import('./monitor.js')).watchRuns(invocation);
  return withDaemon(invocation, async (client) => {
    const all = await collect(
      (cursor) => client.call('run/list', { cursor }),
      (page) => page.runs,
    );
    const listing = table([HEADER, ...all.map(rowOf)]);
    const text = all.length > 0 ? listing : NO_RUNS;
    invocation.report({ runs: all, nextCursor: null }, text);
    for (const note of await describeFormerPaths(invocation.paths, all.length === 0)) tell(note);
  });
}

/** Reads a run's latest landing, and its branches with the state that their pull requests have now. */
async function readCommits(
  client: ResilientClient,
  { runId, leaseId }: Run,
): Promise<{ landing: Landing | null; branches: Branch[] }> {
  const listed = leaseId && (await ifSupported(client.call('landing/list', { runId, limit: 1 })));
  if (!listed) return { landing: null, branches: [] };
  const { warnings } = await client.call('branch/refresh', { runId, callerEnv: callerEnv() });
  for (const warning of warnings) tell(`crewd: ${warning}`, 'yellow');
  return { landing: listed.landings[0] ?? null, branches: (await client.call('branch/list', { runId })).branches };
}

export function show(invocation: Invocation): Promise<void> {
  return withRun(invocation, async (client, runId) => {
    const [run, firstEvents, decisions, { questions }, { reports }, { verifications }, messages] = await Promise.all([
      client.call('run/get', { runId }),
      client.call('events/replay', { runId, limit: 2 }),
      listDecisions(client, { runId, pending: true }),
      client.call('question/list', { runId }),
      client.call('report/list', { runId, limit: 1 }),
      client.call('verification/list', { runId, limit: 1 }),
      collect(
        (cursor) => client.call('message/list', { runId, cursor }),
        (page) => page.messages,
      ),
    ]);
    const { landing, branches } = await readCommits(client, run);
    const { attention, flags, timeout, taskId } = run;
    const { briefRevision } = await client.call('task/get', { taskId });
    const [[report], [verification]] = [reports, verifications];
    const prompt = firstEvents.flatMap(({ event }) => (event.type === 'runPromptEvent' ? event.payload.prompt : []))[0];
    const setFlags = Object.entries(flags).flatMap(([name, isSet]) => (isSet ? name : []));
    const undelivered = messages.filter(
      ({ direction, sender, deliveryState }) =>
        direction === 'toWorker' &&
        deliveryState !== 'acknowledged' &&
        !(sender === 'crew' && deliveryState === 'failed'),
    );
    const toLeader = messages.filter(({ direction, kind }) => direction === 'toLeader' && kind !== 'question');
    const fields: [string, string | null | undefined][] = [
      ['Run', runId],
      ['State', run.reason ? `${run.state} (${run.reason})` : run.state],
      ['Needs you', attention && `${attention.kind}: ${oneLine(attention.detail, TEXT_CHARS)}`],
      ['Answer with', attention && remedyFor(runId, attention)],
      ['Timeout', timeout && `${timeout.kind}, ${ageOf(timeout.since)} ago; it goes on`],
      ['Adapter', `${run.adapter}${run.model ? ` (${run.model})` : ''}, permission mode ${run.permissionMode}`],
      ['Delivery', run.delivery && describeDelivery(run.delivery)],
      ['Prompt', prompt && oneLine(prompt, TEXT_CHARS)],
      [
        'Brief',
        briefRevision ? `revision ${briefRevision}; it has adopted ${run.adoptedBriefRevision ?? 'none'}` : null,
      ],
      ['It claims', report && oneLine(report.summary, TEXT_CHARS)],
      ['Verified', verification ? describeVerification(verification) : report && 'no'],
      ['Landing', landing && describeLanding(landing)],
      ...branches.map((branch): [string, string] => ['Branch', describeBranch(branch)]),
      ['Turns', String(run.turns)],
      ['Usage', describeUsage(run.usage)],
      ['Flags', setFlags.join(', ')],
      ['Workspace', run.workspacePath && `${run.workspacePath} (${run.workspaceMode})`],
      ['Lease', run.leaseId],
      ['Process', run.pid === null ? null : `${run.pid}${run.attachSocket ? '' : ' (gone)'}`],
      ['Pane', run.pane?.paneRef && `${run.pane.backend} ${run.pane.paneRef}`],
      ['Session', run.vendorSessionId],
      ['Task', run.taskId],
      ['Worker', run.workerId],
      ['Created', run.createdAt],
      ['Ended', run.completedAt],
      ...undelivered.map(({ messageId, deliveryState, reason }): [string, string] => [
        'Message',
        `${shortId(messageId)} ${deliveryState}${reason ? `: ${reason}` : ''}`,
      ]),
      ...toLeader.map(({ payload }): [string, string | null] => ['Told you', payload]),
      ...questions
        .filter(({ state }) => state === 'open' || state === 'submitted')
        .map(({ questionId, kind, state, text }): [string, string] => [
          kind === 'blocker' ? 'Blocker' : 'Question',
          `${shortId(questionId)} ${state === 'open' ? '' : '(answered, not yet applied) '}${text}`,
        ]),
      ...decisions.map(({ label, id, subject }): [string, string] => [label, `${shortId(id)} ${subject}`]),
    ];
    const lines = fields.flatMap(([label, value]) =>
      value ? `${label}:`.padEnd(LABEL_COLUMNS) + hanging(value, LABEL_COLUMNS) : [],
    );
    invocation.report({ ...run, landing, branches }, lines.join('\n'));
  });
}
