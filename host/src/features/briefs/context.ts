import { LIMITS, RpcError } from '@crewd/protocol';
import type { Envelope, Params, Question, Result, Run } from '@crewd/protocol';
import { FEATURES } from '../../core/feature.js';
import type { Feature, Service } from '../../core/feature.js';
import { EventReader } from '../../core/journal/event-reader.js';
import { Journal } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { Redactor } from '../../core/journal/redactor.js';
import type { Router } from '../../core/rpc/router.js';
import { hashJson } from '../../system/hashes.js';
import { inject, service } from '../../system/injection.js';
import { clipDetail, entriesOf } from '../inbox/index.js';
import { latestReport, latestVerification, workspaceKey } from '../landing/index.js';
import { Verifier } from '../landing/index.js';
import { BriefNotices } from './brief-notices.js';
import { BriefStore } from './brief-store.js';
import type { KeyedEntry } from './context-wording.js';
import { fitSections } from './fitting.js';
import { NOTES } from './notes.js';
import * as wording from './context-wording.js';

type Request = Params<'task/context'>;

/** The default size of a view. With the JSON around it, a reply stays under 4 KB. */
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

/** Gives the keys of the context entries that an event changes, if any. */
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

/** Summarizes a task for a reader who is new to it, in a bounded number of bytes. */
@service()
export class TaskContext implements Service {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly events: EventReader,
    private readonly redactor: Redactor,
    private readonly briefs: BriefStore,
    private readonly notices: BriefNotices,
    private readonly verifier: Verifier,
    @inject(FEATURES) private readonly features: Feature[],
  ) {}

  register(router: Router): void {
    router.add('task/context', 'read', (params) => this.view(params));
  }

  async view({ taskId, role = 'leader', since, maxChars = DEFAULT_BYTES }: Request): Promise<Result<'task/context'>> {
    this.records.tasks.get(taskId);
    // Reads the sequence first, so that events during the reading of workspaces are shown twice rather than never.
    const sequence = this.journal.lastSequence;
    const verifications = await this.verificationsOf(taskId);
    const runs = this.runsOf(taskId);
    const waiting = entriesOf(this.features, this.records, taskId).filter(({ kind }) => kind !== 'work');
    const answered = runs
      .flatMap(({ runId }) => this.records.questions.all({ runId, ofPeer: false }).toReversed())
      .filter(({ answerMessageId }) => answerMessageId !== null);
    const unapplied = answered.filter(
      ({ state, runId }) => state === 'submitted' && this.records.runs.get(runId).completedAt === null,
    );
    const open = [...waiting, ...unapplied.map(({ questionId: id }) => ({ kind: 'answered, not yet applied', id }))];
    // The digest detects changes that have no event, such as an edit that makes a verification stale.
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
      decisions: () =>
        waiting
          .filter(({ kind }) => kind !== 'report')
          .map((item) => wording.decisionEntry(item, item.fullText ?? clipDetail(item.detail))),
      answers: () => [...new Set([...unapplied, ...answered])].map((question) => this.answerEntry(question)),
      reports: () => this.latestIn(runs, (workspace) => latestReport(this.records, workspace)).map(wording.reportEntry),
      verifications: () => verifications,
      notes: () => this.records.table(NOTES).all({ taskId }).toReversed().map(wording.noteEntry),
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
    const afterSequence = Number.parseInt(cursor);
    if (afterSequence > this.journal.lastSequence) {
      throw new RpcError('cursor_unknown', `the cursor ${cursor} is not from this journal`, 'Leave it out.');
    }
    return new Set(Array.from(this.events.envelopes({ taskId, afterSequence }), keysChangedBy).flat());
  }

  /** Gives a task's runs, open ones first, and newest first within each group. */
  private runsOf(taskId: string): Run[] {
    const runs = this.records.runs.all({ taskId }).toReversed();
    return runs.toSorted((a, b) => Number(a.completedAt !== null) - Number(b.completedAt !== null));
  }

  private latestIn<Item>(runs: Run[], find: (workspace: string) => Item | undefined): Item[] {
    return [...new Set(runs.map(workspaceKey))].flatMap((workspace) => find(workspace) ?? []);
  }

  private async verificationsOf(taskId: string): Promise<KeyedEntry[]> {
    const entries: KeyedEntry[] = [];
    for (const latest of this.latestIn(this.runsOf(taskId), (workspace) =>
      latestVerification(this.records, workspace),
    )) {
      const checked = await this.verifier.withStaleness(this.records.runs.get(latest.runId), [latest]);
      entries.push(...checked.map(wording.verificationEntry));
    }
    return entries;
  }

  private runEntries(taskId: string, runs: Run[]): KeyedEntry[] {
    const statusOfRuns = this.briefs.latest(taskId) ? this.notices.statusOfRuns(taskId) : [];
    return runs.map((run) =>
      wording.runEntry(
        run,
        statusOfRuns.find(({ runId }) => runId === run.runId),
      ),
    );
  }

  private briefOf(taskId: string): KeyedEntry[] {
    const brief = this.briefs.latest(taskId);
    return brief
      ? [{ key: 'brief', label: `revision ${brief.revision}`, body: this.redactor.text(this.briefs.textOf(brief)) }]
      : [];
  }

  private answerEntry(question: Question): KeyedEntry {
    return wording.answerEntry(question, this.records.messages.get(question.answerMessageId!).payload!);
  }
}
