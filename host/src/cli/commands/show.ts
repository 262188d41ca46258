import { ageOf, costOf, describeCost, describeDelivery, describeReason, inWords, statusOf } from '@crewd/protocol';
import type { Branch, Landing, ResilientClient, Run } from '@crewd/protocol';
import { callerEnv, collect, withRun } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { ifSupported } from '../../core/commands/older-daemon.js';
import { hanging, oneLine, warn } from '../../core/commands/output.js';
import { describeBranch } from '../../features/branches/commands.js';
import { describeLanding, describeVerification } from '../../features/landing/commands.js';
import { shortId } from '../../system/text.js';
import { listDecisions } from '../pending-decisions.js';
import { describeChange } from '../run-table.js';
import { describeUsage, remedyFor } from '../wording.js';

const LABEL_COLUMNS = 13;
const TEXT_CHARS = 300;
const ANSWER_LINES = 12;
const ANSWER_CHARS = 1_000;

const WORKSPACE_WORDS = { shared: 'your checkout', gitWorktree: 'isolated', copy: 'a copy' };
const FLAG_WORDS: Partial<Record<keyof Run['flags'], string>> = {
  needsReconciliation: 'somebody has typed in its terminal',
  protocolUnhealthy: 'Crew has had trouble reading its worker',
  policyQuarantined: 'it is in quarantine',
  degradedControl: 'Crew cannot control its worker fully',
  childrenActive: 'its subagents are at work',
};

/** The start of the latest answer, if there is one that can be read. */
async function readAnswer(client: ResilientClient, { runId, turns, flags }: Run): Promise<string | undefined> {
  const turn = flags.turnSettled ? turns : turns - 1;
  const result = turn > 0 ? await client.call('run/result', { runId, turn }).catch(() => undefined) : undefined;
  const text = result?.resultText?.trim();
  const start = text?.slice(0, ANSWER_CHARS).split('\n').slice(0, ANSWER_LINES).join('\n');
  return start === text ? text : `${start}…\n(\`crewd log ${shortId(runId)}\` has all of it)`;
}

/** Reads a run's latest landing, and its branches with the state that their pull requests have now. */
async function readCommits(
  client: ResilientClient,
  { runId, leaseId }: Run,
): Promise<{ landing: Landing | null; branches: Branch[] }> {
  const listed = leaseId && (await ifSupported(client.call('landing/list', { runId, limit: 1 })));
  if (!listed) return { landing: null, branches: [] };
  const { warnings } = await client.call('branch/refresh', { runId, callerEnv: callerEnv() });
  warn(warnings);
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
    const notes = Object.entries(FLAG_WORDS).flatMap(([name, words]) =>
      flags[name as keyof typeof flags] ? words : [],
    );
    const [row] = (await ifSupported(client.call('run/overview', { idPrefix: runId })))?.runs ?? [];
    const [status, cost] = [row?.status ?? statusOf(run), costOf(run)];
    const detail =
      (run.reason && describeReason(run.reason)) ??
      (status === 'done' && run.completedAt === null ? 'open for another message' : null);
    const undelivered = messages.filter(
      ({ direction, sender, deliveryState }) =>
        direction === 'toWorker' &&
        deliveryState !== 'acknowledged' &&
        !(sender === 'crew' && deliveryState === 'failed'),
    );
    const toLeader = messages.filter(({ direction, kind }) => direction === 'toLeader' && kind !== 'question');
    const fields: [string, string | null | undefined][] = [
      ['Run', runId],
      ['Name', run.name],
      ['Title', row?.title],
      ['State', detail ? `${status} (${detail})` : status],
      [
        'Needs you',
        attention &&
          `${inWords(attention.kind)}: ${attention.approvalId ? attention.detail : oneLine(attention.detail, TEXT_CHARS)}`,
      ],
      ['Answer with', attention && remedyFor(runId, attention)],
      ['Timeout', timeout && `${timeout.kind}, ${ageOf(timeout.since)} ago; it goes on`],
      ['Adapter', `${run.adapter}${run.model ? ` (${run.model})` : ''}, permission mode ${run.permissionMode}`],
      ['Machine', run.unreachable ? `${run.unreachable.reason} (for ${ageOf(run.unreachable.since)})` : run.machine],
      ['Delivery', run.delivery && describeDelivery(run.delivery)],
      ['Prompt', prompt && oneLine(prompt, TEXT_CHARS)],
      [
        'Brief',
        briefRevision ? `revision ${briefRevision}; it has adopted ${run.adoptedBriefRevision ?? 'none'}` : null,
      ],
      ['Answer', await readAnswer(client, run)],
      ['It claims', report && oneLine(report.summary, TEXT_CHARS)],
      [
        'Work',
        row?.work && [describeChange(row), row.work === 'branch' ? 'on a branch' : row.work].filter(Boolean).join(', '),
      ],
      ['Verified', verification ? describeVerification(verification) : report && 'no'],
      ['Landing', landing && describeLanding(landing)],
      ...branches.map((branch): [string, string] => ['Branch', describeBranch(branch)]),
      ['Turns', String(run.turns)],
      ['Usage', describeUsage(run.usage)],
      ['Cost', cost?.isEstimate ? `${describeCost(cost)}, estimated` : null],
      ['Note', notes.join('; ')],
      [
        'Workspace',
        run.workspacePath &&
          `${run.workspacePath} (${row?.hasWorkspace === false ? 'released' : run.machine ? `the copy here of the one on ${run.machine}` : WORKSPACE_WORDS[run.workspaceMode!]})`,
      ],
      ['Directory', run.directory],
      ['Ports', run.port === undefined || run.completedAt !== null ? null : `from ${run.port}`],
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
    invocation.report({ ...row, ...run, landing, branches }, lines.join('\n'));
  });
}
