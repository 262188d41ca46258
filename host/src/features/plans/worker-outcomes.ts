import { describeOutcome, inWords } from '@crewd/protocol';
import type { Plan, PlanTask, PlanWorker, Run } from '@crewd/protocol';
import type { Service } from '../../core/feature.js';
import { Jobs, STOPPED } from '../../core/jobs.js';
import { Records } from '../../core/journal/records.js';
import { isUndelivered } from '../../core/messages/delivery.js';
import { RunEndings } from '../../core/runs/run-methods.js';
import { hasOpenTurn } from '../../core/runs/state-machine.js';
import { Launches } from '../../core/sessions/launches.js';
import { Clock } from '../../system/clock.js';
import { service } from '../../system/injection.js';
import { shortId } from '../../system/text.js';
import { describeOutages, Quotas } from '../queue/index.js';
import { PlanStore } from './plan-store.js';

/** What has become of a worker's run: it goes on, with or without a need for a person, or the worker is now `next`. */
export type Outcome = { need?: string; next?: undefined } | { need?: undefined; next: PlanWorker };

/** Reads how a plan's runs stand, and ends each once its turn is over. That frees its worker's memory and its place. */
@service()
export class WorkerOutcomes implements Service {
  private startedAt: string = '';

  constructor(
    private readonly records: Records,
    private readonly endings: RunEndings,
    private readonly launches: Launches,
    private readonly quotas: Quotas,
    private readonly store: PlanStore,
    private readonly jobs: Jobs,
    private readonly clock: Clock,
  ) {}

  start(): void {
    this.startedAt = this.clock.timestamp();
  }

  async of(plan: Plan, task: PlanTask, worker: PlanWorker): Promise<Outcome> {
    const runId = worker.runId!;
    const open = this.records.runs.get(runId);
    if (open.completedAt === null) {
      const need = this.needOf(open);
      if (need !== null) return { need };
      const hasAnswered = this.records.lastTurnOf(open)?.outcome === 'normal';
      const reason = hasAnswered ? 'it has answered' : STOPPED;
      await this.endings.end(
        runId,
        hasAnswered ? 'succeeded' : 'failed',
        reason,
        plan.requestedBy,
        (run) => run.completedAt === null && run.turns === open.turns && this.needOf(run) === null,
      );
    }
    const run = this.records.runs.get(runId);
    if (run.completedAt === null) return {};
    // Waits for a start that is still removing its workspace, or a worker that is still exiting.
    await this.jobs.untilFree(`run:${runId}`);
    const isKept = run.leaseId !== undefined && this.records.leases.get(run.leaseId).state !== 'released';
    const known = { ...worker, leaseId: isKept ? run.leaseId! : worker.leaseId };
    return { next: { ...known, ...this.judge(plan, task, worker, run) } };
  }

  /** Whether an author has been given its task's brief as it is now. */
  knowsBrief({ taskId }: PlanTask, { leaseId }: PlanWorker): boolean {
    const { briefRevision } = this.records.tasks.get(taskId);
    return this.records.runs
      .all({ taskId })
      .some((run) => run.leaseId === leaseId && run.adoptedBriefRevision === briefRevision);
  }

  /** What an open run needs of a person. Undefined while it works, and null once it is to be ended. */
  private needOf(run: Run): string | undefined | null {
    const { runId, attention, state, turns } = run;
    const isLive = this.launches.isLive(runId);
    const isError = attention?.kind === 'quota' || attention?.kind === 'apiError';
    if (attention && !isError) return `${inWords(attention.kind)}: ${attention.detail}`;
    if (hasOpenTurn(run) || state === 'waitingPeer' || this.records.pendingMessages(runId).length > 0) return undefined;
    const message = this.records.messages.last({ runId, sender: 'leader' });
    if (turns === 0)
      return isUndelivered(message?.deliveryState) ? `its prompt may not have arrived: ${message!.reason}` : undefined;
    const turn = this.records.lastTurnOf(run)!;
    // A person who has interrupted the worker may be about to tell it something else.
    const isOver = turn.outcome === 'normal' || isError || (turn.outcome === 'interrupted' && !isLive);
    return isOver ? null : describeOutcome({ ...turn, outcome: turn.outcome! });
  }

  private judge(
    plan: Plan,
    task: PlanTask,
    worker: PlanWorker,
    run: Run,
  ): Pick<PlanWorker, 'state' | 'note'> & Partial<PlanWorker> {
    const { runId, adapter, state, reason, completedAt } = run;
    const turn = this.records.lastTurnOf(run);
    const because = (text: string): Pick<PlanWorker, 'note'> => ({ note: this.store.reasonOf(text) });
    if (state === 'cancelled' && reason !== STOPPED)
      return { state: 'cancelled', ...because(`run ${shortId(runId)} was cancelled`) };
    if (state === 'succeeded') {
      const isWhole = turn?.outcome === 'normal';
      return isWhole
        ? { state: 'answered', note: null }
        : { state: 'stuck', ...because(`run ${shortId(runId)} was finished before it answered`) };
    }
    if (turn?.outcome === 'quota') {
      const quota = describeOutages({ adapters: worker.adapters, askedAt: plan.resumedAt }, this.quotas.outages());
      return {
        state: quota?.hasEnd === false ? 'stuck' : 'waiting',
        ...because(quota?.reason ?? `${adapter} ran out of quota`),
      };
    }
    if (turn?.outcome === 'apiError') {
      const apiErrors = worker.apiErrors + 1;
      const note = because(describeOutcome({ ...turn, outcome: 'apiError' }));
      return { state: apiErrors < task.terms.attempts ? 'waiting' : 'failed', apiErrors, ...note };
    }
    // A run that ended before this daemon had started was ended by the last one's stop or death.
    const isCutShort =
      reason?.startsWith(STOPPED) === true ||
      completedAt! <= this.startedAt ||
      (turn?.outcome === 'interrupted' && turn.reason === STOPPED);
    return isCutShort
      ? { state: 'waiting', ...because('the daemon stopped') }
      : { state: 'failed', ...because(reason ?? `its run was ${state}`) };
  }
}
