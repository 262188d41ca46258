import { isFinal, LOCAL, PERMISSION_MODES, RpcError } from '@crewd/protocol';
import type { Params, Result, Run } from '@crewd/protocol';
import { service } from '../../system/injection.js';
import { requireUnquarantined } from '../approvals/quarantine.js';
import type { Service } from '../feature.js';
import type { Change } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import { Redactor } from '../journal/redactor.js';
import type { Actor } from '../rpc/actor.js';
import type { Router } from '../rpc/router.js';
import { LaunchPlanner } from '../sessions/launch-planner.js';
import { Admission } from './admission.js';
import { RunTerms } from './run-terms.js';
import { Tasks } from './tasks.js';
import { Workers } from './workers.js';

/** The three ways to ask for a new run. */
@service()
export class StartMethods implements Service {
  constructor(
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly tasks: Tasks,
    private readonly workers: Workers,
    private readonly planner: LaunchPlanner,
    private readonly terms: RunTerms,
    private readonly admission: Admission,
  ) {}

  register(router: Router): void {
    router.add('run/start', 'lead', (params, actor) => this.startRun(params, actor));
    router.add('run/submit', 'lead', (params, actor) => this.submit(params, actor));
    router.add('run/retry', 'lead', (params, actor) => this.retry(params, actor));
  }

  private startRun(params: Params<'run/start'>, actor: Actor): Promise<Result<'run/start'>> {
    const { adapter, model, permissionMode, taskId, title, brief, fromRunId } = params;
    if (taskId !== undefined && brief !== undefined) {
      const remedy = 'Leave it out; `crewd brief revise` changes the brief for every run of a task.';
      throw new RpcError('params_conflict', '$.brief is for a new task, and this run joins an existing one', remedy);
    }
    const context = this.planner.contextFor(params.callerEnv);
    const profile = this.workers.describeProfile({
      adapter: context.adapter(adapter).name,
      ...(model && { model }),
      ...(permissionMode && { permissionEnvelope: { mode: permissionMode } }),
    });
    const isSameTask = fromRunId !== undefined && brief === undefined;
    const earlierTaskId = isSameTask ? this.records.runs.get(fromRunId).taskId : undefined;
    const resolve = (change: Change): Pick<Run, 'taskId' | 'workerId'> => ({
      taskId: taskId ?? earlierTaskId ?? this.tasks.upsert(change, { title, brief }, actor),
      workerId: this.workers.createFrom(change, this.workers.storeProfile(change, profile)),
    });
    return this.admission.admit({ ...params, profile, resolve }, context, actor);
  }

  private submit(params: Params<'run/submit'>, actor: Actor): Promise<Result<'run/submit'>> {
    const { taskId, workerId } = params;
    const submission = {
      ...params,
      title: params.title ?? this.records.tasks.find(taskId)?.title ?? undefined,
      staysQueued: true,
      profile: this.workers.profileOf(workerId),
      resolve: () => ({ taskId, workerId }),
    };
    return this.admission.admit(submission, this.planner.contextFor(params.callerEnv), actor);
  }

  private async retry(params: Params<'run/retry'>, actor: Actor): Promise<Result<'run/retry'>> {
    const prior = this.records.runs.get(params.priorRunId);
    if (!isFinal(prior.state)) {
      const remedy = `Send it a message with \`crewd send\`, or end it first with \`crewd cancel ${prior.runId}\`.`;
      throw new RpcError('run_not_ended', `run ${prior.runId} has not ended (state: ${prior.state})`, remedy);
    }
    if (params.resume) requireUnquarantined(this.records, prior.runId);
    const { machine = LOCAL } = prior;
    const { on = machine } = params;
    if (params.resume && on !== machine)
      throw new RpcError(
        'params_conflict',
        `the conversation of run ${prior.runId} is on ${machine}`,
        'Continue it there, or start a run from its files with --from.',
      );
    const { workerId = prior.workerId } = params;
    const context = this.planner.contextFor(params.callerEnv);
    this.redactor.requireClean(params.model, '$.model');
    const profile = this.workers.profileOf(workerId);
    const { name: adapter } = context.adapter(profile.adapter);
    if (params.adapter !== undefined && context.adapter(params.adapter).name !== adapter) {
      const cause = `run ${prior.runId} is on the adapter ${adapter}, not ${params.adapter}`;
      throw new RpcError('params_conflict', cause, `Name ${adapter}, or start a new run.`);
    }
    const { permissionMode: configured } = context.adapter(adapter).config;
    if (
      workerId === prior.workerId &&
      on === LOCAL &&
      PERMISSION_MODES.indexOf(prior.permissionMode) > PERMISSION_MODES.indexOf(configured)
    )
      context.warnings.push(
        `it keeps the earlier run's permission mode, ${prior.permissionMode}; the config says ${configured}`,
      );
    const submission = {
      ...params,
      on,
      // The same worker goes on as it was, even if the config's defaults have changed since.
      profile:
        workerId === prior.workerId
          ? { ...profile, model: params.model ?? prior.model, permissionMode: prior.permissionMode }
          : { ...profile, model: params.model ?? profile.model },
      name: params.name ?? this.terms.nameAfter(prior),
      title: params.title ?? this.terms.titleAfter(prior, params),
      // A vendor finds a session by the directory that it began in.
      directory: params.resume ? prior.directory : (params.directory ?? prior.directory),
      onApproval: params.onApproval ?? prior.onApproval,
      prompt: params.prompt ?? this.promptOf(prior),
      resumeSessionId: params.resume ? this.sessionOf(prior, adapter) : undefined,
      // A retry is never less isolated than the run before it, unless it asks to be.
      workspaceMode: params.resume ? prior.workspaceMode : (params.workspaceMode ?? prior.workspaceMode),
      leaseId: params.resume ? prior.leaseId : undefined,
      resolve: () => ({ taskId: prior.taskId, workerId }),
    };
    return { ...(await this.admission.admit(submission, context, actor)), priorRunId: prior.runId };
  }

  private promptOf({ runId }: Run): string | undefined {
    const stored = this.records.promptOf(runId);
    if (!stored || stored.exact) return stored?.prompt;
    const cause = `the prompt of run ${runId} was journaled with secrets redacted, so it cannot be used again`;
    throw new RpcError('not_repeatable', cause, 'Pass the prompt.');
  }

  private sessionOf({ runId, adapter, vendorSessionId }: Run, resumingAdapter: string): string {
    const refuse = (cause: string, remedy: string): never => {
      throw new RpcError('not_repeatable', `run ${runId} cannot be continued: ${cause}`, remedy);
    };
    if (adapter !== resumingAdapter) return refuse(`its session belongs to ${adapter}`, `Continue it with ${adapter}.`);
    return vendorSessionId ?? refuse('its vendor never began a session', 'Start a new run.');
  }
}
