import type { Plan, PlanTask } from '@crewd/protocol';
import { Journal } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { service } from '../../system/injection.js';
import { listFiles } from '../landing/index.js';
import { describeOutages, FOR_A_PLACE, Quotas } from '../queue/index.js';
import { costOfRuns, sumOf } from './costs.js';
import { PlanStore } from './plan-store.js';
import type { Status } from './plan-wording.js';
import { actionsForPlan, actionsForTask, openRunsOf, withCommands } from './remedies.js';
import { ALL_WAIT, hasBegun, hasRunning, isBusy, isDone, waitingIn, workersOf } from './task-states.js';

/** A plan as people and leaders are shown it. */
@service()
export class PlanStatus {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly store: PlanStore,
    private readonly quotas: Quotas,
  ) {}

  of(name: string): Status {
    const plan = this.store.get(name);
    return this.describe(plan, this.store.tasksOf(plan));
  }

  describe(plan: Plan, stored: PlanTask[]): Status {
    const { name, onto, state, reason, maxCostUsd } = plan;
    const done = new Set(stored.filter(isDone).map(({ id }) => id));
    const tasks = stored.map((task) => this.describeTask(plan, task, done));
    return {
      name,
      onto,
      state,
      reason,
      maxCostUsd,
      isBusy: stored.some(isBusy),
      cost: sumOf(tasks.map(({ cost }) => cost)),
      ...withCommands(actionsForPlan(plan)),
      tasks,
      sequence: this.journal.lastSequence,
    };
  }

  private describeTask(plan: Plan, task: PlanTask, done: Set<string>): Status['tasks'][number] {
    const { id, taskId, title, state, after, runIds, landed, isHalted, reviewer } = task;
    const shown = reviewer && state === 'reviewing' ? [reviewer] : task.authors;
    return {
      id,
      taskId,
      title,
      state,
      after,
      runIds,
      cost: hasRunning(task) ? costOfRuns(this.records.runs.all({ taskId })) : task.cost,
      adapters: shown.map(({ runId, adapters }) => (runId && this.records.runs.find(runId)?.adapter) ?? adapters[0]!),
      reason: this.whyWaiting(plan, task, done) ?? task.reason,
      commit: landed?.commits ? landed.commit : null,
      hasRequest: state === 'needsYou' && !isHalted && openRunsOf(this.records, task).length > 0,
      ...withCommands(actionsForTask(this.records, task)),
    };
  }

  private whyWaiting(plan: Plan, task: PlanTask, done: Set<string>): string | undefined {
    const [worker] = waitingIn(task);
    if (!worker || workersOf(task).some(({ state }) => state === 'running')) return undefined;
    const before = hasBegun(task) ? [] : task.after.filter((id) => !done.has(id));
    if (before.length > 0) return `it is after ${listFiles(before)}`;
    if (plan.state === 'held' || plan.state === 'paused') return `the plan is ${plan.state}`;
    const quota = describeOutages({ adapters: worker.adapters, askedAt: plan.resumedAt }, this.quotas.outages());
    return quota?.reason ?? (plan.reason === ALL_WAIT ? ALL_WAIT : FOR_A_PLACE);
  }
}
