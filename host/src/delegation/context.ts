import { LIMITS, RpcError } from '@crewd/protocol';
import type { Envelope, InboxItem, Params, Question, Result, Run } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { EventReader } from '../journal/event-reader.js';
import { Journal } from '../journal/journal.js';
import { placeOf, Records } from '../journal/records.js';
import { Redactor } from '../journal/redactor.js';
import type { Methods, Router } from '../rpc/router.js';
import { hashJson } from '../system/hashes.js';
import { BriefStore } from '../tasks/brief-store.js';
import { BriefNotices } from './brief-notices.js';
import * as wording from './context-wording.js';
import type { KeyedEntry } from './context-wording.js';
import { fitSections } from './fitting.js';
import { inboxOf } from './inbox.js';
import { Verifier } from './verifier.js';

type Request = Params<'task/context'>;

/** With the JSON around it, under 4 KB. */
const DEFAULT_BYTES = 3_400;
const FOOTER_BYTES = 130;
const TITLE_CHARS = 80;

const HEADINGS = {
  brief: 'Brief',
  runs: 'Runs',
  decisions: 'To decide',
  answers: 'Answers',
  reports: "Reports (workers' own claims, not verification)",
  verifications: 'Verifications by Crew',
  notes: 'Notes',
};
type Part = keyof typeof HEADINGS;

const PARTS: Record<NonNullable<Request['role']>, Part[]> = {
  worker: ['brief', 'answers', 'decisions', 'verifications', 'notes'],
  reviewer: ['brief', 'reports', 'verifications', 'answers', 'notes'],
  leader: ['runs', 'decisions', 'reports', 'verifications', 'answers', 'notes'],
};

/** The records that an event changes, by their keys. One that changes none of a context gives none. */
function keysChangedBy({ runId, event: { type, payload } }: Envelope): string[] {
  switch (type) {
    case 'taskEvent':
      return ['task'];
    case 'briefRevised':
      return ['brief'];
    case 'noteAdded':
      return [payload.note.noteId];
    case 'reportFiled':
      return [payload.report.reportId];
    case 'verificationEvent':
      return [payload.verification.verificationId];
    case 'questionEvent':
      return [payload.question.questionId];
    case 'approvalEvent':
      return [payload.approvalId];
    case 'childEvent':
      return [payload.request.requestId];
    case 'policyViolationRecorded':
      return [payload.violationId];
    case 'messageEvent':
      return payload.deliveryState === 'unknown' ? [payload.messageId] : [];
    default:
      return ['runEvent', 'runAttentionEvent', 'workerTimeout', 'briefSubmitted', 'briefAdopted'].includes(type)
        ? [runId!]
        : [];
  }
}

