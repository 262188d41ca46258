import { randomUUID } from 'node:crypto';
import { setImmediate as yieldTurn } from 'node:timers/promises';
import { LIMITS } from '@crewd/protocol';
import type { Plan, PlanTask, Result } from '@crewd/protocol';
import type { Service } from '../../core/feature.js';
import { Jobs } from '../../core/jobs.js';
import { Journal } from '../../core/journal/journal.js';
import type { Change } from '../../core/journal/journal.js';
import { Redactor } from '../../core/journal/redactor.js';
import type { Actor } from '../../core/rpc/actor.js';
import type { Router } from '../../core/rpc/router.js';
import { RunTerms } from '../../core/runs/run-terms.js';
import { Tasks } from '../../core/runs/tasks.js';
import { LaunchPlanner } from '../../core/sessions/launch-planner.js';
import type { LaunchContext } from '../../core/sessions/launch-planner.js';
import { Clock } from '../../system/clock.js';
import { sha256Of } from '../../system/hashes.js';
import { service } from '../../system/injection.js';
import { BriefStore } from '../briefs/index.js';
import { listFiles } from '../landing/index.js';
import { Scheduler } from '../queue/index.js';
import { changesAfter, warningsOf } from './branch-survey.js';
import type { Survey } from './branch-survey.js';
import { describeUsd } from './costs.js';
import { badPlan, defineTasks } from './definition.js';
import type { DefinedTask, Definition } from './definition.js';
import { PlanBranch } from './plan-branch.js';
import type { Target } from './plan-branch.js';
import { PlanChecks } from './plan-checks.js';
import { PlanOwners } from './plan-owners.js';
import { PlanStatus } from './plan-status.js';
import { PlanStore } from './plan-store.js';
import { Reopening } from './reopening.js';
import { roundsOf } from './rounds.js';
import { adaptersFor, halt, hasBegun, hasRunning, isBusy, isDone, retire, unstarted } from './task-states.js';

/** A submission that has been checked. */
interface Checked {
  plan: Plan;
  defined: DefinedTask[];
  target: Target;
  survey: Survey;
}

function isAtWork(task: PlanTask): boolean {
  return !task.isDropped && (isBusy(task) || hasRunning(task));
}

/** Gives the changes that have a task's next starts follow its terms. */
function followTerms(task: PlanTask): Partial<PlanTask> {
  const { terms, reviewer } = task;
  const authors = task.authors.map((author) => ({ ...author, adapters: adaptersFor(terms, author, true) }));
  if (reviewer?.state !== 'waiting' || reviewer.adapters[0] === terms.review) return { authors };
  return { authors, reviewer: null, stage: 'work', state: 'running', ...retire(task, [reviewer]) };
}

/** Starts a plan, or brings one of the same name up to date. */
@service()
export class PlanSubmission implements Service {
  constructor(
    private readonly journal: Journal,
    private readonly redactor: Redactor,
    private readonly planner: LaunchPlanner,
    private readonly tasks: Tasks,
    private readonly terms: RunTerms,
    private readonly briefs: BriefStore,
    private readonly store: PlanStore,
    private readonly checks: PlanChecks,
    private readonly branch: PlanBranch,
    private readonly owners: PlanOwners,
    private readonly reopening: Reopening,
    private readonly status: PlanStatus,
    private readonly scheduler: Scheduler,
    private readonly jobs: Jobs,
    private readonly clock: Clock,
  ) {}

  register(router: Router): void {
    router.add('plan/submit', 'lead', (params, actor) =>
      this.jobs.exclusively(`plan:${params.name}`, () => this.submit(params, actor)),
    );
  }

  private async submit(params: Definition, actor: Actor): Promise<Result<'plan/submit'>> {
    const context = this.planner.contextFor(params.callerEnv);
    const checked = await this.check(params, context, actor);
    const { plan, defined, target } = checked;
    const warnings = [...new Set(context.warnings)];
    if (params.dryRun) {
      const stored = this.storedById(plan);
      const tasks = defined.map((task) => this.merge(task, stored.get(task.id), checked));
      const rounds = roundsOf(tasks, context.settings.config.limits.maxConcurrentWorkers);
      return { ...this.status.describe(plan, tasks), warnings, rounds };
    }
    // Writes the briefs one by one, since a change that wrote them all would keep the daemon from answering.
    for (const { prompt } of defined) await yieldTurn(this.briefs.writeText(prompt));
    await this.branch.make(target, context);
    await this.journal.commit((change) => {
      this.save(change, checked, actor);
      this.store.supply(plan, context.callerEnv);
    });
    await this.scheduler.refresh();
    return { ...this.status.of(plan.name), warnings };
  }

