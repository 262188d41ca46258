import { commandsFor } from '@crewd/protocol';
import type { InboxItem, Message, Question, Report, Run } from '@crewd/protocol';
import { placeOf } from '../journal/records.js';
import type { Records } from '../journal/records.js';

type Owed = Pick<InboxItem, 'id' | 'kind' | 'runId' | 'since' | 'detail' | 'commands'>;

const DETAIL_CHARS = 200;
const PENDING = { 'pending = ?': true };
/** These have records of their own, of which a run's attention shows only one. */
const LISTED_ONE_BY_ONE = ['approval', 'question', 'quarantine'];

const short = (id: string): string => id.slice(0, 8);
const dismiss = (id: string): string => `crewd dismiss ${short(id)}`;

function ofRun({ runId, attention, timeout }: Run): Owed[] {
  const owed: Owed[] = [];
  if (attention && !LISTED_ONE_BY_ONE.includes(attention.kind)) {
    const { kind, since, detail } = attention;
    owed.push({ id: runId, kind, runId, since, detail, commands: commandsFor(runId, attention) });
  }
  if (timeout) {
    const detail = timeout.kind === 'total' ? 'its turn has run over its time' : 'it has been silent for too long';
    const commands = [dismiss(runId), `crewd cancel ${short(runId)}`];
    owed.push({ id: runId, kind: 'timeout', runId, since: timeout.since, detail: `${detail}; it goes on`, commands });
  }
  return owed;
}

function ofQuestion({ questionId, runId, kind, text, createdAt }: Question, { adapter, completedAt }: Run): Owed {
  const commands =
    completedAt === null
      ? commandsFor(runId, { kind: 'question', questionId })
      : [`crewd run ${adapter} --continue ${short(runId)} --detach TEXT`, dismiss(questionId)];
  const detail = kind === 'blocker' ? `it is blocked: ${text}` : text;
  return { id: questionId, kind: 'question', runId, since: createdAt, detail, commands };
}

function ofReport(records: Records, report: Report): Owed {
  const { reportId, runId, tree, summary, createdAt } = report;
  const latest = records.latestVerification(placeOf(report));
  const tried = latest && (latest.tree === tree || latest.startedAt > createdAt) ? latest : undefined;
  // A pass that was not stale would have settled it.
  const standing = tried ? `verification ${tried.state}${tried.state === 'passed' ? ', but stale' : ''}` : 'unverified';
  const verify = `crewd verify ${short(runId)}${tried ? ' --current' : ''}`;
  const commands = [...(tree === null ? [] : [verify]), dismiss(reportId)];
  return {
    id: reportId,
    kind: 'report',
    runId,
    since: createdAt,
    detail: `${standing}; it claims: ${summary}`,
    commands,
  };
}

function ofDelivery({ messageId, runId, kind, reason, createdAt }: Message): Owed {
  const detail = `a message (${kind}) may not have arrived, and is not sent again: ${reason}`;
  return { id: messageId, kind: 'unknownDelivery', runId, since: createdAt, detail, commands: [dismiss(messageId)] };
}

function decisionsIn({ approvals, childRequests, violations }: Records): Owed[] {
  const decision = (kind: Owed['kind'], id: string, runId: string, since: string, detail: string): Owed => ({
    id,
    kind,
    runId,
    since,
    detail,
    commands: commandsFor(runId, { kind: 'approval', approvalId: id }),
  });
  return [
    ...approvals
      .all(PENDING)
      .map((each) =>
        decision('approval', each.approvalId, each.runId, each.createdAt, `${each.action} ${each.arguments}`),
      ),
    ...childRequests
      .all(PENDING)
      .map((each) => decision('childRequest', each.requestId, each.parentRunId, each.createdAt, each.reason)),
    ...violations
      .all(PENDING)
      .map((each) => decision('quarantine', each.violationId, each.runId, each.createdAt, 'it started a subagent')),
  ];
}

export function byAge(items: InboxItem[]): InboxItem[] {
  return items.toSorted((a, b) => a.since.localeCompare(b.since));
}

/** Everything that is owed to the leader or the person, oldest first. It is read off the records, so it cannot drift. */
export function inboxOf(records: Records, taskId?: string): InboxItem[] {
  const { runs, questions, reports, messages } = records;
  // Whoever ended a run on purpose no longer cares whether its last message arrived.
  const isAbandoned = ({ runId }: Message): boolean => ['cancelled', 'succeeded'].includes(runs.get(runId).state);
  const owed = [
    ...runs.all({ 'ended = ?': false }).flatMap(ofRun),
    ...decisionsIn(records),
    ...questions.all({ ...PENDING, 'of_peer = ?': false }).map((each) => ofQuestion(each, runs.get(each.runId))),
    ...reports.all(PENDING).map((report) => ofReport(records, report)),
    ...messages.all({ 'in_doubt = ?': true }).flatMap((message) => (isAbandoned(message) ? [] : ofDelivery(message))),
  ];
  const items = owed.map(({ detail, ...item }) => ({
    ...item,
    taskId: runs.get(item.runId).taskId,
    ageSeconds: Math.max(Math.floor((Date.now() - Date.parse(item.since)) / 1000), 0),
    detail: detail.length > DETAIL_CHARS ? `${detail.slice(0, DETAIL_CHARS).replace(/[\ud800-\udbff]$/, '')}…` : detail,
  }));
  return byAge(items.filter((item) => taskId === undefined || item.taskId === taskId));
}
