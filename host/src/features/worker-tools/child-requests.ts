import { randomUUID } from 'node:crypto';
import { RpcError } from '@crewd/protocol';
import type { ChildRequest, Params, Result, Run } from '@crewd/protocol';
import type { Service } from '../../core/feature.js';
import { Jobs } from '../../core/jobs.js';
import { Journal } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { Redactor } from '../../core/journal/redactor.js';
import { MessageService } from '../../core/messages/message-service.js';
import type { Actor } from '../../core/rpc/actor.js';
import type { Router } from '../../core/rpc/router.js';
import { RunEditors } from '../../core/runs/run-editor.js';
import { Tasks } from '../../core/runs/tasks.js';
import { Lineage } from '../../core/runs/workers.js';
import { Clock } from '../../system/clock.js';
import { service } from '../../system/injection.js';
import { CHILD_REQUESTS } from './child-hooks.js';

type Decide = Params<'coordination/child/decide'>;
type Child = Pick<ChildRequest, 'childTaskId' | 'childWorkerId' | 'childRunId'>;

const UNDECIDED = { decision: null, decidedAt: null, decisionReason: null, answerMessageId: null };
const NO_CHILD: Child = { childTaskId: null, childWorkerId: null, childRunId: null };

function describeDecision({ decision, reason }: Decide, { childWorkerId }: Child): string {
  const verdict = `Your request for a child worker was ${decision === 'accept' ? 'accepted' : 'denied'}.`;
  return [verdict, childWorkerId && `It is worker ${childWorkerId}.`, reason].filter(Boolean).join(' ');
}

/** A worker's requests for a child worker, and the leader's decisions. Starting the child is the leader's to do. */
@service()
export class ChildRequests implements Service {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly editors: RunEditors,
    private readonly tasks: Tasks,
    private readonly lineage: Lineage,
    private readonly messages: MessageService,
    private readonly clock: Clock,
    private readonly jobs: Jobs,
  ) {}

  register(router: Router): void {
    router.add('coordination/child/list', 'read', ({ runId, pending, ...page }) => {
      const filter = { runId, pending };
      const { items, nextCursor } = this.records.table(CHILD_REQUESTS).page(filter, page);
      return { requests: items, nextCursor };
    });
    // Decisions run one at a time, so that the second of two equal decisions finds the first.
    router.add('coordination/child/decide', 'lead', (params, actor) =>
      this.jobs.exclusively(`childRequest:${params.parentRunId}`, () => this.decide(params, actor)),
    );
  }

  request({ runId }: Run, asked: string): Promise<Result<'coordination/requestChild'>> {
    return this.editors.commit(runId, (editor) => {
      const { taskId, turns: turn } = editor.requireOpen();
      const reason = this.redactor.text(asked);
      const open = this.records.table(CHILD_REQUESTS).last({ runId, pending: true });
      if (open && open.reason !== reason) {
        const remedy = 'End your turn, and wait for that decision.';
        throw new RpcError('too_many_pending', 'your last request for a child worker is not yet decided', remedy);
      }
      const raised = { requestId: randomUUID(), parentRunId: runId, taskId, createdAt: this.clock.timestamp() };
      const request = open ?? { ...raised, reason, turn, ...UNDECIDED, ...NO_CHILD };
      if (!open) editor.append({ type: 'childEvent', payload: { kind: 'childWorkerRequested', request } });
      editor.refreshState();
      return { requestId: request.requestId, sequence: this.journal.lastSequence };
    });
  }

  private async decide(params: Decide, actor: Actor): Promise<Result<'coordination/child/decide'>> {
    const { parentRunId: runId, decision, reason, callerEnv } = params;
    const asked = this.requestFor(params);
    const { requestId } = asked;
    const isRepeat = asked.decision === decision;
    // Repeating a decision changes nothing, unless the first message failed: then the worker is told again.
    if (isRepeat && this.records.messages.get(asked.answerMessageId!).deliveryState !== 'failed') {
      return { requestId, outcome: 'alreadyDecided', sequence: this.journal.lastSequence };
    }
    if (asked.decision !== null && !isRepeat) {
      const cause = `request ${requestId} was already ${asked.decision === 'accept' ? 'accepted' : 'denied'}`;
      throw new RpcError('already_decided', cause, 'A decision cannot be changed.');
    }
    const child = isRepeat ? asked : this.childIn(params);
    const { sequence } = await this.messages.post({
      runId,
      kind: 'answer',
      sender: 'leader',
      payload: describeDecision(params, child),
      callerEnv,
      alongside: (editor, answerMessageId) => {
        this.tasks.claim(editor.change, asked.taskId, actor);
        const decisionReason = reason === undefined ? null : this.redactor.detail(reason);
        const verdict = { decision, decidedAt: this.clock.timestamp(), decisionReason, answerMessageId };
        const kind = decision === 'accept' ? 'childWorkerAccepted' : 'childWorkerRequestDenied';
        editor.append({ type: 'childEvent', payload: { kind, request: { ...asked, ...child, ...verdict } } });
        editor.refreshState();
      },
    });
    return { requestId, outcome: isRepeat ? 'alreadyDecided' : 'decided', sequence };
  }

  private requestFor({ parentRunId, requestId }: Decide): ChildRequest {
    this.records.runs.get(parentRunId);
    const request = this.records
      .table(CHILD_REQUESTS)
      .last({ runId: parentRunId, ...(requestId && { id: requestId }) });
    if (request) return request;
    const cause = `run ${parentRunId} has made no ${requestId ? 'such ' : ''}request for a child worker`;
    throw new RpcError('not_found', cause, 'See coordination/child/list.');
  }

  private childIn({ decision, parentRunId, childTaskId, childWorkerId, childRunId }: Decide): Child {
    if (decision === 'deny') return NO_CHILD;
    const run = childRunId === undefined ? undefined : this.records.runs.get(childRunId);
    const [taskId, workerId] = [childTaskId ?? run?.taskId, childWorkerId ?? run?.workerId];
    if (run && (run.taskId !== taskId || run.workerId !== workerId)) {
      const cause = `run ${run.runId} is not of that task and that worker`;
      throw new RpcError('params_conflict', cause, 'Pass childRunId alone.');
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
    throw new RpcError('not_allowed', cause, 'Name another worker as the child.');
  }
}
