import { channel } from 'node:diagnostics_channel';
import { WORKER_TRACE_CHANNEL } from '@crewd/protocol';
import type { WorkerTrace } from '@crewd/protocol';
import type { LaunchRecord } from '../launching/launches.js';

const listeners = channel(WORKER_TRACE_CHANNEL);

/** Lets conformance record a worker, and keep in step with a replayed one. In any other daemon nobody listens. */
export function trace({ directory }: LaunchRecord, event: WorkerTrace): void {
  if (listeners.hasSubscribers) listeners.publish({ directory, ...event });
}
