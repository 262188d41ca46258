import type { Envelope, Plan, PlanTask } from '@crewd/protocol';
import type { Service, ShutdownRequest } from '../../core/feature.js';
import { Hooks } from '../../core/hooks.js';
import { Jobs } from '../../core/jobs.js';
import { Journal } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { Clock } from '../../system/clock.js';
import { service } from '../../system/injection.js';
import { describeHold, describeOutages, isReady, RANK, Scheduler } from '../queue/index.js';
import type { Conditions, Startable, WorkSource } from '../queue/index.js';
import { countedUsdOf, describeUsd } from './costs.js';
import { PlanStore } from './plan-store.js';
import {
  ALL_WAIT,
  hasBegun,
  hasRunning,
  isBusy,
  isDone,
  isGivenUp,
  machinesFor,
  waitingIn,
  workersOf,
} from './task-states.js';
import { WorkerStarts } from './worker-starts.js';

/**
 * How many tasks may wait to land, for each place, before no new one starts. Each holds a workspace, and the further
 * behind it falls the likelier it is to conflict.
 */
const LANDINGS_A_PLACE = 4;

type PlanState = Pick<Plan, 'state'> & { reason: string | null };

function idsDone(tasks: PlanTask[]): Set<string> {
  return new Set(tasks.filter(isDone).map(({ id }) => id));
}

/** Gives, for each task that has not begun, the id of a task before it that will not land. */
function findBlockers(tasks: PlanTask[]): Map<string, string> {
  const blockers = new Map<string, string>();
  const lost = new Set(tasks.flatMap((task) => (isGivenUp(task) && task.state !== 'blocked' ? task.id : [])));
  if (lost.size === 0) return blockers;
  // A task's chain is longer than that of any task after it.
  for (const task of tasks.toSorted((a, b) => b.chain - a.chain)) {
    const isOpen = !hasBegun(task) && (task.state === 'waiting' || task.state === 'blocked');
    const before = isOpen ? task.after.find((id) => lost.has(id) || blockers.has(id)) : undefined;
    if (before !== undefined) blockers.set(task.id, blockers.get(before) ?? before);
  }
  return blockers;
}

/** Why a plan lacks its submitter's environment. */
function whyHeld({ state, reason, endedAt, isStopped }: Plan): string {
  if (state === 'held') return reason!;
  return endedAt === null ? describeHold(isStopped) : 'it had ended, and your environment is never stored';
}

