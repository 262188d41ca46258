import { ACTIONS, actionsFor, commandOf, describeRequest } from '@crewd/protocol';
import type { Approval, Config, InboxItem, Message, Question, Run, Violation } from '@crewd/protocol';
import type { Feature, InboxEntry } from '../../core/feature.js';
import { readEveryJournal } from '../../core/journal/all-repositories.js';
import type { Records } from '../../core/journal/records.js';
import { shellQuote } from '../../system/commands.js';
import { clip } from '../../system/text.js';
import { clipRequest } from '../../core/runs/attention.js';

const DETAIL_CHARS = 200;
/** The most of `wholeText` in one listing, so that it fits a frame. */
const WHOLE_CHARS = 512 * 1024;
/** The kinds that are listed from their own records, since a run's attention shows only one at a time. */
const LISTED_ONE_BY_ONE = ['approval', 'question', 'quarantine'];

function ofRun({ runId, attention, timeout }: Run): InboxEntry[] {
  const entries: InboxEntry[] = [];
  if (attention && !LISTED_ONE_BY_ONE.includes(attention.kind)) {
    const { kind, since, detail } = attention;
    entries.push({ id: runId, kind, runId, since, detail, actions: actionsFor(runId, attention) });
  }
  if (timeout) {
    const detail = timeout.kind === 'total' ? 'its turn has run over its time' : 'it has been silent for too long';
    const actions = [ACTIONS.dismiss(runId), ACTIONS.cancel(runId)];
    entries.push({
      id: runId,
      kind: 'timeout',
      runId,
      since: timeout.since,
      detail: `${detail}; it goes on`,
      actions,
    });
  }
  return entries;
}

function ofQuestion({ questionId, runId, kind, text, createdAt }: Question, { adapter, completedAt }: Run): InboxEntry {
  const actions =
    completedAt === null
      ? actionsFor(runId, { kind: 'question', questionId })
      : [ACTIONS.continue(runId, adapter), ACTIONS.dismiss(questionId)];
  const detail = kind === 'blocker' ? `it is blocked: ${text}` : text;
  return { id: questionId, kind: 'question', runId, since: createdAt, detail, fullText: text, actions };
}

function ofDelivery({ messageId, runId, kind, reason, createdAt }: Message): InboxEntry {
  const detail = `${kind === 'assign' ? 'its first prompt' : 'a message'} may not have arrived, and is not sent again: ${reason}`;
  return {
    id: messageId,
    kind: 'unknownDelivery',
    runId,
    since: createdAt,
    detail,
    actions: [ACTIONS.dismiss(messageId)],
  };
}

function ofApproval(approval: Approval): InboxEntry {
  const { approvalId, runId, createdAt } = approval;
  const detail = describeRequest(approval);
  const actions = actionsFor(runId, { kind: 'approval', approvalId });
  return {
    id: approvalId,
    kind: 'approval',
    runId,
    since: createdAt,
    detail: clipRequest(detail, runId),
    fullText: detail,
    actions,
  };
}

function ofViolation({ violationId, runId, createdAt }: Violation): InboxEntry {
  const actions = actionsFor(runId, { kind: 'quarantine', violationId });
  return { id: violationId, kind: 'quarantine', runId, since: createdAt, detail: 'it started a subagent', actions };
}

/** The inbox items in core's own records. */
export function coreEntries(records: Records): InboxEntry[] {
  const { runs, approvals, violations, questions, messages } = records;
  // Leaves out the unknown deliveries of a run that was ended on purpose, since nobody waits for them.
  const isAbandoned = ({ runId }: Message): boolean => ['cancelled', 'succeeded'].includes(runs.get(runId).state);
  return [
    ...records.openRuns().flatMap(ofRun),
    ...approvals.all({ pending: true }).map(ofApproval),
    ...violations.all({ pending: true }).map(ofViolation),
    ...questions.all({ pending: true, ofPeer: false }).map((each) => ofQuestion(each, runs.get(each.runId))),
    ...messages.all({ inDoubt: true }).flatMap((message) => (isAbandoned(message) ? [] : ofDelivery(message))),
  ];
}

function byAge<Item extends { since: string }>(items: Item[]): Item[] {
  return items.toSorted((a, b) => a.since.localeCompare(b.since));
}

/** Every feature's entries, oldest first. They are read off the records, so the inbox cannot drift from those. */
export function entriesOf(features: Feature[], records: Records, taskId?: string, config?: Config): InboxEntry[] {
  const entries = features.flatMap((feature) => feature.inboxEntries?.(records, config) ?? []);
  const isOfTask = ({ runId, subject }: InboxEntry): boolean =>
    taskId === undefined || (subject ?? records.runs.get(runId)).taskId === taskId;
  const isCovered = (entry: InboxEntry): boolean =>
    features.some((feature) => feature.coversInboxEntry?.(records, entry));
  return byAge(entries.filter((entry) => isOfTask(entry) && !isCovered(entry)));
}

export function clipDetail(detail: string): string {
  return clip(detail, DETAIL_CHARS);
}

function subjectOf(records: Records, run: Run): NonNullable<InboxEntry['subject']> {
  return { taskId: run.taskId, name: run.name, title: records.titleOf(run), machine: run.machine };
}

/** The entries as a client gets them, with their ages at `now`. */
export function inboxOf(
  features: Feature[],
  records: Records,
  now: number,
  { taskId, config, whole }: { taskId?: string; config?: Config; whole?: boolean } = {},
): InboxItem[] {
  let room = whole ? WHOLE_CHARS : 0;
  return entriesOf(features, records, taskId, config).map(({ detail: text, fullText = '', subject, ...item }) => {
    const detail = item.kind === 'approval' ? text : clipDetail(text);
    const wholeText = item.kind === 'approval' ? fullText : text;
    const hasMore = fullText !== '' && wholeText !== detail;
    const isGiven = hasMore && (room -= wholeText.length) >= 0;
    // Nothing is offered for approval that its reader cannot see all of.
    const actions = item.actions.filter(({ label }) => !whole || !hasMore || isGiven || label !== 'Approve');
    return {
      ...item,
      ...(subject ?? subjectOf(records, records.runs.get(item.runId))),
      actions,
      commands: item.actions.map((each) => commandOf(each)),
      ageSeconds: Math.max(Math.floor((now - Date.parse(item.since)) / 1000), 0),
      detail,
      ...(isGiven && { wholeText }),
    };
  });
}

/** The inbox of every repository under a state root. */
export function everyInbox(
  features: Feature[],
  stateRoot: string,
  now: number,
  taskId?: string,
): { items: InboxItem[]; unread: string[] } {
  const { items, unread } = readEveryJournal(stateRoot, (records) => inboxOf(features, records, now, { taskId }));
  const withRepository = items.map((item) => ({
    ...item,
    commands: item.actions!.map((each) => commandOf(each, ` --repo ${shellQuote(item.repository)}`)),
  }));
  return { items: byAge(withRepository), unread };
}
