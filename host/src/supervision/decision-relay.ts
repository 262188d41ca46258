import type { Decision } from '@crewd/protocol';
import { injectable } from 'tsyringe';
import { Records } from '../journal/records.js';
import { LiveWorker } from './live-worker.js';

const DEFAULT_DENIAL = 'The supervisor denied this action.';
/** Enough to answer whoever asks about a decision that was just made. */
const REMEMBERED_DECISIONS = 256;

/** Where the keeper holds a decision's reason unredacted, since the model is told it. */
export function reasonKey(approvalId: string, decision: Decision): string {
  return `${approvalId}:${decision}`;
}

/** Passes stored decisions on to the vendor. It works from the journal, so a decision survives a crash on its way. */
@injectable()
export class DecisionRelay {
  private relayed: string[] = [];

  constructor(
    private readonly worker: LiveWorker,
    private readonly records: Records,
  ) {}

  hasRelayed(approvalId: string): boolean {
    return this.relayed.includes(approvalId);
  }

  async step(): Promise<void> {
    const { worker } = this;
    for (const [key, approvalId] of Object.entries(worker.record.tally.approvals)) {
      const { decision, reason, arguments: details } = this.records.approvals.get(approvalId);
      if (decision === null || this.hasRelayed(approvalId)) continue;
      const exactReason = worker.outbox.get(reasonKey(approvalId, decision)) ?? reason ?? DEFAULT_DENIAL;
      const answer = { key, decision, arguments: details, reason: exactReason };
      const actions = worker.adapter.answerApproval(answer, worker.state, worker.view.screen);
      if (actions === null || !(await worker.act(approvalId, actions))) continue;
      this.relayed.push(approvalId);
      if (this.relayed.length > REMEMBERED_DECISIONS) worker.forget(this.relayed.shift()!);
    }
  }
}
