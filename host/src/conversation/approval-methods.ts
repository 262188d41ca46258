import { RpcError } from '@crewd/protocol';
import type { Approval, Params, Result } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { Journal } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import { requireCapability } from '../plugins/standing.js';
import type { Caller } from '../rpc/caller.js';
import type { Methods, Router } from '../rpc/router.js';
import { RunEditors } from '../runs/run-editor.js';
import { reasonKey } from '../supervision/decision-relay.js';
import { Supervisor } from '../supervision/supervisor.js';
import { Tasks } from '../tasks/tasks.js';

function refuseSecondDecision({ approvalId, decision, reason }: Approval): never {
  const past = decision === null ? `closed: ${reason}` : { approve: 'approved', deny: 'denied' }[decision];
  throw new RpcError('invalid_params', `approval ${approvalId} was already ${past}`, 'A decision cannot be changed.');
}

@singleton()
export class ApprovalMethods implements Methods {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly editors: RunEditors,
    private readonly tasks: Tasks,
    private readonly supervisor: Supervisor,
  ) {}

  register(router: Router): void {
    router.add('approval/list', 'read', ({ runId, pending, ...page }) => {
      const { items, nextCursor } = this.records.approvals.page({ 'run_id = ?': runId, 'pending = ?': pending }, page);
      return { approvals: items, nextCursor };
    });
    router.add('approval/decide', 'lead', (params, caller) => this.decide(params, caller));
  }

  private async decide(params: Params<'approval/decide'>, caller: Caller): Promise<Result<'approval/decide'>> {
    const { approvalId, decision, reason, decidedBy = caller.role === 'operator' ? 'human' : 'model' } = params;
    const { runId, taskId, decidedAt } = this.records.approvals.get(approvalId);
    const session = this.supervisor.sessionOf(runId);
    if (session)
      requireCapability(
        session.worker.record.standing,
        'approvals',
        ['controllable'],
        'take a decision except in its pane',
      );

    const record = (): Promise<boolean> =>
      this.editors.commit(runId, (editor) => {
        const approval = this.records.approvals.get(approvalId);
        if (approval.decidedAt !== null) return approval.decision === decision ? false : refuseSecondDecision(approval);
        if (approval.humanRequired && decidedBy === 'model') {
          const remedy = `Ask the person to run \`crewd approve ${approvalId}\` or \`crewd deny ${approvalId}\`.`;
          throw new RpcError('invalid_params', `approval ${approvalId} must be decided by a person`, remedy);
        }
        this.tasks.claim(editor.change, taskId, caller);
        editor.closeApproval(approval, { decision, decidedBy, reason });
        return true;
      });
    const isHeld = session && reason !== undefined && decidedAt === null;
    const isNew = await (isHeld
      ? session.post({ messageId: reasonKey(approvalId, decision), text: reason }, [], record)
      : record());
    if (!isNew) return { approvalId, outcome: 'alreadyDecided', sequence: this.journal.lastSequence };
    const outcome = (await session?.relayDecision(approvalId)) ? 'decided' : 'decidedCallbackFailed';
    return { approvalId, outcome, sequence: this.journal.lastSequence };
  }
}
