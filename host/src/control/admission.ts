import { randomUUID } from 'node:crypto';
import { messageOf, RpcError } from '@crewd/protocol';
import type { Config, EventPayload, Lease, Params, Result, Run, RuntimePaths } from '@crewd/protocol';
import { inject, singleton } from 'tsyringe';
import { Lineage } from '../coordination/lineage.js';
import { WorkerMail } from '../coordination/worker-mail.js';
import { withBriefing } from '../delegation/briefing.js';
import { Journal } from '../journal/journal.js';
import type { Change } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import { Redactor } from '../journal/redactor.js';
import { LaunchPlanner, UnavailableError } from '../launching/launch-planner.js';
import type { LaunchContext, LaunchPlan } from '../launching/launch-planner.js';
import { Launches } from '../launching/launches.js';
import type { Caller } from '../rpc/caller.js';
import { requireDeliverable } from '../runs/prompts.js';
import { RunEditors } from '../runs/run-editor.js';
import type { RunEditor } from '../runs/run-editor.js';
import { Supervisor } from '../supervision/supervisor.js';
import { PATHS } from '../system/tokens.js';
import { Tasks } from '../tasks/tasks.js';
import { grantPermission } from '../tasks/workers.js';
import type { ProfileContent } from '../tasks/workers.js';
import { isolationOf, Leases } from '../workspaces/leases.js';

export interface Submission extends Pick<Params<'run/submit'>, 'prompt' | 'workspaceMode' | 'displayPreference'> {
  profile: ProfileContent;
  /** Gives the task and the worker, creating them in the run's own change if need be. */
  resolve(change: Change): Pick<Run, 'taskId' | 'workerId'>;
  priorRunId?: string;
  resumeSessionId?: string;
  /** An earlier run's workspace, to go on in. */
  leaseId?: string;
}

