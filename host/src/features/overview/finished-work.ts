// The inbox's items for what has stopped, and would otherwise be forgotten.
import { action, ACTIONS, describeOutcome } from '@crewd/protocol';
import type { Lease, Run } from '@crewd/protocol';
import type { InboxEntry } from '../../core/feature.js';
import type { Projections } from '../../core/journal/projection.js';
import type { Records } from '../../core/journal/records.js';
import { count, shortId } from '../../system/text.js';
import { BRANCH_TABLE } from '../branches/index.js';
import { LANDINGS } from '../landing/index.js';
import { workStateOf } from './summaries.js';

export const OVERVIEW_PROJECTIONS: Projections = {
  inboxItemDismissed({ leases, runs }, { kind, id }) {
    const lease = kind === 'work' ? leases.get(runs.get(id).leaseId!) : undefined;
    if (lease) leases.update(lease.leaseId, { dismissedTree: lease.measured?.tree ?? '' });
    if (kind === 'quota') runs.update(id, { isDismissed: true });
  },
};

function describeSize({ measured }: Lease): string {
  if (!measured) return 'its workspace has not been looked at';
  const { files, insertions, deletions, obstacle } = measured;
  if (obstacle === 'hidden') return 'no file changed, but it has staged changes or commits of its own';
  return `${count(files, 'file')} changed${insertions + deletions > 0 ? ` (+${insertions} -${deletions})` : ''}`;
}

function ofWorkspace(records: Records, lease: Lease): InboxEntry[] {
  const { leaseId, measured, dismissedTree } = lease;
  const run = records.runs.last({ leaseId });
  if (!run || (run.completedAt === null && (!run.flags.turnSettled || run.attention || run.state !== 'waitingUser')))
    return [];
  const workState = workStateOf(records, lease);
  if (['unchanged', 'landed', 'landing'].includes(workState) || dismissedTree === (measured?.tree ?? '')) return [];
  // A landing that failed, and a pull request, have items of their own.
  if (records.table(LANDINGS).last({ leaseId, pending: true })) return [];
  if (workState === 'branch' && records.table(BRANCH_TABLE).last({ leaseId })?.pullRequest) return [];

  const { runId } = run;
  const release = ACTIONS.release(runId, leaseId, run.completedAt === null ? [runId] : []);
  const { obstacle } = measured ?? {};
  const land = ACTIONS.land(runId, { sendBack: workState === 'failing' });
  // Work with no branch to land on can still be merged.
  const take = lease.branch === null || obstacle === 'noBranch' ? action('Merge', 'workspace/merge', { runId }) : land;
  const look = action('Show its path', 'workspace/get', { leaseId }, { subject: shortId(runId) });
  const steps =
    obstacle === 'omitted'
      ? [look]
      : obstacle === 'hidden'
        ? [look, release]
        : workState === 'merged'
          ? [release]
          : [take, release];
  const words = {
    verified: 'verified, not landed',
    failing: 'its check fails',
    merged: 'merged into your files',
    branch: 'on a branch of its own',
  };
  const ending =
    run.completedAt !== null && run.state !== 'succeeded'
      ? `; the run ${run.state === 'failed' ? 'failed' : `was ${run.state}`}`
      : '';
  return [
    {
      id: run.runId,
      kind: 'work',
      runId: run.runId,
      since: run.completedAt ?? records.lastTurnOf(run)?.completedAt ?? run.createdAt,
      detail: `${describeSize(lease)}, ${words[workState as keyof typeof words] ?? 'not landed'}${obstacle === 'omitted' ? '; git cannot record all of it' : ''}${ending}`,
      actions: [...steps, ACTIONS.dismiss(runId)],
    },
  ];
}

/** An open run shows its quota as what it needs. An ended one is listed until another run takes its task up. */
function ofQuota(
  records: Records,
  { runId, taskId, adapter, turns, state, completedAt, isDismissed }: Run,
): InboxEntry[] {
  if ((state !== 'failed' && state !== 'lost') || isDismissed) return [];
  if (records.runs.all({ taskId }).some(({ createdAt }) => createdAt >= completedAt!)) return [];
  const detail = describeOutcome({ ...records.lastTurnOf({ runId, turns })!, outcome: 'quota' });
  const actions = [ACTIONS.continue(runId, adapter, 'Go on'), ACTIONS.dismiss(runId)];
  return [{ id: runId, kind: 'quota', runId, since: completedAt!, detail, actions }];
}

export function finishedEntries(records: Records): InboxEntry[] {
  return [
    ...records.existingWorkspaces().flatMap((lease) => ofWorkspace(records, lease)),
    ...records.runsOutOfQuota().flatMap((run) => ofQuota(records, run)),
  ];
}
