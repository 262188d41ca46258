import { RpcError } from '@crewd/protocol';
import type { Params, Redacted, Result, Run } from '@crewd/protocol';
import type { Service } from '../../core/feature.js';
import { Journal } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import type { Actor } from '../../core/rpc/actor.js';
import type { Router } from '../../core/rpc/router.js';
import { Tasks } from '../../core/runs/tasks.js';
import { LaunchPlanner } from '../../core/sessions/launch-planner.js';
import { Measurements } from '../../core/workspaces/measurements.js';
import { Clock } from '../../system/clock.js';
import { service } from '../../system/injection.js';
import { shortId, startOf } from '../../system/text.js';
import { VERIFICATIONS, Work } from '../landing/index.js';
import { summarize } from '../overview/index.js';
import { pick } from './candidates.js';
import { costOfRuns } from './costs.js';
import { PlanOwners } from './plan-owners.js';
import { PlanStore } from './plan-store.js';
import { Retirement } from './retirement.js';
import { PLAN_TASKS } from './tables.js';
import { TaskDriver } from './task-driver.js';
import { isDone } from './task-states.js';

const ANSWER_CHARS = 2_000;
/** The most workspaces of one task that are compared, the latest first. */
const MOST_COMPARED = 100;

/** Compares the workspaces of a task's runs, and picks one. The task need not be a plan's. */
@service()
export class Comparison implements Service {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly planner: LaunchPlanner,
    private readonly tasks: Tasks,
    private readonly measurements: Measurements,
    private readonly work: Work,
    private readonly store: PlanStore,
    private readonly owners: PlanOwners,
    private readonly retirement: Retirement,
    private readonly driver: TaskDriver,
    private readonly clock: Clock,
  ) {}

  register(router: Router): void {
    router.add('task/compare', 'read', (params) => this.compare(params));
    router.add('task/pick', 'lead', (params, actor) => this.pick(params, actor));
  }

  /** The runs of each of a task's workspaces. Those of reviewers, and those that were never made, are left out. */
  private workspacesOf(taskId: string): Run[][] {
    const reviewers = this.store.findTask(taskId)?.reviewerRunIds ?? [];
    const runs = this.records.runs.all({ taskId }).filter(({ runId }) => !reviewers.includes(runId));
    const leaseIds = [...new Set(runs.flatMap(({ leaseId }) => leaseId ?? []))];
    return leaseIds
      .filter((leaseId) => this.records.leases.find(leaseId)?.baseRevision)
      .map((leaseId) => runs.filter((run) => run.leaseId === leaseId));
  }

  private findTask({ taskId, id, name }: Params<'task/compare'>): string {
    if (taskId !== undefined) return taskId;
    if (id === undefined) throw new RpcError('bad_params', 'no task is named', 'Give $.taskId or $.id.');
    const all = this.records.table(PLAN_TASKS).all({ key: id, ...(name !== undefined && { plan: name }) });
    const open = all.filter((task) => !isDone(task) && !task.isDropped && task.state !== 'cancelled');
    if (open.length > 1) {
      const names = open.map(({ plan }) => `${plan}/${id}`).join(' or ');
      throw new RpcError('ambiguous', `several plans have a task ${id}`, `Name it as ${names}.`);
    }
    const task = open[0] ?? all.at(-1);
    if (task) return task.taskId;
    throw new RpcError(
      'not_found',
      `no plan${name ? ` named ${name}` : ''} has a task ${id}`,
      '`crewd plan status` lists the plans.',
    );
  }

  private async compare(params: Params<'task/compare'>): Promise<Result<'task/compare'>> {
    const { taskId, title } = this.records.tasks.get(this.findTask(params));
    await this.measurements.refresh(params.quick);
    const workspaces = this.workspacesOf(taskId).slice(-MOST_COMPARED);
    const first = workspaces[0]?.[0];
    const candidates = workspaces.map((runs) => this.describe(runs));
    return { taskId, title: title ?? (first ? this.records.titleOf(first) : ''), candidates };
  }

  private describe(runs: Run[]): Result<'task/compare'>['candidates'][number] {
    const { runId, name, adapter, status, note, change, work, leaseId } = summarize(this.records, runs.at(-1)!);
    const { measured, savedRef } = this.records.leases.get(leaseId!);
    const turns = runs.map((run) => this.records.lastTurnOf(run));
    const answer = turns.findLast((turn) => turn?.outcome === 'normal')?.lastText ?? null;
    const { state = null } =
      this.records.table(VERIFICATIONS).last({ tree: measured?.tree ?? '', state: { not: 'interrupted' } }) ?? {};
    const workedMs = runs.reduce((sum, { startedAt, completedAt }, index) => {
      const end = turns[index]?.completedAt ?? completedAt ?? this.clock.timestamp();
      return sum + Math.max(Date.parse(end) - Date.parse(startedAt ?? end), 0);
    }, 0);
    return {
      runId,
      name,
      adapter,
      status,
      note,
      change,
      work,
      answer: answer && (startOf(answer, ANSWER_CHARS) as Redacted),
      verification: state === 'interrupted' ? null : state,
      cost: costOfRuns(runs),
      seconds: Math.round(workedMs / 1000),
      savedRef,
    };
  }

  private async pick({ runId, callerEnv }: Params<'task/pick'>, actor: Actor): Promise<Result<'task/pick'>> {
    const { leaseId } = this.work.requireReady(this.work.leaseIdOf(runId));
    const { taskId } = this.records.runs.get(runId);
    const plan = this.store.findTask(taskId)?.plan ?? null;
    const others = this.workspacesOf(taskId)
      .map((runs) => runs.at(-1)!)
      .filter((run) => run.leaseId !== leaseId && this.records.leases.get(run.leaseId!).state !== 'released');
    if (plan !== null) await this.pickInPlan(runId, callerEnv, actor);
    else {
      await this.tasks.claimRun(runId, actor);
      for (const other of others) await this.retirement.retire(other.runId, `run ${shortId(runId)} was picked`, actor);
    }
    const outcomes = others.map((run) => {
      const { state, savedRef } = this.records.leases.get(run.leaseId!);
      return { runId: run.runId, isReleased: state === 'released', savedRef };
    });
    return { runId, plan, others: outcomes, sequence: this.journal.lastSequence };
  }

  private async pickInPlan(runId: string, callerEnv: Record<string, string> | undefined, actor: Actor): Promise<void> {
    const [{ taskId, leaseId }, context] = [this.records.runs.get(runId), this.planner.contextFor(callerEnv)];
    await this.driver.advance(taskId);
    await this.journal.commit((change) => {
      const task = this.store.task(taskId);
      const plan = this.store.get(task.plan);
      this.owners.require(plan, actor);
      const winner = task.authors.find((author) => author.leaseId === leaseId);
      if (task.authors.length === 1 || task.state === 'cancelled') {
        const cause = `task ${task.id} has no candidates to pick from (state: ${task.state})`;
        throw new RpcError('already_decided', cause, `\`crewd plan status ${plan.name}\` says where it stands.`);
      }
      if (winner?.state !== 'answered')
        throw new RpcError(
          'not_answered',
          `run ${shortId(runId)} is no candidate that has answered`,
          `See \`crewd compare ${plan.name}/${task.id}\`.`,
        );
      this.store.saveTask(change, task, pick(task, winner));
      if (!this.store.envOf(plan) && !plan.isStopped) this.store.supply(plan, context.callerEnv);
    });
    await this.driver.advance(taskId);
  }
}
