import type { Feature } from '../../core/feature.js';
import { Comparison } from './comparison.js';
import { coversEntry, planEntries, PlanNotices } from './plan-inbox.js';
import { PlanMethods } from './plan-methods.js';
import { PlanOwners } from './plan-owners.js';
import { PlanProgress } from './plan-progress.js';
import { PlanStore } from './plan-store.js';
import { Review } from './review.js';
import { PlanSubmission } from './submission.js';
import { PLAN_PROJECTIONS, PLAN_TABLE, PLAN_TASKS } from './tables.js';
import { TaskDriver } from './task-driver.js';
import { WorkerOutcomes } from './worker-outcomes.js';
import { WorkerStarts } from './worker-starts.js';

export { PLAN_TABLE } from './tables.js';

/** Backlogs: tasks that are worked on, reviewed and landed in the order of their dependencies. */
export const PLANS: Feature = {
  name: 'plans',
  services: [
    PlanStore,
    PlanOwners,
    PlanNotices,
    WorkerStarts,
    WorkerOutcomes,
    Review,
    TaskDriver,
    PlanProgress,
    PlanSubmission,
    PlanMethods,
    Comparison,
  ],
  tables: [PLAN_TABLE, PLAN_TASKS],
  projections: PLAN_PROJECTIONS,
  inboxEntries: planEntries,
  coversInboxEntry: coversEntry,
};
