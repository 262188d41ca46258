import { messageOf, RpcError } from '@crewd/protocol';
import type { BriefStanding, Envelope, Message, Result, Run } from '@crewd/protocol';
import type { Service } from '../../core/feature.js';
import { Hooks } from '../../core/hooks.js';
import { Journal } from '../../core/journal/journal.js';
import { Log } from '../../core/journal/log.js';
import { Records } from '../../core/journal/records.js';
import { MessageService } from '../../core/messages/message-service.js';
import { RunEditors } from '../../core/runs/run-editor.js';
import type { RunEditor } from '../../core/runs/run-editor.js';
import { Launches } from '../../core/sessions/launches.js';
import { SerialTask } from '../../system/concurrency.js';
import { service } from '../../system/injection.js';

// What Crew itself tells a worker about its brief. The brief's own text never travels this way.

const HOW = 'Read it with crew_task, then confirm with crew_brief_adopt.';

/** Words a notice with the revision first, since a receipt is recognised by the start of its message. */
function noticeText(revision: number): string {
  return `Revision ${revision} of your task's brief has been issued. ${HOW} Keep the work that still fits it.`;
}

function mayCallForNotice({ event: { type, payload } }: Envelope): boolean {
  const isStart = type === 'adapterProcessEvent' && payload.kind === 'adapterProcessStarted';
  return isStart || type === 'briefRevised' || type === 'policyViolationDecided';
}

/**
 * Tells live workers of a revised brief, and records their adoption of it. The notices to send are worked out from the
 * records each time, so a crash after a revision loses none.
 */
@service()
export class BriefNotices implements Service {
  private readonly sweep = new SerialTask(
    () => this.notifyAll(),
    (error) => this.log.failure('notice_failed', error),
  );

  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly editors: RunEditors,
    private readonly launches: Launches,
    private readonly messages: MessageService,
    private readonly log: Log,
    private readonly hooks: Hooks,
  ) {}

  register(): void {
    this.hooks.add({
      runStarting: (change, { runId, messageId, hasWorkerTools }) => {
        const editor = this.editors.open(change, runId);
        const revision = this.records.tasks.get(editor.run.taskId).briefRevision;
        const isKnown = revision === null || revision === editor.run.adoptedBriefRevision;
        if (!isKnown && messageId !== undefined && hasWorkerTools)
          editor.append({ type: 'briefSubmitted', payload: { revision, messageId } });
      },
      promptAddition: ({ briefNotice }) =>
        briefNotice ? `Your task has a brief, at revision ${briefNotice.revision}. ${HOW}` : undefined,
    });
  }

  start(): void {
    this.journal.onCommit((envelopes) => {
      if (envelopes.some(mayCallForNotice)) this.sweep.request();
    });
    this.sweep.request();
  }

  /** Resolves once every notice that can be sent now is recorded. */
  flush(): Promise<void> {
    return this.sweep.run();
  }

  statusOfRuns(taskId: string): BriefStanding[] {
    return this.records.runs.all({ taskId, ended: false }).map((run) => this.statusOf(run));
  }

  adopt({ runId, taskId }: Run, revision: number): Promise<Result<'coordination/briefAdopt'>> {
    return this.editors.commit(runId, (editor) => {
      const latest = this.records.tasks.get(taskId).briefRevision;
      if (revision !== latest) {
        const cause =
          latest === null ? 'your task has no brief' : `your brief is at revision ${latest}, not ${revision}`;
        throw new RpcError('stale_revision', cause, 'Read it with crew_task, and adopt the revision that you get.');
      }
      if (editor.requireOpen().adoptedBriefRevision !== revision) {
        editor.append({ type: 'briefAdopted', payload: { revision } });
        this.withdrawNotice(editor, `revision ${revision} was adopted first`);
      }
      return { revision, sequence: this.journal.lastSequence };
    });
  }

  private statusOf(run: Run): BriefStanding {
    const { runId, adoptedBriefRevision: adoptedRevision } = run;
    const latest = this.records.tasks.get(run.taskId).briefRevision;
    const known = { runId, adoptedRevision, deliveryState: null, reason: null };
    if (adoptedRevision === latest) return { ...known, status: 'confirmed' };
    const notice = run.briefNotice?.revision === latest ? this.noticeTo(run) : undefined;
    if (notice && notice.deliveryState !== 'failed')
      return { ...known, status: 'submitted', deliveryState: notice.deliveryState };
    return {
      ...known,
      status: 'pending',
      reason: this.whyUnreachable(run) ?? notice?.reason ?? 'its notice is not yet recorded',
    };
  }

  private whyUnreachable({ runId, flags, state, machine }: Run): string | undefined {
    if (machine !== undefined) return `${machine} has yet to tell it`;
    const launch = this.launches.find(runId);
    const { workerTools, steering } = launch?.effective.capabilities ?? {};
    if (workerTools === false) return 'its adapter has no worker tools, so it cannot read a brief';
    if (!launch?.live || !launch.process) {
      const isStarting = state === 'queued' || state === 'starting';
      return isStarting ? 'its worker has not started' : 'its worker is stopped, and is told once a message resumes it';
    }
    if (steering === 'none') return 'its adapter takes no follow-up';
    return flags.policyQuarantined ? 'it is quarantined' : undefined;
  }

  private noticeTo({ briefNotice: notice }: Run): Message | undefined {
    return notice ? this.records.messages.get(notice.messageId) : undefined;
  }

  private needsNotice(run: Run): boolean {
    return this.statusOf(run).status === 'pending' && this.whyUnreachable(run) === undefined;
  }

  private async notifyAll(): Promise<void> {
    const runs = this.records.openRuns().filter((run) => this.needsNotice(run));
    await Promise.all(runs.map((run) => this.tell(run)));
  }

  private async tell({ runId, taskId }: Run): Promise<void> {
    const revision = this.records.tasks.get(taskId).briefRevision!;
    const alongside = (editor: RunEditor, messageId: string): void => {
      if (!this.needsNotice(editor.run)) throw new Error('it has adopted that revision since');
      this.withdrawNotice(editor, `revision ${revision} replaced it`);
      editor.append({ type: 'briefSubmitted', payload: { revision, messageId } });
    };
    await this.messages
      .post({ runId, kind: 'followUp', sender: 'crew', payload: noticeText(revision), onlyIfLive: true, alongside })
      .catch((error: unknown) => this.log.write('info', 'notice_dropped', `run ${runId}: ${messageOf(error)}`));
  }

  /**
   * Withdraws a notice that has not been sent, since it would only cost a turn. A first prompt that mentions the brief
   * is never withdrawn.
   */
  private withdrawNotice(editor: RunEditor, reason: string): void {
    const notice = this.noticeTo(editor.run);
    if (notice?.sender === 'crew' && notice.deliveryState === 'recorded')
      editor.setDelivery(notice.messageId, 'failed', reason);
  }
}
