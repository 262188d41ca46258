import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { RpcError } from '@crewd/protocol';
import type { Plan, PlanTask, PlanWorker, Run } from '@crewd/protocol';
import { findProblem } from '@crewd/protocol/validate';
import type { Service } from '../../core/feature.js';
import { Hooks } from '../../core/hooks.js';
import { isTransient, Jobs } from '../../core/jobs.js';
import { Journal } from '../../core/journal/journal.js';
import type { Change } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { Admission } from '../../core/runs/admission.js';
import type { Submission } from '../../core/runs/admission.js';
import { RunTerms } from '../../core/runs/run-terms.js';
import { Workers } from '../../core/runs/workers.js';
import { LaunchPlanner } from '../../core/sessions/launch-planner.js';
import type { LaunchContext } from '../../core/sessions/launch-planner.js';
import { Launches } from '../../core/sessions/launches.js';
import { Leases } from '../../core/workspaces/leases.js';
import { service } from '../../system/injection.js';
import { withRemedy } from '../../system/remedies.js';
import { shortId } from '../../system/text.js';
import { PlanBranch } from './plan-branch.js';
import { PlanStore } from './plan-store.js';
import { Prompts } from './prompts.js';
import { Reopening } from './reopening.js';
import { replaceWorker, waitingIn, workersOf } from './task-states.js';

/** One start of one of a task's workers. */
interface Start {
  plan: Plan;
  task: PlanTask;
  /** Among the task's authors and then its reviewer. */
  index: number;
  adapter: string;
  /** Undefined for this one. */
  machine: string | undefined;
  runId: string;
}

/** The task or its plan has changed since the start was chosen. */
class OvertakenError extends Error {}

