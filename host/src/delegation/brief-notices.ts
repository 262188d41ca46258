import type { BriefStanding, Envelope, Message, Result, Run } from '@crewd/protocol';
import { messageOf, RpcError } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { Mailroom } from '../conversation/mailroom.js';
import { Journal } from '../journal/journal.js';
import { Log } from '../journal/log.js';
import { Records } from '../journal/records.js';
import { Launches } from '../launching/launches.js';
import { RunEditors } from '../runs/run-editor.js';
import type { RunEditor } from '../runs/run-editor.js';
import { SerialTask } from '../system/serial-task.js';
import { briefNotice } from './briefing.js';

function mayOweNotice({ event: { type, payload } }: Envelope): boolean {
  const isStart = type === 'adapterProcessEvent' && payload.kind === 'adapterProcessStarted';
  return isStart || type === 'briefRevised' || type === 'policyViolationDecided';
}

/**
 * Brings word of a revised brief to live workers, and takes their receipts. What is owed is worked out from the records
 * each time, so a crash between a revision and its notices loses none.
 */
@singleton()
export class BriefNotices {
  private readonly sweep = new SerialTask(
    () => this.tellAll(),
    (error) => this.log.failure('notice_failed', error),
  );

  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly editors: RunEditors,
    private readonly launches: Launches,
    private readonly mailroom: Mailroom,
    private readonly log: Log,
  ) {}

  /** Call it once the live workers are adopted. */
  start(): void {
    this.journal.onCommit((envelopes) => {
      if (envelopes.some(mayOweNotice)) this.sweep.request();
    });
    this.sweep.request();
  }

  /** Resolves once every notice that can be sent now is recorded. */
  flush(): Promise<void> {
    return this.sweep.run();
  }

  standings(taskId: string): BriefStanding[] {
    return this.records.runs.all({ 'task_id = ?': taskId, 'ended = ?': false }).map((run) => this.standingOf(run));
  }

  adopt({ runId, taskId }: Run, revision: number): Promise<Result<'coordination/briefAdopt'>> {
    return this.editors.commit(runId, (editor) => {
      const latest = this.records.tasks.get(taskId).briefRevision;
      if (revision !== latest) {
        const cause =
          latest === null ? 'your task has no brief' : `your brief is at revision ${latest}, not ${revision}`;
        throw new RpcError('invalid_params', cause, 'Read it with crew_task, and adopt the revision that you get.');
      }
      if (editor.requireOpen().adoptedBriefRevision !== revision) {
        editor.append({ type: 'briefAdopted', payload: { revision } });
        this.withdrawNotice(editor, `revision ${revision} was adopted first`);
      }
      return { revision, sequence: this.journal.lastSequence };
    });
  }

  private standingOf(run: Run): BriefStanding {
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
      reason: this.obstacleTo(run) ?? notice?.reason ?? 'its notice is not yet recorded',
    };
  }

  private obstacleTo({ runId, flags, state }: Run): string | undefined {
    const launch = this.launches.find(runId);
    const { workerTools, steering } = launch?.standing.capabilities ?? {};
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

  private isOwedNotice(run: Run): boolean {
    return this.standingOf(run).status === 'pending' && this.obstacleTo(run) === undefined;
  }

  private async tellAll(): Promise<void> {
    const owed = this.records.runs.all({ 'ended = ?': false }).filter((run) => this.isOwedNotice(run));
    await Promise.all(owed.map((run) => this.tell(run)));
  }

  private async tell({ runId, taskId }: Run): Promise<void> {
    const revision = this.records.tasks.get(taskId).briefRevision!;
    const alongside = (editor: RunEditor, messageId: string): void => {
      if (!this.isOwedNotice(editor.run)) throw new Error('it has adopted that revision since');
      this.withdrawNotice(editor, `revision ${revision} replaced it`);
      editor.append({ type: 'briefSubmitted', payload: { revision, messageId } });
    };
    await this.mailroom
      .post({ runId, kind: 'followUp', sender: 'crew', payload: briefNotice(revision), onlyIfLive: true, alongside })
      .catch((error: unknown) => this.log.write('info', 'notice_dropped', `run ${runId}: ${messageOf(error)}`));
  }

  /** One that has not gone out would only cost a turn. A first prompt that mentions the brief is not Crew's to take back. */
  private withdrawNotice(editor: RunEditor, reason: string): void {
    const notice = this.noticeTo(editor.run);
    if (notice?.sender === 'crew' && notice.deliveryState === 'recorded')
      editor.setDelivery(notice.messageId, 'failed', reason);
  }
}
