import { RpcError } from '@crewd/protocol';
import type { ChildRequest } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import type { Change } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import { RunEditors } from '../runs/run-editor.js';

/** Which workers are whose children: those created with a parent, and those named when a request was accepted. */
@singleton()
export class Lineage {
  constructor(
    private readonly records: Records,
    private readonly editors: RunEditors,
  ) {}

  /** Every worker above this one, nearest first. */
  ancestorsOf(workerId: string): Set<string> {
    const accepted = this.accepted();
    const parentsOf = (childId: string): string[] => [
      ...[this.records.workers.get(childId).parentWorkerId ?? []].flat(),
      ...accepted.filter(({ childWorkerId }) => childWorkerId === childId).map((request) => this.askerOf(request)),
    ];
    const ancestors = new Set(parentsOf(workerId));
    for (const ancestor of ancestors) for (const parent of parentsOf(ancestor)) ancestors.add(parent);
    return ancestors;
  }

  /** A worker with a parent runs only on an accepted request of that parent's. Each request admits one worker. */
  admit(change: Change, childRunId: string): void {
    const { workerId: childWorkerId, taskId: childTaskId } = this.records.runs.get(childRunId);
    const { parentWorkerId } = this.records.workers.get(childWorkerId);
    if (parentWorkerId === null) return;
    const granted = this.accepted().filter((request) => this.askerOf(request) === parentWorkerId);
    const grant =
      granted.find((request) => request.childWorkerId === childWorkerId) ??
      granted.find((request) => request.childWorkerId === null);
    if (!grant) {
      throw new RpcError(
        'invalid_params',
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
    return this.records.childRequests.all({ 'decision = ?': 'accept' });
  }

  private askerOf({ parentRunId }: ChildRequest): string {
    return this.records.runs.get(parentRunId).workerId;
  }
}
