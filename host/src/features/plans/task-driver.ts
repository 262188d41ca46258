import { RpcError } from '@crewd/protocol';
import type { EventType, Plan, PlanTask, PlanWorker, Timer } from '@crewd/protocol';
import type { Service } from '../../core/feature.js';
import { isTransient } from '../../core/jobs.js';
import { Journal } from '../../core/journal/journal.js';
import { Log } from '../../core/journal/log.js';
import { Clock } from '../../system/clock.js';
import { SerialTask } from '../../system/concurrency.js';
import { service } from '../../system/injection.js';
import { withRemedy } from '../../system/remedies.js';
import { isLanded } from '../landing/index.js';
import { RETRY_MS, Scheduler } from '../queue/index.js';
import { CandidateChecks } from './candidates.js';
import { PlanStore } from './plan-store.js';
import { Retirement } from './retirement.js';
import { Review } from './review.js';
import { TaskLanding } from './task-landing.js';
import {
  askAgain,
  halt,
  hasBegun,
  hasRunning,
  isBusy,
  isDone,
  replaceWorker,
  retire,
  workersOf,
} from './task-states.js';
import type { TaskChanges } from './task-states.js';
import { WorkerOutcomes } from './worker-outcomes.js';

/** How often git may fail for one task in a row. It can be killed, or meet the lock of another git. */
const GIT_TRIES = 3;
/** The refusals that end when a person finishes what they are doing. */
const PERSONS_DOING = ['bad_config', 'run_busy'];

/** The events after which a task may have a next step. */
const MOVING: EventType[] = [
  'planTaskEvent',
  'runEvent',
  'runAttentionEvent',
  'adapterTurnEvent',
  'adapterProcessEvent',
  'messageEvent',
  'landingEvent',
  'verificationEvent',
];

/** Gives the changes that return a task to an author who answered an earlier prompt. */
function startOver(task: PlanTask, author: PlanWorker): TaskChanges {
  const next = { ...askAgain(author, 'task'), hasChanges: undefined, verificationId: undefined };
  const authors = task.authors.with(task.authors.indexOf(author), next);
  const progress = { stage: 'work', state: 'waiting', reason: 'its prompt has changed' } as const;
  return { ...progress, authors, reviewer: null, review: null, ...retire(task, [task.reviewer]) };
}

/**
 * Takes each task through its work, its review and its landing. Every step is chosen from the records alone, so a
 * daemon that starts after a crash goes on as the last one would have.
 */
@service()
export class TaskDriver implements Service {
  /** By task id, for the tasks that are being looked at. */
  private readonly loops = new Map<string, SerialTask>();
  private readonly retries = new Map<string, { timer: Timer; gitFailures: number }>();
  private hasStarted: boolean = false;

  constructor(
    private readonly journal: Journal,
    private readonly store: PlanStore,
    private readonly outcomes: WorkerOutcomes,
    private readonly candidates: CandidateChecks,
    private readonly review: Review,
    private readonly landing: TaskLanding,
    private readonly retirement: Retirement,
    private readonly scheduler: Scheduler,
    private readonly clock: Clock,
    private readonly log: Log,
  ) {}

  register(): void {
    this.journal.onCommit((envelopes) => {
      const moved = envelopes.flatMap(({ taskId, event }) => (MOVING.includes(event.type) && taskId) || []);
      for (const taskId of new Set(moved)) {
        const task = this.store.findTask(taskId);
        if (task && (hasBegun(task) || isBusy(task))) void this.advance(taskId);
      }
    });
  }

  start(): void {
    this.hasStarted = true;
    // A person may have landed a task of a plan that has ended.
    const tasks = [...this.store.open().flatMap((plan) => this.store.tasksOf(plan)), ...this.store.givenUp()];
    for (const task of tasks) if (isBusy(task) || (hasBegun(task) && !isDone(task))) void this.advance(task.taskId);
  }

  async stop(): Promise<void> {
    await Promise.all([...this.loops.values()].map((loop) => loop.run()));
    for (const { timer } of this.retries.values()) timer.cancel();
  }

  /** Resolves once a task has no step left that can be taken now. */
  async advance(taskId: string): Promise<void> {
    if (!this.hasStarted || !this.scheduler.isRunning) return;
    const loop =
      this.loops.get(taskId) ??
      new SerialTask(
        () => this.step(taskId),
        (error) => this.retry(taskId, error),
      );
    this.loops.set(taskId, loop);
    await loop.run();
    if (!loop.isRunning && this.loops.get(taskId) === loop) this.loops.delete(taskId);
  }

  private async step(taskId: string): Promise<void> {
    if (!this.scheduler.isRunning) return;
    const task = this.store.task(taskId);
    const changes = await this.next(this.store.get(task.plan), task).catch((error: unknown) =>
      this.handle(task, error),
    );
    this.retries.get(taskId)?.timer.cancel();
    this.retries.delete(taskId);
    const isChanged = Object.entries(changes).some(([key, value]) => task[key as keyof PlanTask] !== value);
    if (isChanged) await this.store.update(task, changes);
  }

