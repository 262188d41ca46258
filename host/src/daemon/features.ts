import type { Feature } from '../core/feature.js';
import { CORE } from '../core/index.js';
import { BACKUP } from '../features/backup/index.js';
import { BRANCHES } from '../features/branches/index.js';
import { BRIEFS } from '../features/briefs/index.js';
import { COST } from '../features/cost/index.js';
import { DASHBOARD } from '../features/dashboard/index.js';
import { DOCTOR } from '../features/doctor/index.js';
import { INBOX } from '../features/inbox/index.js';
import { LANDING } from '../features/landing/index.js';
import { MACHINES } from '../features/machines/index.js';
import { OVERVIEW } from '../features/overview/index.js';
import { PLANS } from '../features/plans/index.js';
import { PROJECTS } from '../features/projects/index.js';
import { QUEUE } from '../features/queue/index.js';
import { RELEASES } from '../features/releases/index.js';
import { RETENTION } from '../features/retention/index.js';
import { WORKER_TOOLS } from '../features/worker-tools/index.js';

/** Every feature of the host. A feature comes after the features that it uses, and services start in this order. */
export const ALL_FEATURES: Feature[] = [
  CORE,
  PROJECTS,
  LANDING,
  BRANCHES,
  COST,
  OVERVIEW,
  INBOX,
  BRIEFS,
  WORKER_TOOLS,
  MACHINES,
  QUEUE,
  PLANS,
  DASHBOARD,
  BACKUP,
  RELEASES,
  RETENTION,
  DOCTOR,
];
