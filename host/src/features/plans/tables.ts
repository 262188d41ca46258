import type { Plan, PlanTask } from '@crewd/protocol';
import type { Projections } from '../../core/journal/projection.js';
import { derivedTable } from '../../core/journal/table.js';

/** By name. */
export const PLAN_TABLE = derivedTable<Plan, { ended: boolean }>('plans', null, { ended: 'ended' });

/** By task id. `key` is a task's id in its plan. */
export const PLAN_TASKS = derivedTable<PlanTask, Pick<PlanTask, 'plan' | 'state'> & { key: string }>(
  'plan_tasks',
  null,
  {
    plan: 'plan_name',
    key: 'key',
    state: 'state',
  },
);

export const PLAN_PROJECTIONS: Projections = {
  planEvent(records, { plan }) {
    records.table(PLAN_TABLE).put(plan.name, plan);
  },
  planTaskEvent(records, { task }) {
    records.table(PLAN_TASKS).put(task.taskId, task);
  },
};
