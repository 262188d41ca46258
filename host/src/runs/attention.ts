import type { Attention, Run } from '@crewd/protocol';
import { turnId } from '../journal/records.js';
import type { Records } from '../journal/records.js';

/** A reason to call a person that only a live worker's screen can show. */
export interface Concern {
  kind: 'dialog' | 'draft' | 'stalled';
  detail: string;
}

export type Need = Omit<Attention, 'since' | 'detail'> & { detail: string };

export function concernIn({ attention }: Run): Concern | null {
  return attention && ['dialog', 'draft', 'stalled'].includes(attention.kind) ? (attention as Concern) : null;
}

/** What an open run needs most. What keeps a message from reaching it comes before what a message would settle. */
export function greatestNeed(records: Records, run: Run, concern: Concern | null): Need | null {
  const { runId } = run;
  const [approval] = records.pendingApprovals(runId);
  if (approval) {
    return { kind: 'approval', detail: `${approval.action} ${approval.arguments}`, approvalId: approval.approvalId };
  }
  if (run.state === 'paused') return { kind: 'budget', detail: run.reason! };
  const [violation] = records.openViolations(runId);
  if (violation) {
    const detail = `it started a subagent, which adapters.${run.adapter}.subagents does not allow`;
    return { kind: 'quarantine', detail, violationId: violation.violationId };
  }
  if (concern) return { kind: concern.kind, detail: concern.detail };

  const [question] = records.openQuestions(runId);
  if (question) {
    const detail = question.kind === 'blocker' ? `it is blocked: ${question.text}` : question.text;
    return { kind: 'question', detail, questionId: question.questionId };
  }
  const request = records.openChildRequest(runId);
  if (request) {
    return {
      kind: 'question',
      detail: `it asks for a child worker: ${request.reason}`,
      childRequestId: request.requestId,
    };
  }
  if (run.refusal !== undefined) return { kind: 'refused', detail: run.refusal };
  const { outcome, reason } = records.turns.find(turnId(runId, run.turns)) ?? {};
  if (outcome !== 'quota' && outcome !== 'apiError') return null;
  const renewal = run.quotaResetsAt ? `until ${run.quotaResetsAt}: ` : '';
  return { kind: outcome, detail: renewal + (reason ?? 'the model could not be reached') };
}
