import type { Landing, Report, Verification } from '@crewd/protocol';
import type { Projections } from '../../core/journal/projection.js';
import { REQUEST_COLUMNS } from '../../core/journal/records.js';
import type { Records, RequestKeys } from '../../core/journal/records.js';
import { BY_RUN_COLUMN, derivedTable } from '../../core/journal/table.js';

/** What reports and verifications are filed under: a lease, which several runs may work in, or else the run. */
export function workspaceKey({ runId, leaseId }: { runId: string; leaseId?: string | null }): string {
  return leaseId ?? runId;
}

export const REPORTS = derivedTable<Report, RequestKeys & { taskId: string; workspace: string }>(
  'reports',
  BY_RUN_COLUMN,
  { ...REQUEST_COLUMNS, taskId: 'task_id', workspace: 'place' },
);

export const VERIFICATIONS = derivedTable<Verification, Pick<Verification, 'tree' | 'state'> & { workspace: string }>(
  'verifications',
  BY_RUN_COLUMN,
  { workspace: 'place', tree: 'tree', state: 'state' },
);

/** A landing is `pending` while it is in the inbox. */
export const LANDINGS = derivedTable<Landing, { leaseId: string; ended: boolean; pending: boolean }>(
  'landings',
  BY_RUN_COLUMN,
  { leaseId: 'lease_id', ended: 'ended', pending: 'pending' },
);

export function latestReport(records: Records, workspace: string): Report | undefined {
  return records.table(REPORTS).last({ workspace });
}

/** A workspace's latest verification. One that was interrupted hides no earlier verdict. */
export function latestVerification(records: Records, workspace: string): Verification | undefined {
  const verifications = records.table(VERIFICATIONS);
  return verifications.last({ workspace, state: { not: 'interrupted' } }) ?? verifications.last({ workspace });
}

/** Takes a workspace's report out of the inbox. Only its latest can still be there. */
function settleReport(records: Records, workspace: string, settledBy: Report['settledBy']): void {
  const open = records.table(REPORTS).last({ workspace, pending: true });
  if (open) records.table(REPORTS).update(open.reportId, { settledBy });
}

function settleLanding(records: Records, leaseId: string): void {
  const open = records.table(LANDINGS).last({ leaseId, pending: true });
  if (open) records.table(LANDINGS).update(open.landingId, { isSettled: true });
}

export const LANDING_PROJECTIONS: Projections = {
  workspaceEvent(records, { kind, lease }) {
    if (!lease) return;
    const { leaseId, state, mergedRevision } = lease;
    if (kind === 'workCommitted' || mergedRevision !== (records.leases.find(leaseId)?.mergedRevision ?? null))
      settleReport(records, leaseId, 'merge');
    if (state === 'released') settleReport(records, leaseId, 'release');
    if (state === 'released') settleLanding(records, leaseId);
  },
  landingEvent(records, { landing }) {
    settleLanding(records, landing.leaseId);
    records.table(LANDINGS).put(landing.landingId, landing);
  },
  reportFiled(records, { report }) {
    settleReport(records, workspaceKey(report), 'laterReport');
    records.table(REPORTS).put(report.reportId, report);
  },
  verificationEvent(records, { verification, stale }) {
    const { verificationId, state } = verification;
    const workspace = workspaceKey(verification);
    records.table(VERIFICATIONS).put(verificationId, verification);
    if (state === 'passed' && !stale) settleReport(records, workspace, 'verification');
    const latest = state === 'failed' ? latestReport(records, workspace) : undefined;
    if (latest?.settledBy === 'verification') records.table(REPORTS).update(latest.reportId, { settledBy: null });
  },
  inboxItemDismissed(records, { kind, id }) {
    if (kind === 'report') records.table(REPORTS).update(id, { settledBy: 'dismissal' });
    if (kind === 'landing') records.table(LANDINGS).update(id, { isSettled: true });
  },
};

/** The latest verification of a tree that came to a verdict. */
export function verdictOn(records: Records, tree: string): Verification | undefined {
  return records
    .table(VERIFICATIONS)
    .all({ tree })
    .findLast(({ state }) => state === 'passed' || state === 'failed');
}
