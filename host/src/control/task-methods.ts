import { RpcError } from '@crewd/protocol';
import type { Params, Result } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { Journal } from '../journal/journal.js';
import type { Change } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import { idStartsWith } from '../journal/table.js';
import type { Caller } from '../rpc/caller.js';
import type { Methods, Router } from '../rpc/router.js';
import { RunEditors } from '../runs/run-editor.js';
import { Tasks } from '../tasks/tasks.js';

@singleton()
export class TaskMethods implements Methods {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly editors: RunEditors,
    private readonly tasks: Tasks,
  ) {}

  register(router: Router): void {
    router.add('task/get', 'read', ({ taskId }) => this.records.tasks.get(taskId));
    router.add('task/list', 'read', ({ idPrefix, ...page }) => {
      const { items, nextCursor } = this.records.tasks.page(idStartsWith(idPrefix), { ...page, newestFirst: true });
      return { tasks: items, nextCursor };
    });
    router.add('task/upsert', 'lead', (params, caller) =>
      this.journal.commitReply((change) => ({ taskId: this.tasks.upsert(change, params, caller) })),
    );
    router.add('reconcile/omp', 'lead', (params, caller) =>
      this.journal.commitReply((change) => this.reconcile(change, params, caller)),
    );
  }

  private reconcile(
    change: Change,
    { taskId, revision }: Params<'reconcile/omp'>,
    caller: Caller,
  ): Omit<Result<'reconcile/omp'>, 'sequence'> {
    const stored = this.records.tasks.get(taskId).revision;
    if (revision !== stored) {
      throw new RpcError(
        'invalid_params',
        `$.revision is ${revision}, but task ${taskId} is at ${stored}`,
        'Read it again with task/get.',
      );
    }
    this.tasks.claim(change, taskId, caller);
    const touched = this.records.runs.all({ 'task_id = ?': taskId }).filter(({ flags }) => flags.needsReconciliation);
    for (const { runId } of touched) this.editors.open(change, runId).setFlags({ needsReconciliation: false });
    const newOwnerClientInstanceId = this.records.tasks.get(taskId).ownerClientInstanceId;
    return { taskId, newOwnerClientInstanceId, reconciledRunIds: touched.map(({ runId }) => runId) };
  }
}
