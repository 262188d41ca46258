import { randomUUID } from 'node:crypto';
import { RpcError } from '@crewd/protocol';
import type { Params } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import type { Change } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import { Redactor } from '../journal/redactor.js';
import type { Caller } from '../rpc/caller.js';
import { RpcServer } from '../rpc/server.js';
import { BriefStore, requireBrief } from './brief-store.js';

@singleton()
export class Tasks {
  constructor(
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly server: RpcServer,
    private readonly briefs: BriefStore,
  ) {}

  /** The guard of every change to a task or its runs. A leader takes over a task whose owner has gone. */
  claim(change: Change, taskId: string, caller: Caller): void {
    const owner = this.records.tasks.get(taskId).ownerClientInstanceId;
    if (caller.role === 'operator' || owner === caller.instanceId) return;
    if (this.server.isLeaderConnected(owner)) {
      const cause = `task ${taskId} belongs to the leader ${owner}, which is still connected`;
      throw new RpcError('invalid_params', cause, 'Make the change from that leader, or with the crewd command.');
    }
    const payload = { oldOwnerClientInstanceId: owner, newOwnerClientInstanceId: caller.instanceId };
    change.append({ taskId }, { type: 'reconcileEvent', payload });
  }

  upsert(change: Change, params: Params<'task/upsert'>, caller: Caller): string {
    const { taskId = randomUUID(), ownerClientInstanceId: owner, brief } = params;
    if (brief !== undefined) requireBrief(brief, '$.brief');
    if (owner !== undefined && owner !== caller.instanceId && caller.role !== 'operator') {
      const cause = '$.ownerClientInstanceId must be the instanceId that this leader connected with';
      throw new RpcError('invalid_params', cause, 'Leave it out.');
    }
    this.redactor.requireClean(owner, '$.ownerClientInstanceId');
    const isStored = params.taskId !== undefined && this.records.tasks.find(taskId) !== undefined;
    if (isStored) this.claim(change, taskId, caller);
    const stored = isStored ? this.records.tasks.get(taskId) : undefined;
    const { revision = stored?.revision ?? 0 } = params;
    if (stored && revision < stored.revision) {
      const cause = `$.revision is ${revision}, but task ${taskId} is already at ${stored.revision}`;
      throw new RpcError('invalid_params', cause, 'Read the task again with task/get.');
    }
    const payload = {
      kind: stored ? ('taskUpdated' as const) : ('taskCreated' as const),
      revision,
      ownerClientInstanceId: owner ?? stored?.ownerClientInstanceId ?? caller.instanceId,
      title: params.title === undefined ? (stored?.title ?? null) : this.redactor.detail(params.title),
    };
    change.append({ taskId }, { type: 'taskEvent', payload });
    if (brief !== undefined) this.briefs.revise(change, taskId, brief);
    return taskId;
  }
}
