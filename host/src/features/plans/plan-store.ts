import { isDeepStrictEqual } from 'node:util';
import { RpcError } from '@crewd/protocol';
import type { Plan, PlanTask, Redacted } from '@crewd/protocol';
import type { Service } from '../../core/feature.js';
import { Journal } from '../../core/journal/journal.js';
import type { Change } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { Redactor } from '../../core/journal/redactor.js';
import { CallerEnvironments } from '../../core/runs/environments.js';
import { Clock } from '../../system/clock.js';
import { service } from '../../system/injection.js';
import { nearest } from '../../system/spelling.js';
import { clip } from '../../system/text.js';
import { costOfRuns, countedUsdOf } from './costs.js';
import { PLAN_TABLE, PLAN_TASKS } from './tables.js';
import type { TaskChanges } from './task-states.js';

/** The length of a task's reason, so that the largest plan's status fits a frame. */
const REASON_CHARS = 400;

/** Reads and changes plans and their tasks. */
@service()
export class PlanStore implements Service {
  /** The tasks of open plans, by plan and task id. A pass reads all of them, and must not parse them each time. */
  private readonly cached = new Map<string, Map<string, PlanTask>>();

  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly environments: CallerEnvironments,
    private readonly clock: Clock,
  ) {}

  register(): void {
    this.journal.onCommit((envelopes) => {
      for (const { event } of envelopes) {
        if (event.type === 'planTaskEvent') {
          const { task } = event.payload;
          this.cached.get(task.plan)?.set(task.taskId, this.task(task.taskId));
        }
        if (event.type !== 'planEvent' || this.get(event.payload.plan.name).endedAt === null) continue;
        this.cached.delete(event.payload.plan.name);
        this.environments.byJob.delete(`plan:${event.payload.plan.name}`);
      }
    });
  }

  find(name: string): Plan | undefined {
    return this.records.table(PLAN_TABLE).find(name);
  }

  get(name: string): Plan {
    const plan = this.find(name);
    if (plan) return plan;
    const names = this.records.table(PLAN_TABLE).all();
    const meant = nearest(
      name,
      names.map((each) => each.name),
    );
    const remedy = meant ? `Did you mean ${meant}?` : '`crewd plan status` lists the plans.';
    throw new RpcError('not_found', `there is no plan ${name}`, remedy);
  }

  open(): Plan[] {
    return this.records.table(PLAN_TABLE).all({ ended: false });
  }

  envOf({ name }: Plan): Record<string, string> | undefined {
    return this.environments.byJob.get(`plan:${name}`);
  }

  supply({ name }: Pick<Plan, 'name'>, env: Record<string, string>): void {
    this.environments.byJob.set(`plan:${name}`, env);
  }

  task(taskId: string): PlanTask {
    return this.records.table(PLAN_TASKS).get(taskId);
  }

  findTask(taskId: string): PlanTask | undefined {
    return this.records.table(PLAN_TASKS).find(taskId);
  }

  /** The tasks of all plans that have failed or were cancelled. */
  givenUp(): PlanTask[] {
    return (['failed', 'cancelled'] as const).flatMap((state) => this.records.table(PLAN_TASKS).all({ state }));
  }

  /** Every task that a plan has had, as it is stored now. Use it inside a change. */
  storedTasks(name: string): PlanTask[] {
    return this.records.table(PLAN_TASKS).all({ plan: name });
  }

  /** A plan's tasks as of the last commit, in the order of its file. */
  tasksOf({ name, endedAt }: Plan): PlanTask[] {
    const tasks = this.cached.get(name) ?? new Map(this.storedTasks(name).map((task) => [task.taskId, task]));
    if (endedAt === null) this.cached.set(name, tasks);
    return [...tasks.values()].filter(({ isDropped }) => !isDropped).toSorted((a, b) => a.index - b.index);
  }

  savePlan(change: Change, plan: Omit<Plan, 'updatedAt'>): void {
    const stored = this.find(plan.name);
    if (stored && isDeepStrictEqual(viaJson({ ...plan, updatedAt: stored.updatedAt }), stored)) return;
    change.append({}, { type: 'planEvent', payload: { plan: { ...plan, updatedAt: this.clock.timestamp() } } });
  }

  /** Journals a task with these changes, and with its runs and their cost as they are now. */
  saveTask(change: Change, task: PlanTask, changes: TaskChanges = {}): void {
    const { taskId } = task;
    const runs = this.records.runs.all({ taskId });
    const spent = { runIds: runs.map(({ runId }) => runId), cost: costOfRuns(runs), countedUsd: countedUsdOf(runs) };
    const stored = this.findTask(taskId);
    const { reason = task.reason } = changes;
    const next = {
      ...task,
      ...changes,
      reason: reason === null ? null : this.reasonOf(reason),
      // Retention may have deleted runs since, and what they cost is still spent.
      ...(spent.countedUsd >= task.countedUsd || task.runIds.every((id) => spent.runIds.includes(id))
        ? spent
        : { runIds: spent.runIds }),
    };
    if (stored && isDeepStrictEqual(viaJson({ ...next, updatedAt: stored.updatedAt }), stored)) return;
    change.append(
      { taskId },
      { type: 'planTaskEvent', payload: { task: { ...next, updatedAt: this.clock.timestamp() } } },
    );
  }

  /** Changes a task, unless it has changed since it was read. Whatever changed it has it looked at again. */
  update(read: PlanTask, changes: TaskChanges): Promise<void> {
    return this.journal.commit((change) => {
      if (isDeepStrictEqual(this.task(read.taskId), read)) this.saveTask(change, read, changes);
    });
  }

  reasonOf(text: string): Redacted {
    return clip(this.redactor.detail(text), REASON_CHARS - 1) as Redacted;
  }
}

/** A value as it would be stored, which is without its undefined keys. */
function viaJson(value: object): unknown {
  return JSON.parse(JSON.stringify(value));
}