/** Lets a new run in, or refuses it with nothing stored. */
@singleton()
export class Admission {
  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly editors: RunEditors,
    private readonly tasks: Tasks,
    private readonly lineage: Lineage,
    private readonly planner: LaunchPlanner,
    private readonly launches: Launches,
    private readonly leases: Leases,
    private readonly supervisor: Supervisor,
    private readonly mail: WorkerMail,
  ) {}

  async admit(submission: Submission, context: LaunchContext, caller: Caller): Promise<Result<'run/submit'>> {
    const { profile, prompt, priorRunId = null, resumeSessionId = null } = submission;
    if (prompt !== undefined) requireDeliverable(prompt, '$.prompt');
    const runId = randomUUID();
    const lease = await this.chooseLease(runId, submission, context.settings.config);
    const workspace = {
      path: lease?.path ?? this.paths.repository,
      mode: lease?.isolationKind ?? 'shared',
      leaseId: lease?.leaseId,
    };
    const { name: adapter, config } = context.adapter(profile.adapter);
    const terms = {
      adapter,
      model: profile.model ?? config.model,
      permissionMode: grantPermission(profile.permissionMode, config, caller),
      tokenLimit: context.settings.config.limits.maxTokensPerRun,
    };
    const plan = await this.planner
      .plan({ runId, ...terms, profile, workspace: workspace.path, resumeSessionId }, context)
      .catch((error: unknown) => (error instanceof UnavailableError ? error : Promise.reject(error)));

    return this.supervisor.exclusively(runId, async () => {
      const messageId = prompt === undefined ? undefined : randomUUID();
      const ids = await this.journal.commit((change) => {
        this.requireRoom(context.settings.config);
        const owners = submission.resolve(change);
        this.tasks.claim(change, owners.taskId, caller);
        const editor = this.editors.queue(change, { runId, ...owners }, { ...terms, priorRunId });
        this.lineage.admit(change, runId);
        if (prompt !== undefined) this.recordPrompt(editor, prompt);
        if (resumeSessionId !== null) this.claimSession(editor, resumeSessionId);
        if (plan instanceof UnavailableError) return { runId, ...owners };
        this.recordStart(editor, plan, workspace, messageId);
        if (resumeSessionId !== null) this.mail.carryOver(this.editors.open(change, priorRunId!), editor);
        if (lease?.state === 'allocating') this.leases.request(editor, lease);
        else if (lease) this.leases.usable(lease.leaseId);
        return { runId, ...owners };
      });
      if (plan instanceof UnavailableError) throw plan.about(ids);
      await this.launchIn(lease, plan, () => {
        const first = messageId && { messageId, text: this.brief(runId, prompt!, lease?.state === 'allocating') };
        return this.supervisor.launch(plan, first, submission.displayPreference);
      });
      const place = { workspacePath: workspace.path, workspaceMode: workspace.mode, leaseId: workspace.leaseId };
      return { ...ids, ...place, warnings: context.warnings, sequence: this.journal.lastSequence };
    });
  }

  private brief(runId: string, prompt: string, isWorkspaceNew: boolean): string {
    const { briefNotice, leaseId } = this.records.runs.get(runId);
    const notes = isWorkspaceNew ? this.records.leases.get(leaseId!).notes : undefined;
    return withBriefing(prompt, briefNotice?.revision, notes ?? []);
  }

  /** Undefined for the shared checkout, where a run takes no lease. */
  private async chooseLease(
    runId: string,
    { workspaceMode, leaseId }: Submission,
    config: Config,
  ): Promise<Lease | undefined> {
    if (leaseId !== undefined) return this.leases.usable(leaseId);
    const kind = isolationOf(workspaceMode ?? config.workspace.defaultMode);
    return kind === 'shared' ? undefined : this.leases.plan(runId, 'write', kind);
  }

  /** A new workspace is made first, and is not left behind if the worker never starts in it. */
  private async launchIn(
    lease: Lease | undefined,
    { record, context }: LaunchPlan,
    launch: () => Promise<void>,
  ): Promise<void> {
    if (lease?.state !== 'allocating') return launch();
    const isReady = await this.leases
      .materialize(lease, context.settings.config.workspace, context.callerEnv)
      .catch(async (error: unknown) => {
        await this.supervisor.writeOff(record, `its workspace could not be made: ${messageOf(error)}`);
        throw error;
      });
    if (isReady)
      return launch().catch((error: unknown) => this.leases.release(lease.leaseId).then(() => Promise.reject(error)));
    const cause = 'it was cancelled while its workspace was being made';
    await this.editors.commit(record.runId, (editor) => {
      this.launches.save({ ...record, live: false });
      editor.end('cancelled', cause);
    });
    throw new RpcError('illegal_transition', `run ${record.runId} did not start: ${cause}`, 'Start another run.', {
      runId: record.runId,
    });
  }

  /** Counted inside the change, so that simultaneous submits cannot all take the last place. */
  private requireRoom({ limits }: Config): void {
    const live = this.launches.live().map(({ runId }) => this.records.runs.get(runId));
    const open = live.filter(({ completedAt }) => completedAt === null);
    const busy = open.filter(({ flags }) => !flags.turnSettled);
    if (busy.length >= limits.maxConcurrentWorkers) {
      const cause = `concurrency ceiling ${limits.maxConcurrentWorkers} reached; ${busy.length} active runs`;
      throw new RpcError('limit_reached', cause, 'Wait for a turn to end, or raise limits.maxConcurrentWorkers.');
    }
    if (open.length >= limits.maxLiveSessions) {
      const cause = `live session limit ${limits.maxLiveSessions} reached; ${open.length} live workers`;
      throw new RpcError('limit_reached', cause, 'Finish a waiting run, or raise limits.maxLiveSessions.');
    }
  }

  /** Two workers on one session would share its transcript, and each take the other's answers for its own. */
  private claimSession(editor: RunEditor, vendorSessionId: string): void {
    const holder = this.records.runs.all({ 'ended = ?': false }).find((run) => run.vendorSessionId === vendorSessionId);
    if (holder) {
      const remedy = `Use \`crewd send ${holder.runId}\`, or finish that run first.`;
      throw new RpcError(
        'invalid_params',
        `that conversation is already being continued by run ${holder.runId}`,
        remedy,
      );
    }
    editor.append({ type: 'adapterVendorSessionEvent', payload: { vendorSessionId } });
  }

  private recordPrompt(editor: RunEditor, exact: string): void {
    const prompt = this.redactor.text(exact);
    editor.append({ type: 'runPromptEvent', payload: { prompt, exact: prompt === exact } });
  }

  private recordStart(
    editor: RunEditor,
    plan: LaunchPlan,
    workspace: EventPayload<'runEvent'>['workspace'],
    messageId: string | undefined,
  ): void {
    editor.moveTo('starting', undefined, workspace);
    this.launches.save(plan.record);
    if (messageId === undefined) return;
    const message = { payload: null, senderWorkerId: null, recipientWorkerId: null, replyTo: null };
    editor.recordMessage(messageId, { kind: 'assign', direction: 'toWorker', sender: 'leader', ...message });
    const revision = this.records.tasks.get(editor.run.taskId).briefRevision;
    if (revision !== null && plan.record.standing.capabilities.workerTools)
      editor.append({ type: 'briefSubmitted', payload: { revision, messageId } });
  }
}
