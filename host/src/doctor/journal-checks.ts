import { existsSync } from 'node:fs';
import { describeDelivery, isWaiting } from '@crewd/protocol';
import type { Lease, Run, RuntimePaths } from '@crewd/protocol';
import type { Database } from '../journal/database.js';
import { Table } from '../journal/table.js';
import type { LaunchRecord } from '../launching/launches.js';
import { isRunning } from '../system/processes.js';
import { demand } from './check.js';
import type { Check } from './check.js';

const GRACE_MS = 10 * 60_000;
const NO_JOURNAL = 'there is no journal yet';

/** Read-only, so it needs no daemon and disturbs none. */
async function reading({ database: file }: RuntimePaths, read: (database: Database) => string): Promise<string> {
  if (!existsSync(file)) return NO_JOURNAL;
  const database = (await import('../journal/database.js')).Database.openToRead(file);
  try {
    return database.version === 0 ? NO_JOURNAL : read(database);
  } finally {
    database.close();
  }
}

function isSilent(database: Database, runId: string): boolean {
  const sql = 'SELECT timestamp FROM events WHERE run_id = ? ORDER BY sequence DESC LIMIT 1';
  return Date.now() - Date.parse(database.statement<{ timestamp: string }>(sql).get(runId)!.timestamp) > GRACE_MS;
}

export const databaseConnectivity: Check = ({ paths }) =>
  reading(
    paths,
    (database) =>
      `${database.statement<{ count: number }>('SELECT count(*) AS count FROM events').get()!.count} events`,
  );

/** Says so if the adapter's latest run fell back to pasting, which no settings file shows. */
export async function describeFallback(paths: RuntimePaths, adapter: string): Promise<string> {
  const found = await reading(paths, (database) => {
    const run = new Table<Run>(database, 'runs').last({ "record ->> 'adapter' = ?": adapter });
    return run?.delivery?.via === 'paste' ? `but in its latest run ${describeDelivery(run.delivery)}` : '';
  }).catch(() => '');
  return found === NO_JOURNAL ? '' : found;
}

export const staleWorkspaces: Check = ({ paths }) =>
  reading(paths, (database) => {
    const isStale = ({ state, path, runId }: Lease): boolean =>
      state === 'allocating' ? isSilent(database, runId) : state === 'cleanupFailed' || !existsSync(path);
    const open = new Table<Lease>(database, 'leases').all({ 'state != ?': 'released' });
    const stale = open.filter(isStale).map(({ runId }) => runId.slice(0, 8));
    demand(
      stale.length === 0,
      `${stale.length} workspaces are gone, half made or could not be removed: runs ${stale.join(', ')}`,
      'Run `crewd release` on each.',
    );
    return `${open.length} workspaces, none stale`;
  });

/** A waiting run needs no worker: its next message resumes it. Nor has a run one while its workspace is prepared. */
export const staleRuns: Check = ({ paths }) =>
  reading(paths, (database) => {
    const launches = new Table<LaunchRecord>(database, 'launches');
    const isStale = ({ runId, state }: Run): boolean => {
      const launch = launches.find(runId);
      if (isWaiting(state)) return false;
      return launch?.process ? !isRunning(launch.process) : isSilent(database, runId);
    };
    const open = new Table<Run>(database, 'runs').all({ 'ended = ?': false });
    const stale = open.filter(isStale).map(({ runId }) => runId.slice(0, 8));
    demand(
      stale.length === 0,
      `${stale.length} runs are open with no worker: ${stale.join(', ')}`,
      'Run `crewd runs`: a daemon settles them as it starts. End any that stay open with `crewd cancel`.',
    );
    return `${open.length} open runs, none stale`;
  });
