import { randomUUID } from 'node:crypto';
import { RpcError } from '@crewd/protocol';
import type { ChildRequest, Params, Result, Run } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { Mailroom } from '../conversation/mailroom.js';
import { Journal } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import { Redactor } from '../journal/redactor.js';
import type { Caller } from '../rpc/caller.js';
import type { Methods, Router } from '../rpc/router.js';
import { RunEditors } from '../runs/run-editor.js';
import { Supervisor } from '../supervision/supervisor.js';
import { Tasks } from '../tasks/tasks.js';
import { Lineage } from './lineage.js';

type Decide = Params<'coordination/child/decide'>;
type Child = Pick<ChildRequest, 'childTaskId' | 'childWorkerId' | 'childRunId'>;

const UNDECIDED = { decision: null, decidedAt: null, decisionReason: null, answerMessageId: null };
const NO_CHILD: Child = { childTaskId: null, childWorkerId: null, childRunId: null };

function wordDecision({ decision, reason }: Decide, { childWorkerId }: Child): string {
  const verdict = `Your request for a child worker was ${decision === 'accept' ? 'accepted' : 'denied'}.`;
  return [verdict, childWorkerId && `It is worker ${childWorkerId}.`, reason].filter(Boolean).join(' ');
}

/** A worker's requests for a child worker, and the leader's decisions. Starting the child is the leader's to do. */
@singleton()
export class Children implements Methods {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly editors: RunEditors,
    private readonly tasks: Tasks,
    private readonly lineage: Lineage,
    private readonly supervisor: Supervisor,
    private readonly mailroom: Mailroom,
  ) {}

  register(router: Router): void {
    router.add('coordination/child/list', 'read', ({ runId, pending, ...page }) => {
      const filter = { 'run_id = ?': runId, 'pending = ?': pending };
      const { items, nextCursor } = this.records.childRequests.page(filter, page);
      return { requests: items, nextCursor };
    });
    // In turn, so that the second of two equal decisions finds the first.
    router.add('coordination/child/decide', 'lead', (params, caller) =>
      this.supervisor.exclusively(`${params.parentRunId}/child`, () => this.decide(params, caller)),
    );
  }

  request({ runId }: Run, asked: string): Promise<Result<'coordination/requestChild'>> {
    return this.editors.commit(runId, (editor) => {
      const { taskId, turns: turn } = editor.requireOpen();
      const reason = this.redactor.text(asked);
      const open = this.records.openChildRequest(runId);
      if (open && open.reason !== reason) {
        const remedy = 'End your turn, and wait for that decision.';
        throw new RpcError('limit_reached', 'your last request for a child worker is not yet decided', remedy);
      }
      const raised = { requestId: randomUUID(), parentRunId: runId, taskId, createdAt: new Date().toISOString() };
      const request = open ?? { ...raised, reason, turn, ...UNDECIDED, ...NO_CHILD };
      if (!open) editor.append({ type: 'childEvent', payload: { kind: 'childWorkerRequested', request } });
      editor.followWorker();
      return { requestId: request.requestId, sequence: this.journal.lastSequence };
    });
  }

  private async decide(params: Decide, caller: Caller): Promise<Result<'coordination/child/decide'>> {
    const { parentRunId: runId, decision, reason, callerEnv } = params;
    const asked = this.requestFor(params);
    const { requestId } = asked;
    const isRepeat = asked.decision === decision;
    // The same decision again changes nothing, except that it tells a worker which the first one never reached.
    if (isRepeat && this.records.messages.get(asked.answerMessageId!).deliveryState !== 'failed') {
      return { requestId, outcome: 'alreadyDecided', sequence: this.journal.lastSequence };
    }
    if (asked.decision !== null && !isRepeat) {
      const cause = `request ${requestId} was already ${asked.decision === 'accept' ? 'accepted' : 'denied'}`;
      throw new RpcError('invalid_params', cause, 'A decision cannot be changed.');
    }
    const child = isRepeat ? asked : this.childIn(params);
    const { sequence } = await this.mailroom.post({
      runId,
      kind: 'answer',
      sender: 'leader',
      payload: wordDecision(params, child),
      callerEnv,
      alongside: (editor, answerMessageId) => {
        this.tasks.claim(editor.change, asked.taskId, caller);
        const decisionReason = reason === undefined ? null : this.redactor.detail(reason);
        const verdict = { decision, decidedAt: new Date().toISOString(), decisionReason, answerMessageId };
        const kind = decision === 'accept' ? 'childWorkerAccepted' : 'childWorkerRequestDenied';
        editor.append({ type: 'childEvent', payload: { kind, request: { ...asked, ...child, ...verdict } } });
        editor.followWorker();
      },
    });
    return { requestId, outcome: isRepeat ? 'alreadyDecided' : 'decided', sequence };
  }

  private requestFor({ parentRunId, requestId }: Decide): ChildRequest {
    this.records.runs.get(parentRunId);
    const request = this.records.childRequests.last({ 'run_id = ?': parentRunId, 'id = ?': requestId });
    if (request) return request;
    const cause = `run ${parentRunId} has made no ${requestId ? 'such ' : ''}request for a child worker`;
    throw new RpcError('invalid_params', cause, 'See coordination/child/list.');
  }

  private childIn({ decision, parentRunId, childTaskId, childWorkerId, childRunId }: Decide): Child {
    if (decision === 'deny') return NO_CHILD;
    const run = childRunId === undefined ? undefined : this.records.runs.get(childRunId);
    const [taskId, workerId] = [childTaskId ?? run?.taskId, childWorkerId ?? run?.workerId];
    if (run && (run.taskId !== taskId || run.workerId !== workerId)) {
      const cause = `run ${run.runId} is not of that task and that worker`;
      throw new RpcError('invalid_params', cause, 'Pass childRunId alone.');
    }
    if (taskId) this.records.tasks.get(taskId);
    if (workerId) this.requirePossibleChild(workerId, this.records.runs.get(parentRunId).workerId);
    return { childTaskId: taskId ?? null, childWorkerId: workerId ?? null, childRunId: childRunId ?? null };
  }

  private requirePossibleChild(workerId: string, parentId: string): void {
    const { parentWorkerId } = this.records.workers.get(workerId);
    const isAbove = workerId === parentId || this.lineage.ancestorsOf(parentId).has(workerId);
    if (!isAbove && (parentWorkerId ?? parentId) === parentId) return;
    const cause = `worker ${workerId} ${isAbove ? 'is the asking worker, or above it' : 'has another parent'}`;
    throw new RpcError('invalid_params', cause, 'Name another worker as the child.');
  }
}
