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
import type { RunEditor } from '../runs/run-editor.js';
import { Tasks } from '../runs/tasks.js';
import { Launches } from '../sessions/launches.js';
import { Supervisor } from '../sessions/supervisor.js';
import { reasonKey } from './decision-relay.js';
import { sameAs } from './request-recorder.js';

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
    private readonly launches: Launches,
  ) {}

  register(router: Router): void {
    router.add('approval/list', 'read', ({ runId, pending, ...page }) => {
      const { items, nextCursor } = this.records.approvals.page({ runId, pending }, page);
      return { approvals: items, nextCursor };
    });
    router.add('approval/decide', 'lead', (params, actor) => this.decide(params, actor));
  }

  private async decide(params: Params<'approval/decide'>, actor: Actor): Promise<Result<'approval/decide'>> {
    const { approvalId, decision, reason, always, decidedBy = actor.role === 'operator' ? 'human' : 'model' } = params;
    if (always && (actor.role !== 'operator' || decidedBy === 'model')) {
      const remedy = `Ask the person to run \`crewd approve ${approvalId} --always\`.`;
      throw new RpcError('person_required', 'only a person may approve a request for the rest of a run', remedy);
    }
    if (always && decision === 'deny')
      throw new RpcError('bad_params', '$.always goes only with the decision "approve"', 'Leave it out.', {
        path: '$.always',
      });
    const { runId, taskId, decidedAt } = this.records.approvals.get(approvalId);
    const session = this.supervisor.sessionOf(runId);
    if (session)
      requireCapability(session.launch.effective, 'approvals', ['controllable'], 'take a decision except in its pane');

    const record = (): Promise<boolean> =>
      this.editors.commit(runId, (editor) => {
        const approval = this.records.approvals.get(approvalId);
        const isRepeat = approval.decision === decision && (!always || approval.alwaysHash !== undefined);
        if (approval.decidedAt !== null) return isRepeat ? false : refuseSecondDecision(approval);
        if (approval.humanRequired && decidedBy === 'model') {
          const remedy = `Ask the person to run \`crewd approve ${approvalId}\` or \`crewd deny ${approvalId}\`.`;
          throw new RpcError('person_required', `approval ${approvalId} must be decided by a person`, remedy);
        }
        if (approval.isCut && decision === 'approve') {
          const remedy = `Deny it, or read it and answer in the worker's own dialog: \`crewd attach ${runId}\`.`;
          throw new RpcError('not_allowed', `approval ${approvalId} is too long to be shown whole`, remedy);
        }
        this.tasks.claim(editor.change, taskId, actor);
        if (always) this.approveAlways(editor, approval, reason);
        else editor.closeApproval(approval, { decision, decidedBy, reason });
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

  /** Approves a request for the rest of its run, and with it the same ones that already wait. */
  private approveAlways(editor: RunEditor, approval: Approval, reason: string | undefined): void {
    const { approvalId, runId } = approval;
    const hashes = this.launches.find(runId)?.tracking.requestHashes ?? {};
    const alwaysHash = hashes[approvalId];
    if (alwaysHash === undefined) {
      const why = editor.run.permissionMode === 'readonly' ? 'its run is readonly' : 'an older daemon recorded it';
      const cause = `approval ${approvalId} cannot hold for the rest of the run, because ${why}`;
      throw new RpcError('not_allowed', cause, 'Approve it without --always.');
    }
    // The others go first, or each would call for a person in its turn.
    for (const other of this.records.pendingApprovals(runId).toReversed()) {
      if (other.approvalId !== approvalId && hashes[other.approvalId] === alwaysHash)
        editor.closeApproval(other, { decision: 'approve', decidedBy: 'rule', reason: sameAs(approval) });
    }
    editor.closeApproval(approval, { decision: 'approve', decidedBy: 'human', reason, alwaysHash });
  }
}