/** A task as someone who comes to it cold needs it, in a bounded number of bytes. */
@singleton()
export class Context implements Methods {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly events: EventReader,
    private readonly redactor: Redactor,
    private readonly briefs: BriefStore,
    private readonly notices: BriefNotices,
    private readonly verifier: Verifier,
  ) {}

  register(router: Router): void {
    router.add('task/context', 'read', (params) => this.view(params));
  }

  async view({ taskId, role = 'leader', since, maxChars = DEFAULT_BYTES }: Request): Promise<Result<'task/context'>> {
    this.records.tasks.get(taskId);
    // Taken first: what happens while the workspaces are read is then shown twice, rather than never.
    const sequence = this.journal.lastSequence;
    const verifications = await this.verificationsOf(taskId);
    const runs = this.runsOf(taskId);
    const owed = inboxOf(this.records, taskId);
    const answered = runs
      .flatMap(({ runId }) => this.records.questions.all({ 'run_id = ?': runId, 'of_peer = ?': false }).toReversed())
      .filter(({ answerMessageId }) => answerMessageId !== null);
    const unapplied = answered.filter(
      ({ state, runId }) => state === 'submitted' && this.records.runs.get(runId).completedAt === null,
    );
    const open = [...owed, ...unapplied.map(({ questionId: id }) => ({ kind: 'answered, not yet applied', id }))];
    // For what no event tells of, such as an edit that makes a verification stale.
    const digest = hashJson([verifications.map(({ label }) => label), open.map(({ id }) => id), runs.length]).slice(
      0,
      6,
    );
    const cursor = `${sequence}-${digest}`;

    const changed = since === undefined ? undefined : this.changedSince(taskId, since);
    if (changed && !since!.endsWith(digest))
      for (const key of ['task', ...verifications.map((each) => each.key)]) changed.add(key);
    if (changed?.size === 0) {
      const text = `Nothing new. Open decisions: ${open.length}, as before.\nCursor: ${cursor}`;
      return { text, cursor, omitted: { entries: 0, chars: 0 } };
    }
    const entries: Record<Part, () => KeyedEntry[]> = {
      brief: () => this.briefOf(taskId),
      runs: () => this.runEntries(taskId, runs),
      decisions: () => owed.filter(({ kind }) => kind !== 'report').map((item) => this.decisionEntry(item)),
      answers: () => [...new Set([...unapplied, ...answered])].map((question) => this.answerEntry(question)),
      reports: () =>
        this.latestIn(runs, (place) => this.records.reports.last({ 'place = ?': place })).map(wording.reportEntry),
      verifications: () => verifications,
      notes: () => this.records.notes.all({ 'task_id = ?': taskId }).toReversed().map(wording.noteEntry),
    };
    const sections = PARTS[role].map((part) => ({
      heading: HEADINGS[part],
      entries: entries[part]().filter(({ key }) => changed?.has(key) ?? true),
    }));
    const head = this.headOf(taskId, changed !== undefined) + wording.nameDecisions(open);
    const room = (maxChars || LIMITS.contextBytes) - Buffer.byteLength(head) - FOOTER_BYTES;
    const { text, omitted } = fitSections(sections, room);
    const leftOut = `Left out: ${omitted.entries} entries, ${omitted.chars} characters in all. A limit of 0 shows the most.\n`;
    return {
      text: `${head}${text}${omitted.chars + omitted.entries > 0 ? leftOut : ''}Cursor: ${cursor}`,
      cursor,
      omitted,
    };
  }

  private headOf(taskId: string, isChangesOnly: boolean): string {
    const { title, briefRevision } = this.records.tasks.get(taskId);
    const named = title === null ? '' : ` ${JSON.stringify(title.slice(0, TITLE_CHARS))}`;
    const brief = briefRevision === null ? 'no brief' : `brief revision ${briefRevision}`;
    return `Task ${taskId}${named}, ${brief}${isChangesOnly ? '; only what has changed' : ''}\n`;
  }

  private changedSince(taskId: string, cursor: string): Set<string> {
    let afterSequence = Number.parseInt(cursor);
    if (afterSequence > this.journal.lastSequence) {
      throw new RpcError('invalid_params', `the cursor ${cursor} is not from this journal`, 'Leave it out.');
    }
    const keys = new Set<string>();
    for (
      let page;
      (page = this.events.page({ taskId, afterSequence })).length > 0;
      afterSequence = page.at(-1)!.sequence
    ) {
      for (const { json } of page) for (const key of keysChangedBy(JSON.parse(json) as Envelope)) keys.add(key);
    }
    return keys;
  }

  /** Open ones first, and then the newest. */
  private runsOf(taskId: string): Run[] {
    const runs = this.records.runs.all({ 'task_id = ?': taskId }).toReversed();
    return runs.toSorted((a, b) => Number(a.completedAt !== null) - Number(b.completedAt !== null));
  }

  private latestIn<Item>(runs: Run[], find: (place: string) => Item | undefined): Item[] {
    return [...new Set(runs.map(placeOf))].flatMap((place) => find(place) ?? []);
  }

  private async verificationsOf(taskId: string): Promise<KeyedEntry[]> {
    const entries: KeyedEntry[] = [];
    for (const latest of this.latestIn(this.runsOf(taskId), (place) => this.records.latestVerification(place))) {
      const judged = await this.verifier.withStaleness(this.records.runs.get(latest.runId), [latest]);
      entries.push(...judged.map(wording.verificationEntry));
    }
    return entries;
  }

  private runEntries(taskId: string, runs: Run[]): KeyedEntry[] {
    const standings = this.briefs.latest(taskId) ? this.notices.standings(taskId) : [];
    return runs.map((run) =>
      wording.runEntry(
        run,
        standings.find(({ runId }) => runId === run.runId),
      ),
    );
  }

  private briefOf(taskId: string): KeyedEntry[] {
    const brief = this.briefs.latest(taskId);
    return brief
      ? [{ key: 'brief', label: `revision ${brief.revision}`, body: this.redactor.text(this.briefs.textOf(brief)) }]
      : [];
  }

  /** The inbox has only the start of a text. */
  private decisionEntry(item: InboxItem): KeyedEntry {
    const { questions, childRequests, approvals } = this.records;
    const approval = approvals.find(item.id);
    const whole =
      questions.find(item.id)?.text ??
      childRequests.find(item.id)?.reason ??
      (approval && `${approval.action} ${approval.arguments}`);
    return wording.decisionEntry(item, whole ?? item.detail);
  }

  private answerEntry(question: Question): KeyedEntry {
    return wording.answerEntry(question, this.records.messages.get(question.answerMessageId!).payload!);
  }
}
