import { RpcError } from '@crewd/protocol';
import type { Params, Result, Run } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { MergeGate } from '../delegation/merge-gate.js';
import { Journal } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import { LaunchPlanner } from '../launching/launch-planner.js';
import { Launches } from '../launching/launches.js';
import type { Caller } from '../rpc/caller.js';
import type { Methods, Router } from '../rpc/router.js';
import { requireUnquarantined, requireUnquarantinedLease } from '../runs/quarantine.js';
import { RunEditors } from '../runs/run-editor.js';
import { hasOpenTurn } from '../runs/state-machine.js';
import { Supervisor } from '../supervision/supervisor.js';
import { Tasks } from '../tasks/tasks.js';
import { Changes } from '../workspaces/changes.js';
import { isolationOf, Leases } from '../workspaces/leases.js';

@singleton()
export class WorkspaceMethods implements Methods {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly editors: RunEditors,
    private readonly tasks: Tasks,
    private readonly planner: LaunchPlanner,
    private readonly launches: Launches,
    private readonly supervisor: Supervisor,
    private readonly leases: Leases,
    private readonly changes: Changes,
    private readonly gate: MergeGate,
  ) {}

  register(router: Router): void {
    router.add('workspace/get', 'read', ({ leaseId }) => this.records.leases.get(leaseId));
    router.add('workspace/acquire', 'lead', (params, caller) =>
      this.supervisor.exclusively(params.runId, () => this.acquire(params, caller)),
    );
    router.add('workspace/inspect', 'lead', ({ leaseId }, caller) =>
      this.on(leaseId, caller, () => {
        requireUnquarantinedLease(this.records, leaseId);
        return this.changes.inspect(leaseId);
      }),
    );
    router.add('workspace/apply', 'lead', (params, caller) =>
      this.on(params.leaseId, caller, () => {
        requireUnquarantinedLease(this.records, params.leaseId);
        requireUnquarantined(this.records, this.records.artifacts.get(params.artifactId).runId);
        return this.changes.apply(params);
      }),
    );
    router.add('workspace/merge', 'lead', (params, caller) => this.merge(params, caller));
    router.add('workspace/release', 'lead', ({ leaseId }, caller) =>
      this.on(leaseId, caller, () => this.release(leaseId)),
    );
  }

  /** One thing at a time is done to a lease, for the owner of its task, and a stopping daemon waits for it. */
  private on<Value>(leaseId: string, caller: Caller, work: () => Promise<Value>): Promise<Value> {
    return this.supervisor.exclusively(leaseId, async () => {
      const { runId } = this.records.leases.get(leaseId);
      await this.editors.commit(runId, (editor) => this.tasks.claim(editor.change, editor.run.taskId, caller));
      return work();
    });
  }

  private async acquire(params: Params<'workspace/acquire'>, caller: Caller): Promise<Result<'workspace/acquire'>> {
    const { runId, mode, requestedIsolation = 'shared' } = params;
    const { settings, callerEnv } = this.planner.contextFor(params.callerEnv);
    const lease = await this.leases.plan(runId, mode, isolationOf(requestedIsolation));
    await this.editors.commit(runId, (editor) => {
      this.tasks.claim(editor.change, editor.run.taskId, caller);
      this.leases.request(editor, lease);
    });
    await this.leases.materialize(lease, settings.config.workspace, callerEnv);
    return { ...this.leases.usable(lease.leaseId), sequence: this.journal.lastSequence };
  }

  private merge(
    { runId, force = false }: Params<'workspace/merge'>,
    caller: Caller,
  ): Promise<Result<'workspace/merge'>> {
    const { leaseId } = this.records.runs.get(runId);
    if (leaseId === undefined) {
      throw new RpcError(
        'invalid_params',
        `run ${runId} has no workspace of its own`,
        'What it did is already in the checkout.',
      );
    }
    return this.on(leaseId, caller, async () => {
      requireUnquarantinedLease(this.records, leaseId);
      const busy = this.runsIn(leaseId).find((run) => run.completedAt === null && hasOpenTurn(run));
      if (busy) {
        const remedy = `Wait for it with \`crewd wait ${busy.runId}\`.`;
        throw new RpcError('invalid_params', `run ${busy.runId} is still at work`, remedy);
      }
      const warnings: string[] = [];
      const admit = async (tree: string): Promise<void> =>
        void warnings.push(...(await this.gate.admit(runId, tree, force)));
      return { ...(await this.changes.merge(leaseId, admit)), warnings };
    });
  }

  private release(leaseId: string): Promise<Result<'workspace/release'>> {
    const [user] = this.runsIn(leaseId);
    if (!user) return this.leases.release(leaseId);
    const remedy = `End it first with \`crewd finish ${user.runId}\`.`;
    throw new RpcError('invalid_params', `run ${user.runId} is still open in that workspace`, remedy);
  }

  /** Those that are open, or whose worker has yet to exit. */
  private runsIn(leaseId: string): Run[] {
    const live = this.launches.live().map(({ runId }) => this.records.runs.get(runId));
    return [...this.records.runs.all({ 'ended = ?': false }), ...live].filter((run) => run.leaseId === leaseId);
  }
}