  private async next(plan: Plan, task: PlanTask): Promise<TaskChanges> {
    if (task.retiredRunIds.length > 0) return this.removeRetired(plan, task);
    if (isDone(task)) return {};
    const landing = this.landing.find(plan, task);
    if (landing?.endedAt && isLanded(landing.state)) return this.landing.complete(task, landing);
    if (task.state === 'cancelled') return this.stopWork(plan, task);
    if (task.isHalted || task.state === 'blocked') return {};
    if (landing?.endedAt === null) return { state: 'landing', reason: null };

    const needs: (string | undefined)[] = [];
    for (const [index, worker] of workersOf(task).entries()) {
      if (worker.state !== 'running') continue;
      const { need, next } = await this.outcomes.of(plan, task, worker);
      if (next)
        return { ...replaceWorker(task, index, next), state: task.reviewer ? 'reviewing' : 'running', reason: null };
      needs.push(need);
    }
    const outdated = task.authors.find(
      (author) => author.state === 'answered' && !this.outcomes.knowsBrief(task, author),
    );
    if (outdated) return startOver(task, outdated);
    const changes = await this.nextOfStage(plan, task, landing);
    const needsPerson = needs.length > 0 && !needs.includes(undefined) && !changes.authors;
    return needsPerson ? { state: 'needsYou', reason: needs[0] } : changes;
  }

  private async nextOfStage(
    plan: Plan,
    task: PlanTask,
    landing: ReturnType<TaskLanding['find']>,
  ): Promise<TaskChanges> {
    if (task.authors.length > 1) return this.candidates.next(plan, task);
    if (task.stage === 'review') return this.review.next(task);
    if (task.stage === 'land') return this.landing.next(plan, task, landing);
    const { state, note } = task.authors[0]!;
    // A person's own landing that failed is of files that have been worked on since.
    if (state === 'answered')
      return { ...(await this.review.begin(task)), ...(landing && { landingId: landing.landingId }) };
    if (state === 'running') return { state, reason: null };
    if (state === 'waiting') return { state, reason: note ?? task.reason };
    return halt(state === 'stuck' ? 'needsYou' : state, note);
  }

  private async removeRetired(plan: Plan, task: PlanTask): Promise<TaskChanges> {
    const [runId, ...retiredRunIds] = task.retiredRunIds;
    const isReviewer = task.reviewerRunIds.includes(runId!);
    const reason = isReviewer ? 'its review is no longer needed' : 'another candidate was picked';
    await this.retirement.retire(runId!, reason, plan.requestedBy, isReviewer ? task.review?.tree : undefined);
    return { retiredRunIds };
  }

  /** Ends the runs and the landing of a cancelled task. Its authors' workspaces stay. */
  private async stopWork(plan: Plan, task: PlanTask): Promise<TaskChanges> {
    const landing = this.landing.find(plan, task);
    if (task.stage === 'land' && landing?.endedAt === null) await this.landing.cancel(plan, landing);
    if (task.reviewer) return { reviewer: null, stage: 'work', ...retire(task, [task.reviewer]) };
    if (!hasRunning(task)) return { stage: 'work' };
    const index = task.authors.findIndex(({ state }) => state === 'running');
    await this.retirement.end(task.authors[index]!.runId!, 'its task was cancelled', plan.requestedBy);
    const { next } = await this.outcomes.of(plan, task, task.authors[index]!);
    return replaceWorker(task, index, next!);
  }

  /** Halts a task for an error that a person must mend. Throws any other, to have the step tried again. */
  private handle(task: PlanTask, error: unknown): TaskChanges {
    const code = error instanceof RpcError ? error.data.code : 'internal_error';
    const mayRetryGit = code === 'git_failed' && (this.retries.get(task.taskId)?.gitFailures ?? 0) + 1 < GIT_TRIES;
    if (isTransient(error) || PERSONS_DOING.includes(code) || mayRetryGit || !this.scheduler.isRunning) throw error;
    if (code === 'internal_error') this.log.failure('plan_task_failed', error);
    // A workspace that cannot be removed stays in the inbox, and holds nothing up.
    if (task.retiredRunIds.length > 0) return { retiredRunIds: task.retiredRunIds.slice(1) };
    const landingId = this.landing.find(this.store.get(task.plan), task)?.landingId ?? task.landingId;
    return task.isHalted ? {} : { ...halt('needsYou', withRemedy(error)), landingId };
  }

  private retry(taskId: string, error: unknown): void {
    const known = this.retries.get(taskId);
    known?.timer.cancel();
    if (!this.scheduler.isRunning) return;
    const gitFailures =
      (known?.gitFailures ?? 0) + Number(error instanceof RpcError && error.data.code === 'git_failed');
    this.retries.set(taskId, { gitFailures, timer: this.clock.after(RETRY_MS, () => void this.advance(taskId)) });
  }
}
