import { RpcError } from '@crewd/protocol';
import type { Plan } from '@crewd/protocol';
import type { Service } from '../../core/feature.js';
import { Hooks } from '../../core/hooks.js';
import { ConnectedLeaders } from '../../core/rpc/actor.js';
import type { Actor } from '../../core/rpc/actor.js';
import { service } from '../../system/injection.js';
import { PlanStore } from './plan-store.js';

/** Decides who may change a plan, or any of its tasks and their runs. */
@service()
export class PlanOwners implements Service {
  constructor(
    private readonly leaders: ConnectedLeaders,
    private readonly store: PlanStore,
    private readonly hooks: Hooks,
  ) {}

  register(): void {
    this.hooks.add({
      taskClaimed: (taskId, leader) => {
        const task = this.store.findTask(taskId);
        if (task) this.require(this.store.get(task.plan), leader);
        return task && true;
      },
    });
  }

  /** Refuses a leader a person's plan, which may do more than a leader could, and that of another connected leader. */
  require({ name, requestedBy }: Plan, { role, id }: Actor): void {
    if (role === 'operator' || (requestedBy.role === 'leader' && requestedBy.id === id)) return;
    if (requestedBy.role === 'operator')
      throw new RpcError('not_allowed', `the plan ${name} is a person's`, 'Ask them, or use a plan of another name.');
    if (!this.leaders.has(requestedBy.id)) return;
    const cause = `the plan ${name} belongs to the leader ${requestedBy.id}, which is still connected`;
    throw new RpcError('not_owner', cause, 'Make the change from that leader, or with the crewd command.');
  }
}
