import type { Feature } from '../../core/feature.js';
import { QueueMethods } from './queue-methods.js';
import { Quotas } from './quotas.js';
import { RunQueue } from './run-queue.js';
import { Scheduler } from './scheduler.js';
import { QUEUE_PROJECTIONS, QUEUED_RUNS, queueEntries } from './tables.js';

export { Quotas } from './quotas.js';
export { describeHold, FOR_A_PLACE } from './run-queue.js';
export { describeOutages, isReady, RANK, schedule } from './schedule.js';
export type { Outages, Waiting } from './schedule.js';
export { RETRY_MS, Scheduler } from './scheduler.js';
export type { Conditions, Startable, WorkSource } from './scheduler.js';

/** Work that waits for a place: the scheduler, the adapters' quotas, and queued runs. */
export const QUEUE: Feature = {
  name: 'queue',
  services: [Quotas, Scheduler, RunQueue, QueueMethods],
  tables: [QUEUED_RUNS],
  projections: QUEUE_PROJECTIONS,
  inboxEntries: queueEntries,
};
