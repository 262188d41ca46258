import { isFinal, messageOf, RpcError } from '@crewd/protocol';
import type { Service } from '../../core/feature.js';
import { Jobs } from '../../core/jobs.js';
import { Journal } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import type { Actor } from '../../core/rpc/actor.js';
import { Admission } from '../../core/runs/admission.js';
import type { RemoteStart, RemoteStarter, Submission } from '../../core/runs/admission.js';
import { RunEditors } from '../../core/runs/run-editor.js';
import { RunWatcher } from '../../core/runs/run-watcher.js';
import { startCancelled } from '../../core/runs/worker-starter.js';
import type { LaunchContext } from '../../core/sessions/launch-planner.js';
import { Checkouts } from '../../core/workspaces/checkouts.js';
import { Leases } from '../../core/workspaces/leases.js';
import { service } from '../../system/injection.js';
import { BriefStore } from '../briefs/index.js';
import type { PendingStart } from './follower.js';
import { Followers } from './followers.js';
import { MachineCapacity } from './capacity.js';
import { RemoteTerminals } from './remote-terminals.js';
import { REMOTE_RUNS } from './tables.js';

/** Stores a run that is for another machine, makes the copy of its workspace, and has its follower start it. */
@service()
export class RemoteStarts implements Service, RemoteStarter {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly editors: RunEditors,
    private readonly admission: Admission,
    private readonly leases: Leases,
    private readonly checkouts: Checkouts,
    private readonly watcher: RunWatcher,
    private readonly briefs: BriefStore,
    private readonly capacity: MachineCapacity,
    private readonly followers: Followers,
    private readonly terminals: RemoteTerminals,
    private readonly jobs: Jobs,
  ) {}

  register(): void {
    this.admission.remote = this;
  }

  async place(
    { on, profile }: Submission,
    context: LaunchContext,
    actor: Actor,
    needsPlace: boolean,
  ): ReturnType<RemoteStarter['place']> {
    const { machine, model, permissionMode, tokenLimit, costLimitUsd, warnings } = await this.capacity.check(
      [on!],
      profile,
      { context, actor, needsPlace },
    );
    context.warnings.push(...warnings);
    return { machine, adapter: context.adapter(profile.adapter).name, model, permissionMode, tokenLimit, costLimitUsd };
  }

  /** Resolves once the worker exists, or once its machine is lost. The start then goes on when that is back. */
  async launch(start: RemoteStart, context: LaunchContext, signal: AbortSignal): Promise<void> {
    const {
      runId,
      workspace: { lease },
    } = start;
    const isNew = lease.state === 'allocating';
    await this.journal.commit((change) => {
      const editor = start.store(change);
      if (isNew) this.leases.request(editor, lease);
      const unheard = { cursor: 0, bytes: 0, capabilities: null, attachSocket: null, isOver: false };
      this.records.table(REMOTE_RUNS).put(runId, { runId, machine: editor.run.machine!, ...unheard });
    });
    const pending = await this.makeCopy(start, context, signal).catch(async (error: unknown) => {
      await this.editors.commit(runId, (editor) => {
        this.records.table(REMOTE_RUNS).delete(runId);
        if (isFinal(editor.run.state) || editor.requeue()) return;
        if (signal.aborted) editor.end('cancelled', String(signal.reason));
        else editor.end('failed', `its workspace could not be made: ${messageOf(error)}`);
      });
      throw error;
    });
    this.terminals.wantPane(runId, context.callerEnv, start.displayPreference);
    const follower = this.followers.follow(runId, pending);
    const isDone = (): boolean =>
      !this.followers.of(runId) ||
      (pending.isAnswered === true && pending.refusal === undefined) ||
      follower.problem !== undefined;
    if (!(await this.watcher.until(runId, isDone, { signal }))) {
      if (this.jobs.isStopping) return;
      throw new RpcError(
        'start_cancelled',
        `run ${runId} did not start: ${String(signal.reason)}`,
        'Start another run.',
        { runId },
      );
    }
    if (!(pending.refusal instanceof RpcError)) return;
    // No worker ever ran in the new workspace, so it is not left behind.
    if (isNew) await this.leases.release(lease.leaseId);
    throw new RpcError(pending.refusal.data.code, pending.refusal.message, pending.refusal.remedy, { runId });
  }

  private async makeCopy(start: RemoteStart, context: LaunchContext, signal: AbortSignal): Promise<PendingStart> {
    const {
      runId,
      first,
      profile,
      resumeSessionId,
      isScheduled = false,
      workspace: { lease, from },
    } = start;
    // The prepare steps run where the worker does.
    const config = { ...context.settings.config.workspace, prepare: [] };
    const isFromMain = lease.state === 'allocating' && (await this.checkouts.isFromMain(from));
    if (lease.state === 'allocating') await this.leases.materialize(lease, config, {}, signal, from);
    if (signal.aborted) throw startCancelled(runId, signal);
    const run = this.records.runs.get(runId);
    const { taskId, adapter, model, permissionMode, tokenLimit, costLimitUsd, directory, onApproval } = run;
    const latest = this.briefs.latest(taskId);
    const brief = latest && {
      revision: latest.revision,
      text: this.briefs.textOf(latest),
      isInPrompt: run.adoptedBriefRevision === latest.revision,
    };
    const terms = {
      adapter,
      model,
      permissionMode,
      tokenLimit,
      costLimitUsd,
      directory,
      onApproval,
      startupOptions: profile.startupOptions,
    };
    const ids = { runId, taskId, leaseId: lease.leaseId };
    return { params: { ...ids, ...terms, first, brief, resumeSessionId, isScheduled, isFromMain } };
  }
}
