import { RpcError } from '@crewd/protocol';
import type { Params, Result, RuntimePaths } from '@crewd/protocol';
import { inject, PATHS, service } from '../../system/injection.js';
import type { Service } from '../feature.js';
import { Hooks } from '../hooks.js';
import { Jobs } from '../jobs.js';
import { Journal } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import type { Actor } from '../rpc/actor.js';
import type { Router } from '../rpc/router.js';
import { RunEditors } from '../runs/run-editor.js';
import { Tasks } from '../runs/tasks.js';
import { LaunchPlanner } from '../sessions/launch-planner.js';
import { isolationOf, Leases } from './leases.js';
import { variablesFor } from './variables.js';

@service()
export class WorkspaceMethods implements Service {
  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly editors: RunEditors,
    private readonly tasks: Tasks,
    private readonly planner: LaunchPlanner,
    private readonly leases: Leases,
    private readonly jobs: Jobs,
    private readonly hooks: Hooks,
  ) {}

  register(router: Router): void {
    this.hooks.add({ runEnded: (change, runId) => this.leases.releaseShared(change, runId) });
    router.add('workspace/list', 'read', ({ runId, ...page }) => {
      const { items, nextCursor } = this.records.leases.page({ runId }, page);
      return { leases: items, nextCursor };
    });
    router.add('workspace/get', 'read', ({ leaseId }) => this.records.leases.get(leaseId));
    router.add('workspace/acquire', 'lead', (params, actor) =>
      this.jobs.exclusively(`run:${params.runId}`, () => this.acquire(params, actor)),
    );
    router.add('workspace/release', 'lead', ({ leaseId }, actor) =>
      this.leases.exclusively(leaseId, actor, () => this.release(leaseId)),
    );
  }

  private async acquire(params: Params<'workspace/acquire'>, actor: Actor): Promise<Result<'workspace/acquire'>> {
    const { runId, mode, requestedIsolation = 'shared' } = params;
    const { settings, callerEnv } = this.planner.contextFor(params.callerEnv);
    const lease = await this.leases.draft(runId, mode, isolationOf(requestedIsolation));
    await this.editors.commit(runId, (editor) => {
      this.tasks.claim(editor.change, editor.run.taskId, actor);
      this.leases.request(editor, lease);
    });
    const env = { ...callerEnv, ...variablesFor(this.paths, runId, this.records.runs.get(runId).port) };
    await this.jobs.cancellable(`run:${runId}`, (signal) =>
      this.leases.materialize(lease, settings.config.workspace, env, signal),
    );
    return { ...this.leases.usable(lease.leaseId), sequence: this.journal.lastSequence };
  }

  private release(leaseId: string): Promise<Result<'workspace/release'>> {
    this.hooks.call('leaseReleasing', leaseId);
    const [user] = this.leases.usersOf(leaseId);
    if (!user) return this.leases.release(leaseId);
    const remedy = `End it first with \`crewd finish ${user.runId}\`.`;
    throw new RpcError('workspace_in_use', `run ${user.runId} is still open in that workspace`, remedy);
  }
}
