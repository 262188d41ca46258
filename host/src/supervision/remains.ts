import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { RuntimePaths } from '@crewd/protocol';
import type { KeeperSockets, WorkerProcess } from '@crewd/protocol/keeper';
import { keeperIdsIn, keeperSockets } from '../launching/keeper-places.js';
import type { Launches, LaunchRecord } from '../launching/launches.js';
import { describeProcess, endTrees, findByArgument, identify, isSameProcess } from '../system/processes.js';

/** Time for a vendor that lost its terminal to save its session. */
const GRACE_MS = 1_000;

/**
 * Removes what a keeper removes when it ends well, for one that did not. A process counts only if it is provably ours:
 * the same pid and start time, or in the session of a worker that was seen alive by this daemon.
 */
export async function removeRemains(record: LaunchRecord, keeper: WorkerProcess | null): Promise<void> {
  const { process: worker, directory, sockets } = record;
  // One that this daemon has no word from would otherwise wait out its grace.
  const keepers = keeper ? [keeper] : findByArgument(sockets.control).map(identify);
  const atWorkersPid = worker && describeProcess(worker.pid);
  // The kernel gives a pid to no other process while a session still bears it.
  const isSessionOurs = atWorkersPid ? isSameProcess(atWorkersPid, worker) : keeper !== null;
  await endTrees(
    (candidate) =>
      keepers.some((each) => isSameProcess(candidate, each)) || (isSessionOurs && candidate.session === worker?.pid),
    GRACE_MS,
  );
  removeFiles(directory, sockets);
}

function removeFiles(directory: string, sockets: KeeperSockets): void {
  for (const path of [...Object.values(sockets), directory]) rmSync(path as string, { recursive: true, force: true });
}

/**
 * For a daemon that died after it had stored a worker's exit, and before it had cleaned up. A keeper that the journal does
 * not know may still have a worker, and is left to its grace.
 */
export async function removeStrays(paths: RuntimePaths, launches: Launches): Promise<void> {
  const live = new Set(launches.live().map(({ sockets }) => sockets.control));
  for (const id of keeperIdsIn(paths)) {
    const [directory, sockets] = [join(paths.workers, id), keeperSockets(paths, id)];
    if (live.has(sockets.control)) continue;
    const record = launches.findByDirectory(directory);
    if (record) await removeRemains(record, null);
    else if (findByArgument(sockets.control).length === 0) removeFiles(directory, sockets);
  }
}
