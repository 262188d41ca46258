import { existsSync } from 'node:fs';
import { describeDelivery, isWaiting } from '@crewd/protocol';
import type { Lease, Run, RuntimePaths } from '@crewd/protocol';
import { demand } from '../../core/feature.js';
import type { Check } from '../../core/feature.js';
import { Database } from '../../core/journal/database.js';
import { EventReader } from '../../core/journal/event-reader.js';
import { Records } from '../../core/journal/records.js';
import { Launches } from '../../core/sessions/launches.js';
import { isDisconnected } from '../../core/workspaces/git-directories.js';
import { isRunning } from '../../system/processes.js';
import { disconnectedWorkspace } from '../../system/remedies.js';
import { shortId } from '../../system/text.js';
import { Hooks } from '../../core/hooks.js';

const GRACE_MS = 10 * 60_000;
const NO_JOURNAL = 'there is no journal yet';

/** Calls `read` with the journal opened read-only, which needs no daemon and disturbs none. */
function reading({ database: file }: RuntimePaths, read: (database: Database) => string): string {
  if (!existsSync(file)) return NO_JOURNAL;
  const database = Database.openToRead(file);
  try {
    return database.version === 0 ? NO_JOURNAL : read(database);
  } finally {
    database.close();
  }
}

function isSilent(database: Database, runId: string): boolean {
  return Date.now() - Date.parse(new EventReader(database, '').lastTimestamp(runId)) > GRACE_MS;
}

export const databaseConnectivity: Check = ({ paths }) =>
  reading(paths, (database) => `${new EventReader(database, '').count()} events`);

/** Gives a remark if the adapter's latest run fell back to pasting, which no settings file shows. */
export function describeFallback(paths: RuntimePaths, adapter: string): string {
  try {
    const found = reading(paths, (database) => {
      const run = new Records(database).runs.last({ adapter });
      return run?.delivery?.via === 'paste' ? `but in its latest run ${describeDelivery(run.delivery)}` : '';
    });
    return found === NO_JOURNAL ? '' : found;
  } catch {
    // The checks of the journal report this error.
    return '';
  }
}

export const staleWorkspaces: Check = ({ paths }) =>
  reading(paths, (database) => {
    const isStale = ({ state, path, runId }: Lease): boolean =>
      state === 'allocating' ? isSilent(database, runId) : state === 'cleanupFailed' || !existsSync(path);
    const open = new Records(database).leases.all({ state: { not: 'released' } });
    const cutOff = open.find(
      ({ isolationKind, path }) => isolationKind !== 'shared' && isDisconnected(path, paths.repository),
    );
    if (cutOff) {
      const { message, remedy } = disconnectedWorkspace(paths, cutOff.path);
      demand(false, `run ${shortId(cutOff.runId)}: ${message}`, remedy, 'untidy');
    }
    const stale = open.filter(isStale).map(({ runId }) => shortId(runId));
    demand(
      stale.length === 0,
      `${stale.length} workspaces are gone, half made or could not be removed: runs ${stale.join(', ')}`,
      'Run `crewd release` on each.',
      'untidy',
    );
    return `${open.length} workspaces, none stale`;
  });

/**
 * Finds open runs whose worker is gone. A waiting run needs no worker, and a run has none while its workspace is
 * prepared.
 */
export const staleRuns: Check = ({ paths }) =>
  reading(paths, (database) => {
    const launches = new Launches(new Records(database), new Hooks());
    const isStale = ({ runId, state, machine }: Run): boolean => {
      const launch = launches.find(runId);
      if (isWaiting(state) || machine !== undefined) return false;
      return launch?.process ? !isRunning(launch.process) : isSilent(database, runId);
    };
    const open = new Records(database).openRuns();
    const stale = open.filter(isStale).map(({ runId }) => shortId(runId));
    demand(
      stale.length === 0,
      `${stale.length} runs are open with no worker: ${stale.join(', ')}`,
      'Run `crewd runs`: a daemon settles them as it starts. End any that stay open with `crewd cancel`.',
      'untidy',
    );
    return `${open.length} open runs, none stale`;
  });
