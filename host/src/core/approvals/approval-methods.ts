import { RpcError } from '@crewd/protocol';
import type { Approval, Params, Result } from '@crewd/protocol';
import { service } from '../../system/injection.js';
import type { Service } from '../feature.js';
import { Journal } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import { requireCapability } from '../plugins/capabilities.js';
import type { Actor } from '../rpc/actor.js';
import type { Router } from '../rpc/router.js';
import { RunEditors } from '../runs/run-editor.js';
import { Tasks } from '../runs/tasks.js';
import { Supervisor } from '../sessions/supervisor.js';
import { reasonKey } from './decision-relay.js';

function refuseSecondDecision({ approvalId, decision, reason }: Approval): never {
  const past = decision === null ? `closed: ${reason}` : { approve: 'approved', deny: 'denied' }[decision];
  throw new RpcError('already_decided', `approval ${approvalId} was already ${past}`, 'A decision cannot be changed.');
}

@service()
export class ApprovalMethods implements Service {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly editors: RunEditors,
    private readonly tasks: Tasks,
    private readonly supervisor: Supervisor,
  ) {}

  register(router: Router): void {
    router.add('approval/list', 'read', ({ runId, pending, ...page }) => {
      const { items, nextCursor } = this.records.approvals.page({ runId, pending }, page);
      return { approvals: items, nextCursor };
    });
    router.add('approval/decide', 'lead', (params, actor) => this.decide(params, actor));
  }

  private async decide(params: Params<'approval/decide'>, actor: Actor): Promise<Result<'approval/decide'>> {
    const { approvalId, decision, reason, decidedBy = actor.role === 'operator' ? 'human' : 'model' } = params;
    const { runId, taskId, decidedAt } = this.records.approvals.get(approvalId);
    const session = this.supervisor.sessionOf(runId);
    if (session)
      requireCapability(session.launch.effective, 'approvals', ['controllable'], 'take a decision except in its pane');

    const record = (): Promise<boolean> =>
      this.editors.commit(runId, (editor) => {
        const approval = this.records.approvals.get(approvalId);
        if (approval.decidedAt !== null) return approval.decision === decision ? false : refuseSecondDecision(approval);
        if (approval.humanRequired && decidedBy === 'model') {
          const remedy = `Ask the person to run \`crewd approve ${approvalId}\` or \`crewd deny ${approvalId}\`.`;
          throw new RpcError('person_required', `approval ${approvalId} must be decided by a person`, remedy);
        }
        if (approval.isCut && decision === 'approve') {
          const remedy = `Deny it, or read it and answer in the worker's own dialog: \`crewd attach ${runId}\`.`;
          throw new RpcError('not_allowed', `approval ${approvalId} is too long to be shown whole`, remedy);
        }
        this.tasks.claim(editor.change, taskId, actor);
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
