import type { Static } from 'typebox';
import { CONVERSATION_METHODS } from './conversation.js';
import { COORDINATION_METHODS } from './coordination.js';
import { DELEGATION_METHODS } from './delegation.js';
import { LANDING_METHODS } from './landing.js';
import { COST_METHODS } from './cost.js';
import { LINK_METHODS } from './link.js';
import { OVERVIEW_METHODS } from './overview.js';
import { PLAN_METHODS } from './plans.js';
import { RUN_METHODS } from './runs.js';
import { RUNTIME_METHODS } from './runtime.js';
import { TASK_METHODS } from './tasks.js';
import { MAINTENANCE_METHODS } from './maintenance.js';
import { WORKER_METHODS } from './worker.js';
import { WORKSPACE_METHODS } from './workspaces.js';

type Methods = typeof RUNTIME_METHODS &
  typeof TASK_METHODS &
  typeof RUN_METHODS &
  typeof OVERVIEW_METHODS &
  typeof COST_METHODS &
  typeof CONVERSATION_METHODS &
  typeof WORKSPACE_METHODS &
  typeof LANDING_METHODS &
  typeof PLAN_METHODS &
  typeof COORDINATION_METHODS &
  typeof DELEGATION_METHODS &
  typeof MAINTENANCE_METHODS &
  typeof LINK_METHODS &
  typeof WORKER_METHODS;

export const METHODS: Methods = {
  ...RUNTIME_METHODS,
  ...TASK_METHODS,
  ...RUN_METHODS,
  ...OVERVIEW_METHODS,
  ...COST_METHODS,
  ...CONVERSATION_METHODS,
  ...WORKSPACE_METHODS,
  ...LANDING_METHODS,
  ...PLAN_METHODS,
  ...COORDINATION_METHODS,
  ...DELEGATION_METHODS,
  ...MAINTENANCE_METHODS,
  ...LINK_METHODS,
  ...WORKER_METHODS,
};

export type MethodName = keyof Methods;
export type Params<Method extends MethodName> = Static<Methods[Method]['params']>;
export type Result<Method extends MethodName> = Static<Methods[Method]['result']>;