  private async check(params: Definition, context: LaunchContext, actor: Actor): Promise<Checked> {
    const { name, maxCostUsd = null, displayPreference } = params;
    if (Buffer.byteLength(JSON.stringify(params.tasks)) > LIMITS.planBytes)
      throw badPlan('$.tasks', 'the tasks and their prompts are over the limit of 3 MiB', 'Split the plan in two.');
    this.redactor.requireClean([name, params.onto, params.tasks.map(({ id }) => id)], 'the name, the branch or an id');
    const known = this.store.find(name);
    if (known) this.owners.require(known, actor);
    const defined = defineTasks(params, (adapter) => context.adapter(adapter).name);
    // The tasks are read before the branch, which then has all that they say has landed.
    const stored = this.storedById({ name });
    const target = await this.branch.choose(params, known, context, actor);
    const written = defined.map(({ id, prompt }) => ({ plan: name, id, promptHash: sha256Of(Buffer.from(prompt)) }));
    const surveyed = written.map((task) => ({ ...stored.get(task.id), ...task }));
    const survey = await this.branch.survey(target, surveyed);
    const isLeft = ({ id }: Pick<PlanTask, 'id'>): boolean =>
      survey.missing.has(id) || !(survey.found.has(id) || (stored.has(id) && isDone(stored.get(id)!)));
    const unmetered = await this.checks.require(defined.filter(isLeft), context, actor);
    this.requireUndisturbed(defined, [...stored.values()], known !== undefined && known.onto !== target.onto);

    context.warnings.push(...warningsOf(survey, target.onto));
    const unused = written.filter((task) => {
      const before = stored.get(task.id);
      return before && before.promptHash !== task.promptHash && (!isLeft(task) || before.state === 'landing');
    });
    if (unused.length > 0) {
      const ids = listFiles(unused.map(({ id }) => id));
      context.warnings.push(`these are done or landing, so their new prompts are not used; give them new ids: ${ids}`);
    }
    if (known?.maxCostUsd && maxCostUsd !== null && maxCostUsd < known.maxCostUsd)
      context.warnings.push(`the budget goes down from ${describeUsd(known.maxCostUsd)} to ${describeUsd(maxCostUsd)}`);
    if (maxCostUsd !== null && unmetered.length > 0)
      context.warnings.push(`maxCostUsd does not count ${unmetered.join(' or ')}, which reports no usage`);

    const now = this.clock.timestamp();
    const plan: Plan = {
      planId: known?.planId ?? randomUUID(),
      name,
      onto: target.onto,
      state: 'running',
      reason: null,
      requestedBy: { role: actor.role as Plan['requestedBy']['role'], id: actor.id },
      maxCostUsd,
      isOwnBranch: target.isOwnBranch,
      displayPreference,
      isStopped: false,
      createdAt: known?.createdAt ?? now,
      resumedAt: now,
      updatedAt: now,
      endedAt: null,
    };
    return { plan, defined, target, survey };
  }

  private storedById({ name }: Pick<Plan, 'name'>): Map<string, PlanTask> {
    return new Map(this.store.storedTasks(name).map((task) => [task.id, task]));
  }

  /** Refuses a new version of a plan that would leave work in progress with no task, or on another branch. */
  private requireUndisturbed(defined: DefinedTask[], stored: PlanTask[], isMoved: boolean): void {
    const ids = new Set(defined.map(({ id }) => id));
    const task = stored.find((each) => isAtWork(each) && (isMoved || !ids.has(each.id)));
    if (!task) return;
    const cause = `task ${task.id} is at work, ${isMoved ? 'so the branch cannot change' : 'and the plan no longer has it'}`;
    const remedy = `Wait for it, or use \`crewd plan cancel ${task.plan} ${task.id}\`. Another plan needs another name.`;
    throw badPlan(isMoved ? '$.onto' : '$.tasks', cause, remedy);
  }

  /** Gives a task as the submission leaves it. */
  private merge(defined: DefinedTask, stored: PlanTask | undefined, checked: Checked): PlanTask {
    const task = this.applyEdits(defined, stored, checked);
    return { ...task, ...changesAfter(checked.survey, task) } as PlanTask;
  }

  /** What has been done for the task stays. */
  private applyEdits(defined: DefinedTask, stored: PlanTask | undefined, { plan, survey }: Checked): PlanTask {
    const { id, index, after, chain, terms, prompt } = defined;
    const title = this.terms.check(defined).title ?? this.redactor.detail(id);
    const written = { title, promptHash: sha256Of(Buffer.from(prompt)), terms };
    const placed = { index, after, chain, isDropped: false };
    if (stored && isDone(stored) && !changesAfter(survey, stored).state) return { ...stored, ...placed };
    if (stored && hasBegun(stored) && !isDone(stored)) {
      const task = { ...stored, ...placed, ...(stored.state === 'landing' ? { terms } : written) };
      return { ...task, ...followTerms(task) };
    }
    const isLeftCancelled = stored?.state === 'cancelled' && !stored.isDropped;
    const cost = { usd: null, isEstimate: false, unknownRuns: 0 };
    const history = { runIds: [], reviewerRunIds: [], retiredRunIds: [], landingId: null, cost, countedUsd: 0 };
    const { taskId = randomUUID(), updatedAt = plan.updatedAt } = stored ?? {};
    return {
      ...history,
      ...stored,
      taskId,
      plan: plan.name,
      id,
      updatedAt,
      ...placed,
      ...written,
      ...unstarted(terms),
      ...(isLeftCancelled && { state: 'cancelled', isHalted: true }),
    };
  }

  private save(change: Change, checked: Checked, actor: Actor): void {
    const { plan, defined, target } = checked;
    const [stored, known] = [this.storedById(plan), this.store.find(plan.name)];
    // Checks again, since the tasks have gone on meanwhile.
    this.requireUndisturbed(defined, [...stored.values()], known !== undefined && known.onto !== target.onto);
    this.store.savePlan(change, plan);
    for (const each of defined) {
      const before = stored.get(each.id);
      const task = this.merge(each, before, checked);
      // The brief is left as it is unless the prompt has changed, since the plan's owner may have revised it.
      const isKept = task.promptHash === before?.promptHash && known?.requestedBy.role === actor.role;
      const brief = isKept ? undefined : each.prompt;
      if (brief !== undefined || task.title !== before?.title)
        this.tasks.upsert(change, { taskId: task.taskId, title: task.title, brief }, actor);
      const takesCancelled = known?.endedAt !== null || before?.isDropped === true;
      this.store.saveTask(change, task, this.reopening.changesFor(task, takesCancelled));
      stored.delete(each.id);
    }
    for (const task of stored.values())
      this.store.saveTask(change, task, { isDropped: true, ...(!isDone(task) && halt('cancelled', null)) });
  }
}
