import { LOCAL } from '@crewd/protocol';
import type { Plan, PlanTask } from '@crewd/protocol';
import { SettingsSource } from '../../core/config/settings-source.js';
import { Journal } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { service } from '../../system/injection.js';
import { listFiles } from '../landing/index.js';
import { MachineCapacity } from '../machines/index.js';
import { describeOutages, FOR_A_PLACE, Quotas } from '../queue/index.js';
import { costOfRuns, sumOf } from './costs.js';
import { PlanStore } from './plan-store.js';
import type { Status } from './plan-wording.js';
import { actionsForPlan, actionsForTask, openRunsOf, withCommands } from './remedies.js';
import { ALL_WAIT, hasBegun, hasRunning, isBusy, isDone, machinesFor, waitingIn, workersOf } from './task-states.js';

/** A plan as people and leaders are shown it. */
@service()
export class PlanStatus {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly store: PlanStore,
    private readonly quotas: Quotas,
    private readonly capacity: MachineCapacity,
    private readonly settings: SettingsSource,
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
    const runs = shown.map(({ runId }) => (runId === null ? undefined : this.records.runs.find(runId)));
    return {
      id,
      taskId,
      title,
      state,
      after,
      runIds,
      cost: hasRunning(task) ? costOfRuns(this.records.runs.all({ taskId })) : task.cost,
      adapters: shown.map(({ adapters }, index) => runs[index]?.adapter ?? adapters[0]!),
      ...(runs.some((run) => run?.machine) && { machines: runs.map((run) => run?.machine ?? LOCAL) }),
      reason:
        this.whyWaiting(plan, task, done) ?? runs.find((run) => run?.unreachable)?.unreachable!.reason ?? task.reason,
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
    const machines = task.terms.on ? machinesFor(this.records, task, worker, this.settings.read().config) : [LOCAL];
    const lack = this.capacity.describeLack(machines, worker.adapters);
    return quota?.reason ?? (lack && this.store.reasonOf(lack)) ?? (plan.reason === ALL_WAIT ? ALL_WAIT : FOR_A_PLACE);
  }
}
