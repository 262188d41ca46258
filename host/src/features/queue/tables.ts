import { action, NIL_ID } from '@crewd/protocol';
import type { QueuedRun } from '@crewd/protocol';
import type { InboxEntry } from '../../core/feature.js';
import type { Projections } from '../../core/journal/projection.js';
import type { Records } from '../../core/journal/records.js';
import { BY_ID, derivedTable } from '../../core/journal/table.js';

export const QUEUED_RUNS = derivedTable<QueuedRun, { hasLeft: boolean }>('queued_runs', BY_ID, { hasLeft: 'has_left' });

export const QUEUE_PROJECTIONS: Projections = {
  queueEvent(records, { queued }) {
    const { runId, reason } = queued;
    records.table(QUEUED_RUNS).put(runId, queued);
    if (records.runs.get(runId).state === 'queued') records.runs.update(runId, { reason });
  },
  // A run that is starting may still come back, if the daemon stops or dies.
  runEvent(records, { state }, { runId }) {
    const queued = state === 'queued' || state === 'starting' ? undefined : records.table(QUEUED_RUNS).find(runId!);
    if (queued && !queued.hasLeft) records.table(QUEUED_RUNS).update(runId!, { hasLeft: true });
  },
};

/** One item for all of the queued runs that only a person can start. */
export function queueEntries(records: Records): InboxEntry[] {
  const held = records
    .table(QUEUED_RUNS)
    .all({ hasLeft: false })
    .filter(({ isHeld }) => isHeld);
  if (!held[0]) return [];
  const count = held.length === 1 ? 'a queued run is' : `${held.length} queued runs are`;
  return [
    {
      id: held[0].runId,
      kind: 'queue',
      runId: NIL_ID,
      subject: { taskId: NIL_ID },
      since: held[0].resumedAt,
      detail: `${count} held: ${held[0].reason}`,
      actions: [action('Resume', 'queue/resume', {})],
    },
  ];
}
