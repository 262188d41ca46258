import { ACTIONS } from '@crewd/protocol';
import type { Branch, PullRequest } from '@crewd/protocol';
import type { InboxEntry } from '../../core/feature.js';
import type { Projections } from '../../core/journal/projection.js';
import type { Records } from '../../core/journal/records.js';
import { BY_RUN_COLUMN, derivedTable } from '../../core/journal/table.js';

export const BRANCH_TABLE = derivedTable<
  Branch,
  { leaseId: string; pullRequest: PullRequest['state']; settled: boolean }
>('branches', BY_RUN_COLUMN, { leaseId: 'lease_id', pullRequest: 'pull_request', settled: 'settled' });

export const BRANCH_PROJECTIONS: Projections = {
  branchEvent(records, { branch }) {
    records.table(BRANCH_TABLE).put(branch.branchId, branch);
  },
  workspaceEvent(records, { leaseId, lease }) {
    if (lease?.state !== 'released') return;
    const table = records.table(BRANCH_TABLE);
    for (const { branchId } of table.all({ leaseId })) table.update(branchId, { isSettled: true });
  },
  inboxItemDismissed(records, { kind, id }) {
    if (kind === 'pullRequest') records.table(BRANCH_TABLE).update(id, { isSettled: true });
  },
};

/** Offers to release each workspace whose pull request has been merged. */
export function mergedEntries(records: Records): InboxEntry[] {
  const merged = records.table(BRANCH_TABLE).all({ pullRequest: 'merged', settled: false });
  return merged.map(({ branchId, runId, leaseId, pullRequest, updatedAt }) => {
    const open = records.openRuns().filter((run) => run.leaseId === leaseId);
    const release = ACTIONS.release(
      runId,
      leaseId,
      open.map((run) => run.runId),
    );
    return {
      id: branchId,
      kind: 'pullRequest',
      runId,
      since: updatedAt,
      detail: `${pullRequest!.url} is merged, so its workspace can go`,
      actions: [release, ACTIONS.dismiss(branchId)],
    };
  });
}
