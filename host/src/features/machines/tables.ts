import { ACTIONS, isFinal } from '@crewd/protocol';
import type { LinkWork, Redacted, Run } from '@crewd/protocol';
import type { AdapterCapabilities } from '@crewd/protocol/plugin';
import type { InboxEntry } from '../../core/feature.js';
import type { Projections } from '../../core/journal/projection.js';
import { Records } from '../../core/journal/records.js';
import { BY_ID } from '../../core/journal/table.js';
import type { TableSpec } from '../../core/journal/table.js';

/** How far this daemon has followed a run on another machine. */
export interface RemoteRun {
  runId: string;
  machine: string;
  /** The last of the machine's events that has been read, and the size of all of them. */
  cursor: number;
  bytes: number;
  capabilities: AdapterCapabilities | null;
  /** The socket of its worker's terminal there. Null while it has no worker. */
  attachSocket: string | null;
  /** Set once it has ended on both sides, and its last work has been fetched. */
  isOver: boolean;
}

/** A workspace on a machine, and what it and its copy here held when they last agreed. */
export interface RemoteWorkspace {
  leaseId: string;
  machine: string;
  /** The two differ where a filter, such as git-crypt, stores a file in another form here. */
  here: LinkWork;
  there: LinkWork;
  /** What is being written into the copy here. The next fetch finishes that, if a crash has cut it short. */
  incoming?: LinkWork;
  /** Why the copy here lacks some of the work. */
  problem: Redacted | null;
}

export const REMOTE_RUNS: TableSpec<RemoteRun, { isOver: boolean }> = {
  name: 'remote_runs',
  columns: { isOver: 'is_over' },
  rowsOfRun: BY_ID,
  isDerived: false,
};

export const REMOTE_WORKSPACES: TableSpec<RemoteWorkspace, { leaseId: string }> = {
  name: 'remote_workspaces',
  columns: { leaseId: 'lease_id' },
  rowsOfRun: null,
  isDerived: false,
};

export function workspaceId(leaseId: string, machine: string): string {
  return `${leaseId}/${machine}`;
}

/** The runs in a workspace that a machine may still have a worker for, oldest first. */
export function unfinishedIn(records: Records, leaseId: string, machine: string): Run[] {
  const isUnfinished = ({ runId }: Run): boolean => records.table(REMOTE_RUNS).find(runId)?.isOver === false;
  return records.runs.all({ leaseId }).filter((run) => run.machine === machine && isUnfinished(run));
}

export const MACHINE_PROJECTIONS: Projections = {
  machineEvent({ runs }, { reason }, { runId, timestamp: since }) {
    runs.update(runId!, { unreachable: reason === null ? undefined : { since, reason } });
  },
  runEvent({ runs }, { state }, { runId }) {
    if (isFinal(state) && runs.get(runId!).unreachable) runs.update(runId!, { unreachable: undefined });
  },
};

export function machineEntries(records: Records): InboxEntry[] {
  return records.openRuns().flatMap(({ runId, unreachable: lost }): InboxEntry[] => {
    if (!lost) return [];
    const detail = `its worker goes on, and Crew keeps trying. ${lost.reason}`;
    return [{ id: runId, kind: 'unreachable', runId, since: lost.since, detail, actions: [ACTIONS.cancel(runId)] }];
  });
}
