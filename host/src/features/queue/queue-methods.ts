import { LIMITS, RpcError } from '@crewd/protocol';
import type { Params, QueuedRun, Result } from '@crewd/protocol';
import type { Service } from '../../core/feature.js';
import { Journal } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { Redactor } from '../../core/journal/redactor.js';
import type { Actor, Caller } from '../../core/rpc/actor.js';
import type { Router } from '../../core/rpc/router.js';
import { Admission } from '../../core/runs/admission.js';
import type { Submission } from '../../core/runs/admission.js';
import { CallerEnvironments } from '../../core/runs/environments.js';
import { isRemote } from '../../core/runs/run-terms.js';
import { RunWatcher } from '../../core/runs/run-watcher.js';
import { LaunchPlanner } from '../../core/sessions/launch-planner.js';
import type { LaunchContext } from '../../core/sessions/launch-planner.js';
import { Clock } from '../../system/clock.js';
import { service } from '../../system/injection.js';
import { Predecessors } from './predecessors.js';
import { QueuedPrompts } from './queued-prompts.js';
import { FOR_A_PLACE, RunQueue } from './run-queue.js';
import { Scheduler } from './scheduler.js';
import { QUEUED_RUNS } from './tables.js';

/** A run that is after others starts at the tip of their branch, so nothing else may say where it starts. */
function requireOwnStart({ base, fromRunId, resumeSessionId, workspaceMode }: Submission, isRetry: boolean): void {
  const isElsewhere = !isRetry && (workspaceMode === 'shared' || workspaceMode === 'copy');
  if (!isElsewhere && [base, fromRunId, resumeSessionId].every((each) => each === undefined)) return;
  const cause = 'a run that is after another starts isolated, on top of its work';
  throw new RpcError('params_conflict', cause, 'Give it no base, no run to start from or continue, and no other mode.');
}

/** Puts runs into the queue, waits for them, and lets held ones go on. */
@service()
export class QueueMethods implements Service {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly planner: LaunchPlanner,
    private readonly admission: Admission,
    private readonly watcher: RunWatcher,
    private readonly environments: CallerEnvironments,
    private readonly prompts: QueuedPrompts,
    private readonly predecessors: Predecessors,
    private readonly queue: RunQueue,
    private readonly scheduler: Scheduler,
    private readonly clock: Clock,
  ) {}

  register(router: Router): void {
    this.admission.queueRun = (...args): Promise<Result<'run/submit'>> => this.add(...args);
    router.add(
      'queue/wait',
      'lead',
      (params, caller) => this.wait(params, caller),
      () => true,
    );
    router.add('queue/resume', 'lead', ({ callerEnv }, actor) => this.resume(callerEnv, actor));
  }

  private async add(
    runId: string,
    asked: Submission,
    context: LaunchContext,
    actor: Actor,
  ): Promise<Result<'run/submit'>> {
    const afterRunIds = [...new Set(asked.afterRunIds)];
    if (afterRunIds.length > 0) requireOwnStart(asked, asked.priorRunId !== undefined);
    this.predecessors.require(afterRunIds);
    const { base, fromRunId, leaseId, resumeSessionId, displayPreference, prompt } = asked;
    const isPlaced = [base, fromRunId, leaseId].some((each) => each !== undefined);
    const byDefault = isPlaced || isRemote(asked.on) ? undefined : context.settings.config.workspace.defaultMode;
    const workspaceMode = afterRunIds.length > 0 ? 'isolated' : (asked.workspaceMode ?? byDefault);
    const progress = this.predecessors.progressOf(afterRunIds);
    const why = progress.state === 'waiting' ? progress.reason : FOR_A_PLACE;
    const queued = await this.admission.enqueue(
      runId,
      { ...asked, workspaceMode },
      { context, actor },
      (editor, messageId) => {
        if (this.queue.all().length >= LIMITS.queuedRuns)
          throw new RpcError(
            'too_many_pending',
            `${LIMITS.queuedRuns} runs are queued already`,
            'Put the rest in a plan.',
          );
        const wish = { afterRunIds, workspaceMode, base, fromRunId, leaseId, resumeSessionId, displayPreference };
        const state = { reason: this.redactor.detail(why), isHeld: false, isStopped: false, hasLeft: false };
        this.prompts.keep(runId, prompt);
        const resumedAt = this.clock.timestamp();
        editor.append({ type: 'queueEvent', payload: { queued: { runId, messageId, ...wish, ...state, resumedAt } } });
        this.environments.byJob.set(`run:${runId}`, context.callerEnv);
      },
    );
    await this.scheduler.refresh();
    return queued;
  }

  /** A leader may give its environment only to the runs that it queued itself. */
  private mayResume({ runId }: QueuedRun, { role, id }: Actor): boolean {
    const { taskId } = this.records.runs.get(runId);
    return role === 'operator' || this.records.tasks.get(taskId).ownerClientInstanceId === id;
  }

  private supply({ runId, hasLeft }: QueuedRun, callerEnv: Record<string, string> | undefined): void {
    if (!hasLeft && !this.environments.byJob.has(`run:${runId}`))
      this.environments.byJob.set(`run:${runId}`, this.planner.contextFor(callerEnv).callerEnv);
  }

  private async wait({ runId, callerEnv }: Params<'queue/wait'>, caller: Caller): Promise<QueuedRun> {
    const read = (): QueuedRun => this.records.table(QUEUED_RUNS).get(runId);
    if (callerEnv && !read().isStopped && this.mayResume(read(), caller)) {
      this.supply(read(), callerEnv);
      await this.scheduler.refresh();
    }
    await this.watcher.until(runId, () => read().hasLeft || read().isStopped, { signal: caller.gone });
    return read();
  }

  private async resume(callerEnv: Record<string, string> | undefined, actor: Actor): Promise<Result<'queue/resume'>> {
    const held = this.queue.all().filter((each) => (each.isHeld || each.isStopped) && this.mayResume(each, actor));
    for (const queued of held) this.supply(queued, callerEnv);
    const resumed = { isStopped: false, resumedAt: this.clock.timestamp() };
    await Promise.all(held.map(({ runId }) => this.queue.amend(runId, resumed)));
    await this.scheduler.refresh();
    return { runIds: held.map(({ runId }) => runId), sequence: this.journal.lastSequence };
  }
}
