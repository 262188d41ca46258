import { randomUUID } from 'node:crypto';
import { RpcError } from '@crewd/protocol';
import type { Params, Result } from '@crewd/protocol';
import { service } from '../../system/injection.js';
import type { Service } from '../feature.js';
import { Hooks } from '../hooks.js';
import { Journal } from '../journal/journal.js';
import type { Change } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import { Redactor } from '../journal/redactor.js';
import { ConnectedLeaders } from '../rpc/actor.js';
import type { Actor } from '../rpc/actor.js';
import type { Router } from '../rpc/router.js';
import { RunEditors } from './run-editor.js';

/** Tasks, and who owns each. */
@service()
export class Tasks implements Service {
  constructor(
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly journal: Journal,
    private readonly editors: RunEditors,
    private readonly leaders: ConnectedLeaders,
    private readonly hooks: Hooks,
  ) {}

  register(router: Router): void {
    router.add('task/get', 'read', ({ taskId }) => this.records.tasks.get(taskId));
    router.add('task/list', 'read', ({ idPrefix, ...page }) => {
      const { items, nextCursor } = this.records.tasks.page({ idPrefix }, { ...page, newestFirst: true });
      return { tasks: items, nextCursor };
    });
    router.add('task/upsert', 'lead', (params, actor) =>
      this.journal.commitReply((change) => ({ taskId: this.upsert(change, params, actor) })),
    );
    router.add('reconcile/omp', 'lead', (params, actor) =>
      this.journal.commitReply((change) => this.reconcile(change, params, actor)),
    );
  }

  /**
   * Refuses a leader's change to a task that another connected leader owns, and takes over a task whose owner has gone.
   * Call it in every change that a client makes to a task or its runs.
   */
  claim(change: Change, taskId: string, actor: Actor): void {
    const owner = this.records.tasks.get(taskId).ownerClientInstanceId;
    if (actor.role === 'operator') return;
    const isAllowed = this.hooks.call('taskClaimed', taskId, actor).length > 0;
    if (owner === actor.id) return;
    if (!isAllowed && this.leaders.has(owner)) {
      const cause = `task ${taskId} belongs to the leader ${owner}, which is still connected`;
      throw new RpcError('not_owner', cause, 'Make the change from that leader, or with the crewd command.');
    }
    const payload = { oldOwnerClientInstanceId: owner, newOwnerClientInstanceId: actor.id };
    change.append({ taskId }, { type: 'reconcileEvent', payload });
  }

  /** Claims a run's task, in a change of its own. */
  claimRun(runId: string, actor: Actor): Promise<void> {
    return this.editors.commit(runId, (editor) => this.claim(editor.change, editor.run.taskId, actor));
  }

  upsert(change: Change, params: Params<'task/upsert'>, actor: Actor): string {
    const { taskId = randomUUID(), ownerClientInstanceId: owner } = params;
    if (owner !== undefined && owner !== actor.id && actor.role !== 'operator') {
      const cause = '$.ownerClientInstanceId must be the instanceId that this leader connected with';
      throw new RpcError('not_allowed', cause, 'Leave it out.');
    }
    this.redactor.requireClean(owner, '$.ownerClientInstanceId', 'id');
    const isStored = params.taskId !== undefined && this.records.tasks.find(taskId) !== undefined;
    if (isStored) this.claim(change, taskId, actor);
    const stored = isStored ? this.records.tasks.get(taskId) : undefined;
    const { revision = stored?.revision ?? 0 } = params;
    if (stored && revision < stored.revision) {
      const cause = `$.revision is ${revision}, but task ${taskId} is already at ${stored.revision}`;
      throw new RpcError('stale_revision', cause, 'Read the task again with task/get.');
    }
    const payload = {
      kind: stored ? ('taskUpdated' as const) : ('taskCreated' as const),
      revision,
      ownerClientInstanceId: owner ?? stored?.ownerClientInstanceId ?? actor.id,
      title: params.title === undefined ? (stored?.title ?? null) : this.redactor.detail(params.title),
    };
    change.append({ taskId }, { type: 'taskEvent', payload });
    this.hooks.call('taskSaved', change, taskId, params);
    return taskId;
  }

  private reconcile(
    change: Change,
    { taskId, revision }: Params<'reconcile/omp'>,
    actor: Actor,
  ): Omit<Result<'reconcile/omp'>, 'sequence'> {
    const stored = this.records.tasks.get(taskId).revision;
    if (revision !== stored) {
      throw new RpcError(
        'stale_revision',
        `$.revision is ${revision}, but task ${taskId} is at ${stored}`,
        'Read it again with task/get.',
      );
    }
    this.claim(change, taskId, actor);
    const touched = this.records.runs.all({ taskId }).filter(({ flags }) => flags.needsReconciliation);
    for (const { runId } of touched) this.editors.open(change, runId).setFlags({ needsReconciliation: false });
    const newOwnerClientInstanceId = this.records.tasks.get(taskId).ownerClientInstanceId;
    return { taskId, newOwnerClientInstanceId, reconciledRunIds: touched.map(({ runId }) => runId) };
  }
}
