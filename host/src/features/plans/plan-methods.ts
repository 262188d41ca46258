import { RpcError } from '@crewd/protocol';
import type { Params, Plan, Result } from '@crewd/protocol';
import type { Service } from '../../core/feature.js';
import { Jobs } from '../../core/jobs.js';
import { Journal } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import type { Actor, Caller } from '../../core/rpc/actor.js';
import type { Router } from '../../core/rpc/router.js';
import { RunWatcher } from '../../core/runs/run-watcher.js';
import { LaunchPlanner } from '../../core/sessions/launch-planner.js';
import { Clock } from '../../system/clock.js';
import { service } from '../../system/injection.js';
import { nearest } from '../../system/spelling.js';
import { Scheduler } from '../queue/index.js';
import { changesAfter, warningsOf } from './branch-survey.js';
import { PlanBranch } from './plan-branch.js';
import { PlanOwners } from './plan-owners.js';
import { PlanProgress } from './plan-progress.js';
import { PlanStatus } from './plan-status.js';
import { PlanStore } from './plan-store.js';
import { Reopening } from './reopening.js';
import { PLAN_TABLE } from './tables.js';
import { TaskDriver } from './task-driver.js';
import { halt, hasRunning, isBusy, isDone } from './task-states.js';

/** Reads plans, waits for them, resumes them and cancels them. */
@service()
export class PlanMethods implements Service {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly planner: LaunchPlanner,
    private readonly watcher: RunWatcher,
    private readonly store: PlanStore,
    private readonly status: PlanStatus,
    private readonly progress: PlanProgress,
    private readonly owners: PlanOwners,
    private readonly branch: PlanBranch,
    private readonly reopening: Reopening,
    private readonly driver: TaskDriver,
    private readonly scheduler: Scheduler,
    private readonly jobs: Jobs,
    private readonly clock: Clock,
  ) {}

  register(router: Router): void {
    this.journal.onCommit((envelopes) => {
      for (const { event } of envelopes) {
        if (event.type === 'planEvent') this.watcher.wake(`plan:${event.payload.plan.name}`);
        if (event.type === 'planTaskEvent') this.watcher.wake(`plan:${event.payload.task.plan}`);
      }
    });
    router.add('plan/status', 'read', ({ name }) => this.status.of(name));
    router.add('plan/list', 'read', (page) => {
      const { items, nextCursor } = this.records.table(PLAN_TABLE).page({}, { ...page, newestFirst: true });
      return { plans: items, nextCursor };
    });
    router.add(
      'plan/wait',
      'lead',
      (params, caller) => this.wait(params, caller),
      () => true,
    );
    router.add('plan/resume', 'lead', (params, actor) =>
      this.jobs.exclusively(`plan:${params.name}`, () => this.resume(params, actor)),
    );
    router.add('plan/cancel', 'lead', (params, actor) => this.cancel(params, actor));
  }

  private async wait(params: Params<'plan/wait'>, { role, id, gone }: Caller): Promise<Result<'plan/wait'>> {
    const { name, throughRequests, timeoutMs, callerEnv } = params;
    const plan = this.store.get(name);
    const maySupply = !plan.isStopped && plan.endedAt === null && (role === 'operator' || id === plan.requestedBy.id);
    if (callerEnv && maySupply && !this.store.envOf(plan))
      this.store.supply(plan, this.planner.contextFor(callerEnv).callerEnv);
    const hasSettled = (): boolean => {
      const now = this.store.get(name);
      if (now.endedAt !== null || (now.isStopped && this.jobs.isStopping)) return true;
      if (now.state === 'running' || now.state === 'cancelled') return false;
      return !this.store.tasksOf(now).some((task) => isBusy(task) || (throughRequests && hasRunning(task)));
    };
    const deadline = timeoutMs === undefined ? undefined : this.clock.now() + timeoutMs;
    for (;;) {
      // A plan's state follows its tasks by one pass.
      await this.scheduler.refresh();
      const left = deadline === undefined ? undefined : Math.max(deadline - this.clock.now(), 0);
      if (hasSettled()) return { ...this.status.of(name), timedOut: false };
      if (!(await this.watcher.until(`plan:${name}`, hasSettled, { timeoutMs: left, signal: gone })))
        return { ...this.status.of(name), timedOut: true };
      if (this.jobs.isStopping) return { ...this.status.of(name), timedOut: false };
    }
  }

  private async resume(
    { name, maxCostUsd, onlyHeld, callerEnv }: Params<'plan/resume'>,
    actor: Actor,
  ): Promise<Result<'plan/resume'>> {
    const context = this.planner.contextFor(callerEnv);
    const known = this.store.get(name);
    this.owners.require(known, actor);
    const before = this.store.tasksOf(known);
    if (before.every(isDone)) return { ...this.status.of(name), warnings: context.warnings };
    const over =
      known.state === 'paused' && this.progress.whyOverBudget({ maxCostUsd: maxCostUsd ?? known.maxCostUsd }, before);
    if (over)
      throw new RpcError(
        'budget_spent',
        `the plan ${name} stays paused: ${over}`,
        'Give a higher one with --max-cost-usd.',
      );
    const target = await this.branch.choose(known, known, context, actor);
    const survey = await this.branch.survey(target, before);
    context.warnings.push(...warningsOf(survey, target.onto));
    await this.branch.make(target, context);
    await this.journal.commit((change) => {
      const stored = this.store.get(name);
      const tasks = this.store.storedTasks(name).filter(({ isDropped }) => !isDropped);
      // A leader's plan keeps a leader's limits, whoever resumes it.
      const requestedBy: Plan['requestedBy'] =
        actor.role === 'leader' ? { role: 'leader', id: actor.id } : stored.requestedBy;
      const resumed = { state: 'running', reason: null, isStopped: false, endedAt: null } as const;
      const plan = {
        ...stored,
        ...resumed,
        requestedBy,
        maxCostUsd: maxCostUsd ?? stored.maxCostUsd,
        resumedAt: this.clock.timestamp(),
      };
      this.store.savePlan(change, plan);
      for (const task of tasks) {
        const reopened = onlyHeld && task.isHalted ? {} : this.reopening.changesFor(task, stored.endedAt !== null);
        const changes = { ...reopened, ...changesAfter(survey, task) };
        if (changes.state) this.store.saveTask(change, task, changes);
      }
      this.store.supply(plan, context.callerEnv);
    });
    await this.scheduler.refresh();
    return { ...this.status.of(name), warnings: context.warnings };
  }

  private async cancel({ name, ids }: Params<'plan/cancel'>, actor: Actor): Promise<Result<'plan/cancel'>> {
    const cancelled = await this.journal.commit((change) => {
      const plan = this.store.get(name);
      this.owners.require(plan, actor);
      const tasks = this.store.storedTasks(name).filter(({ isDropped }) => !isDropped);
      const known = tasks.map(({ id }) => id);
      const unknown = ids?.find((id) => !known.includes(id));
      if (unknown !== undefined) {
        const meant = nearest(unknown, known);
        const remedy = meant ? `Did you mean ${meant}?` : `\`crewd plan status ${name}\` lists its tasks.`;
        throw new RpcError('not_found', `the plan ${name} has no task ${unknown}`, remedy);
      }
      const chosen = tasks.filter((task) => !isDone(task) && (ids?.includes(task.id) ?? true));
      if (chosen.length === 0)
        throw new RpcError(
          'already_decided',
          `${ids ? 'that is' : `the plan ${name} is`} done`,
          'Nothing was changed.',
        );
      for (const task of chosen) this.store.saveTask(change, task, halt('cancelled', null));
      if (!ids) this.store.savePlan(change, { ...plan, state: 'cancelled', reason: null });
      return chosen;
    });
    await Promise.all(cancelled.map(({ taskId }) => this.driver.advance(taskId)));
    await this.scheduler.refresh();
    return this.status.of(name);
  }
}
