import { actionsFor, RpcError } from '@crewd/protocol';
import type { ChildRequest } from '@crewd/protocol';
import type { InboxEntry, Service } from '../../core/feature.js';
import { Hooks } from '../../core/hooks.js';
import type { Change } from '../../core/journal/journal.js';
import { Records, REQUEST_COLUMNS } from '../../core/journal/records.js';
import type { RequestKeys } from '../../core/journal/records.js';
import { BY_RUN_COLUMN, derivedTable } from '../../core/journal/table.js';
import { RunEditors } from '../../core/runs/run-editor.js';
import { Clock } from '../../system/clock.js';
import { service } from '../../system/injection.js';

export const CHILD_REQUESTS = derivedTable<ChildRequest, RequestKeys & { turn: number; decision: 'accept' | 'deny' }>(
  'child_requests',
  BY_RUN_COLUMN,
  { ...REQUEST_COLUMNS, turn: 'turn', decision: 'decision' },
);

export function childRequestEntries(records: Records): InboxEntry[] {
  return records
    .table(CHILD_REQUESTS)
    .all({ pending: true })
    .map(({ requestId: id, parentRunId: runId, createdAt: since, reason }) => {
      const actions = actionsFor(runId, { kind: 'question', childRequestId: id });
      return { id, kind: 'childRequest', runId, since, detail: reason, fullText: reason, actions };
    });
}

/** Tells core what requests for child workers mean: who waits, who is whose child, and which child may start. */
@service()
export class ChildHooks implements Service {
  private readonly requests = this.records.table(CHILD_REQUESTS);

  constructor(
    private readonly records: Records,
    private readonly editors: RunEditors,
    private readonly hooks: Hooks,
    private readonly clock: Clock,
  ) {}

  register(): void {
    this.hooks.add({
      runAdmitted: (change, runId) => this.admit(change, runId),
      runEnded: (change, runId) => this.closeRequest(change, runId),
      openRequest: (runId) => {
        const request = this.requests.last({ runId, pending: true });
        return (
          request && {
            kind: 'question',
            detail: `it asks for a child worker: ${request.reason}`,
            childRequestId: request.requestId,
          }
        );
      },
      requestsOfTurn: (runId, turn) => this.requests.all({ runId, turn }),
      parentsOf: (workerId) =>
        this.accepted().flatMap((request) => (request.childWorkerId === workerId ? this.askerOf(request) : [])),
    });
  }

  private closeRequest(change: Change, runId: string): void {
    const open = this.requests.last({ runId, pending: true });
    if (!open) return;
    const request = { ...open, decidedAt: this.clock.timestamp() };
    this.editors
      .open(change, runId)
      .append({ type: 'childEvent', payload: { kind: 'childWorkerRequestClosed', request } });
  }

  /** Refuses a child worker's run unless a request of its parent was accepted. Each request admits one worker. */
  private admit(change: Change, childRunId: string): void {
    const { workerId: childWorkerId, taskId: childTaskId } = this.records.runs.get(childRunId);
    const { parentWorkerId } = this.records.workers.get(childWorkerId);
    if (parentWorkerId === null) return;
    const granted = this.accepted().filter((request) => this.askerOf(request) === parentWorkerId);
    const grant =
      granted.find((request) => request.childWorkerId === childWorkerId) ??
      granted.find((request) => request.childWorkerId === null);
    if (!grant) {
      throw new RpcError(
        'not_allowed',
        `unexpected child worker: no request of worker ${parentWorkerId} was accepted for worker ${childWorkerId}`,
        'Accept its request with coordination/child/decide first, or create the worker without a parent.',
      );
    }
    const request = { ...grant, childTaskId, childWorkerId, childRunId };
    this.editors
      .open(change, grant.parentRunId)
      .append({ type: 'childEvent', payload: { kind: 'childWorkerStarted', request } });
  }

  private accepted(): ChildRequest[] {
    return this.requests.all({ decision: 'accept' });
  }

  private askerOf({ parentRunId }: ChildRequest): string {
    return this.records.runs.get(parentRunId).workerId;
  }
}
