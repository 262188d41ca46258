import { rmSync } from 'node:fs';
import type { WorkerProcess } from '@crewd/protocol/keeper';
import { describeProcess, endTrees } from '../system/processes.js';
import type { ProcessInfo } from '../system/processes.js';
import type { LaunchRecord } from './launches.js';

/** Time for a vendor that lost its terminal to save its session. */
const GRACE_MS = 1_000;

function isSame(candidate: ProcessInfo, known: WorkerProcess | null): boolean {
  return candidate.pid === known?.pid && candidate.startTime === known.startTime;
}

/**
 * Removes what a keeper removes when it ends well, for one that did not. A process counts only if it is provably ours:
 * the same pid and start time, or in the session of a worker that was seen alive by this daemon.
 */
export async function removeRemains(record: LaunchRecord, keeper: WorkerProcess | null): Promise<void> {
  const { process: worker, directory, sockets } = record;
  const atWorkersPid = worker && describeProcess(worker.pid);
  // The kernel gives a pid to no other process while a session still bears it.
  const isSessionOurs = atWorkersPid ? isSame(atWorkersPid, worker) : keeper !== null;
  await endTrees(
    (candidate) => isSame(candidate, keeper) || (isSessionOurs && candidate.session === worker?.pid),
    GRACE_MS,
  );
  for (const path of [directory, ...Object.values(sockets)]) rmSync(path as string, { recursive: true, force: true });
}