/** Starts the runs of a plan's authors and reviewers. A run is stored in the same change as its task's record of it. */
@service()
export class WorkerStarts implements Service {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly planner: LaunchPlanner,
    private readonly admission: Admission,
    private readonly terms: RunTerms,
    private readonly workers: Workers,
    private readonly launches: Launches,
    private readonly leases: Leases,
    private readonly store: PlanStore,
    private readonly branch: PlanBranch,
    private readonly reopening: Reopening,
    private readonly prompts: Prompts,
    private readonly hooks: Hooks,
    private readonly jobs: Jobs,
  ) {}

  register(): void {
    this.hooks.add({
      runAdmitted: (change, runId) => {
        // Lists the new run on its task.
        const task = this.store.findTask(this.records.runs.get(runId).taskId);
        if (task) this.store.saveTask(change, task);
      },
    });
  }

  begin(start: Omit<Start, 'runId'>): { runId: string; started: Promise<void> } {
    const runId = randomUUID();
    return { runId, started: this.admit({ ...start, runId }) };
  }

  private async admit(start: Start): Promise<void> {
    const { plan, task, index, runId } = start;
    const context = this.planner.contextFor(this.store.envOf(plan));
    try {
      await this.admission.admit(await this.describe(start, context), context, plan.requestedBy);
    } catch (error) {
      // A run that was stored has ended with its cause.
      if (error instanceof OvertakenError || this.records.runs.find(runId)) return;
      if (isTransient(error) || this.jobs.isStopping) throw error;
      const worker: PlanWorker = {
        ...workersOf(task)[index]!,
        state: 'failed',
        note: this.store.reasonOf(withRemedy(error)),
      };
      await this.journal.commit((change) => {
        const stored = this.store.task(task.taskId);
        if (this.isCurrent(start, stored))
          this.store.saveTask(change, stored, { ...replaceWorker(stored, index, worker), state: 'running' });
      });
    }
  }

  private async describe(start: Start, context: LaunchContext): Promise<Submission> {
    const { plan, task, index, adapter, machine, runId } = start;
    const [worker, isReviewer] = [workersOf(task)[index]!, index >= task.authors.length];
    const { model, permission, dir, onApproval } = task.terms;
    const prior = this.priorOf(worker);
    if (prior && this.reopening.hasLostFiles(worker))
      throw new RpcError(
        'workspace_gone',
        'its workspace is gone',
        `\`crewd plan resume ${plan.name}\` starts it afresh.`,
      );
    if (!prior && !isReviewer)
      await this.branch.requireWorkOf(
        plan,
        this.store.tasksOf(plan).filter(({ id }) => task.after.includes(id)),
      );
    const isContinued = prior !== undefined && prior.machine === machine && this.canContinue(prior, adapter);
    const mode = isReviewer ? 'readonly' : permission;
    const profile = this.workers.describeProfile({
      adapter: context.adapter(adapter).name,
      ...(!isReviewer && model?.adapter === adapter && { model: model.name }),
      ...(mode && { permissionEnvelope: { mode } }),
    });
    const firstWorkspace = isReviewer ? { fromRunId: task.authors[0]!.runId! } : { branch: plan.onto };
    const suffix = isReviewer ? '.review' : task.authors.length > 1 ? `.${worker.adapters[0]}` : '';
    const priorRunId = prior?.runId ?? (worker.runId && this.records.runs.find(worker.runId)?.runId) ?? undefined;
    const resolve = (change: Change): Pick<Run, 'taskId' | 'workerId'> => {
      this.record(change, start);
      const workerId = isContinued
        ? prior.workerId
        : this.workers.createFrom(change, this.workers.storeProfile(change, profile));
      return { taskId: task.taskId, workerId };
    };
    return {
      newRunId: runId,
      on: machine,
      briefRevision: isReviewer ? undefined : this.records.tasks.get(task.taskId).briefRevision!,
      profile,
      prompt: isReviewer
        ? await this.prompts.forReviewer(task, worker, isContinued)
        : this.prompts.forAuthor(task, worker, prior, isContinued),
      name: this.nameFor(task.id + suffix, priorRunId),
      title: isReviewer ? `Review: ${task.title}` : task.title,
      // A vendor finds a session by the directory that it began in.
      directory: isContinued ? prior.directory : (dir ?? undefined),
      // A reviewer that asks for more than reading would hold its task up for nothing.
      onApproval: isReviewer ? 'deny' : (onApproval ?? undefined),
      ...(prior ? { leaseId: prior.leaseId } : firstWorkspace),
      priorRunId,
      resumeSessionId: isContinued ? prior.vendorSessionId! : undefined,
      displayPreference: plan.displayPreference,
      isScheduled: true,
      resolve,
    };
  }

  /** The last run in a worker's workspace, if it has one. Refuses while a person's run is open there. */
  private priorOf({ leaseId }: PlanWorker): Run | undefined {
    if (leaseId === null) return undefined;
    const open = this.leases.usersOf(leaseId).find(({ completedAt }) => completedAt === null);
    if (!open) return this.records.runs.last({ leaseId });
    throw new RpcError('workspace_in_use', `run ${shortId(open.runId)} is open in its workspace`, 'Finish that first.');
  }

  private canContinue({ runId, adapter: earlier, vendorSessionId, turns }: Run, adapter: string): boolean {
    const { resume } = this.launches.effectiveOf(runId)?.capabilities ?? {};
    return earlier === adapter && vendorSessionId !== null && turns > 0 && resume === 'session';
  }

  /** A run goes without a name that is too long or is taken, as by the same task of another plan. */
  private nameFor(name: string, priorRunId: string | undefined): string | undefined {
    try {
      this.terms.requireFree(name, priorRunId ?? null);
      return findProblem('plan/status', { name }) ? undefined : name;
    } catch {
      return undefined;
    }
  }

  private isCurrent({ task, index }: Start, stored: PlanTask): boolean {
    const worker = workersOf(stored)[index];
    const isSame = isDeepStrictEqual(
      [worker, stored.terms, stored.after],
      [workersOf(task)[index], task.terms, task.after],
    );
    return isSame && stored.authors.length === task.authors.length && waitingIn(stored).includes(worker!);
  }

  private record(change: Change, start: Start): void {
    const { task, index, runId, adapter } = start;
    const stored = this.store.task(task.taskId);
    if (!this.isCurrent(start, stored)) throw new OvertakenError();
    const [worker, isReviewer] = [workersOf(stored)[index]!, index >= stored.authors.length];
    // The adapter that has the conversation is preferred from now on.
    const adapters = [adapter, ...worker.adapters.filter((other) => other !== adapter)];
    this.store.saveTask(change, stored, {
      ...replaceWorker(stored, index, { ...worker, adapters, state: 'running', runId }),
      state: isReviewer ? 'reviewing' : 'running',
      reason: null,
      ...(isReviewer && { reviewerRunIds: [...stored.reviewerRunIds, runId] }),
    });
  }
}