/** Keeps each plan's state up to date, and offers its ready tasks to the scheduler. */
@service()
export class PlanProgress implements Service, WorkSource {
  /** The plans whose tasks have changed. One that has ended opens again if a person lands a task by hand. */
  private readonly touched = new Set<string>();
  private releaseHold: (() => void) | undefined;

  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly store: PlanStore,
    private readonly starts: WorkerStarts,
    private readonly scheduler: Scheduler,
    private readonly hooks: Hooks,
    private readonly jobs: Jobs,
    private readonly clock: Clock,
  ) {}

  register(): void {
    this.scheduler.add(this);
    this.hooks.add({
      runsInUse: () => this.store.open().flatMap((plan) => this.store.tasksOf(plan).flatMap(({ runIds }) => runIds)),
    });
    this.journal.onCommit((envelopes: Envelope[]) => {
      for (const { event } of envelopes) if (event.type === 'planTaskEvent') this.touched.add(event.payload.task.plan);
    });
  }

  start(): Promise<void> {
    return this.scheduler.refresh();
  }

  async stop({ successor }: ShutdownRequest): Promise<void> {
    await this.scheduler.refresh();
    if (successor) return;
    const held = { state: 'held', reason: this.store.reasonOf(describeHold(true)), isStopped: true } as const;
    await this.journal
      .commit((change) => {
        for (const plan of this.store.open())
          if (plan.state !== 'cancelled' && !plan.isStopped && (this.store.envOf(plan) || plan.state === 'running'))
            this.store.savePlan(change, { ...plan, ...held });
      })
      .catch(() => undefined);
  }

  hasWork(): boolean {
    return this.releaseHold !== undefined || this.touched.size > 0 || this.store.open().length > 0;
  }

  async update(conditions: Conditions): Promise<void> {
    const names = new Set([...this.store.open().map(({ name }) => name), ...this.touched]);
    this.touched.clear();
    for (const name of names) {
      await this.block(this.store.get(name));
      await this.settle(this.store.get(name), conditions);
    }
    const release = this.releaseHold;
    const isNeeded = (plan: Plan): boolean => this.store.envOf(plan) !== undefined || plan.state === 'running';
    this.releaseHold = this.store.open().some(isNeeded) ? this.jobs.hold() : undefined;
    release?.();
  }

  waiting({ limits, machines }: Conditions): Startable[] {
    return this.store.open().flatMap((plan) => {
      const tasks = this.store.tasksOf(plan);
      if (plan.state !== 'running' || !this.store.envOf(plan) || this.whyOverBudget(plan, tasks)) return [];
      const landings = tasks.filter(({ state }) => state === 'landing').length;
      const isBackedUp = landings >= LANDINGS_A_PLACE * limits!.maxConcurrentWorkers;
      const shared = { since: plan.createdAt, askedAt: plan.resumedAt, done: idsDone(tasks) };
      return tasks.flatMap((task) => {
        const isBegun = hasBegun(task);
        return (isBackedUp && !isBegun ? [] : waitingIn(task)).map((worker): Startable => {
          const index = workersOf(task).indexOf(worker);
          return {
            key: `${task.taskId}/${index}`,
            rank: isBegun ? RANK.begun : RANK.task,
            chain: task.chain,
            after: isBegun ? [] : task.after,
            adapters: worker.adapters,
            machines: task.terms.on && machinesFor(this.records, task, worker, { machines }),
            start: (adapter, machine) => this.starts.begin({ plan, task, index, adapter, machine }),
            ...shared,
          };
        });
      });
    });
  }

  /** Says how a plan has reached its budget, if it has. */
  whyOverBudget({ maxCostUsd }: Pick<Plan, 'maxCostUsd'>, tasks: PlanTask[]): string | undefined {
    if (maxCostUsd === null) return undefined;
    const countedFor = (task: PlanTask): number =>
      hasRunning(task) ? countedUsdOf(this.records.runs.all({ taskId: task.taskId })) : task.countedUsd;
    if (tasks.reduce((sum, task) => sum + countedFor(task), 0) < maxCostUsd - Number.EPSILON * tasks.length)
      return undefined;
    const hasUnknown = tasks.some(({ cost }) => cost.unknownRuns > 0);
    return `it has reached its budget of ${describeUsd(maxCostUsd)}${hasUnknown ? ', counting tokens with no known price at a high one' : ''}`;
  }

  /** Blocks the tasks that are after one which will not land, and frees those that no longer are. */
  private async block(plan: Plan): Promise<void> {
    const tasks = this.store.tasksOf(plan);
    const blockers = findBlockers(tasks);
    const updates = tasks.flatMap((task) => {
      const blocker = blockers.get(task.id);
      if (blocker === undefined)
        return task.state === 'blocked' ? this.store.update(task, { state: 'waiting', reason: null }) : [];
      const reason = `it is after ${blocker}, which did not land`;
      return task.reason === reason ? [] : this.store.update(task, { state: 'blocked', reason });
    });
    await Promise.all(updates);
  }

  private async settle(plan: Plan, conditions: Conditions): Promise<void> {
    const tasks = this.store.tasksOf(plan);
    const { state, reason: why } = this.stateOf(plan, tasks, conditions);
    const reason = why === null ? null : this.store.reasonOf(why);
    const hasEnded = ['done', 'failed', 'cancelled'].includes(state) && !tasks.some(isBusy);
    if (state === plan.state && reason === plan.reason && hasEnded === (plan.endedAt !== null)) return;
    await this.journal.commit((change) => {
      const stored = this.store.get(plan.name);
      // A submission, a resume or a cancel that came in between is followed by a pass of its own.
      const isCurrent = stored.resumedAt === plan.resumedAt && stored.state === plan.state;
      if (isCurrent)
        this.store.savePlan(change, { ...stored, state, reason, endedAt: hasEnded ? this.clock.timestamp() : null });
    });
  }

  private stateOf(plan: Plan, tasks: PlanTask[], { outages, problem, isFull }: Conditions): PlanState {
    const isAtWork = tasks.some(isBusy);
    if (tasks.every(isDone) && !isAtWork) return { state: 'done', reason: null };
    if (plan.state === 'cancelled') return { state: 'cancelled', reason: null };
    const waiting = tasks.filter((task) => waitingIn(task).length > 0);
    const pause = waiting.length > 0 ? (problem ?? this.whyOverBudget(plan, tasks)) : undefined;
    if (pause !== undefined) return { state: 'paused', reason: pause };
    if (waiting.length > 0 && !this.store.envOf(plan)) return { state: 'held', reason: whyHeld(plan) };
    if (isAtWork) return { state: 'running', reason: null };
    const done = idsDone(tasks);
    const quotas = waiting
      .filter((task) => hasBegun(task) || isReady({ after: task.after, done }))
      .flatMap(waitingIn)
      .map(({ adapters }) => describeOutages({ adapters, askedAt: plan.resumedAt }, outages));
    if (quotas.some((quota) => quota?.hasEnd !== false))
      return isFull ? { state: 'needsYou', reason: ALL_WAIT } : { state: 'running', reason: null };
    if (tasks.every((task) => isDone(task) || isGivenUp(task))) return { state: 'failed', reason: null };
    return { state: 'needsYou', reason: quotas[0]?.reason ?? null };
  }
}
