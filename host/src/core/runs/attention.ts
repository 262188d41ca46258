import { describeRequest, LIMITS } from '@crewd/protocol';
import type { Attention, Redacted, Run } from '@crewd/protocol';
import type { Records } from '../journal/records.js';
import { shortId, startOf } from '../../system/text.js';
import { isOverTokens } from './state-machine.js';

/** A reason to call a person that only a live worker's screen can show. */
export interface ScreenAttention {
  kind: 'dialog' | 'draft' | 'stalled';
  detail: string;
  unknownScreen?: true;
}

export type RunAttention = Omit<Attention, 'since' | 'detail'> & { detail: string };

/** Shortens a redacted request for a list. One that does not fit says so first, since its end may be what matters. */
export function clipRequest(request: string, runId: string): Redacted {
  if (request.length <= LIMITS.detailChars) return request as Redacted;
  const start = startOf(request, LIMITS.detailChars);
  return `(read all of it with \`crewd show ${shortId(runId)}\`) ${start}… [cut]` as Redacted;
}

export function screenAttentionOf({ attention }: Run): ScreenAttention | null {
  return attention && ['dialog', 'draft', 'stalled'].includes(attention.kind) ? (attention as ScreenAttention) : null;
}

/**
 * Picks an open run's most urgent attention. Anything that blocks a message comes before anything that a message would
 * settle.
 */
export function mostUrgent(
  records: Records,
  run: Run,
  onScreen: ScreenAttention | null,
  request: RunAttention | undefined,
): RunAttention | null {
  const { runId } = run;
  const [approval] = records.pendingApprovals(runId);
  if (approval) {
    return { kind: 'approval', detail: describeRequest(approval), approvalId: approval.approvalId };
  }
  if (run.state === 'paused')
    return { kind: 'budget', detail: run.reason!, ...(!isOverTokens(run) && { isAboutCost: true }) };
  const [violation] = records.openViolations(runId);
  if (violation) {
    const detail = `it started a subagent, which adapters.${run.adapter}.subagents does not allow`;
    return { kind: 'quarantine', detail, violationId: violation.violationId };
  }
  if (onScreen)
    return { kind: onScreen.kind, detail: onScreen.detail, ...(onScreen.unknownScreen && { unknownScreen: true }) };

  const [question] = records.openQuestions(runId);
  if (question) {
    const detail = question.kind === 'blocker' ? `it is blocked: ${question.text}` : question.text;
    return { kind: 'question', detail, questionId: question.questionId };
  }
  if (request) return request;
  if (run.refusal !== undefined) return { kind: 'refused', detail: run.refusal };
  const { outcome, reason } = records.lastTurnOf(run) ?? {};
  if (outcome !== 'quota' && outcome !== 'apiError') return null;
  const renewal = run.quotaResetsAt ? `until ${run.quotaResetsAt}: ` : '';
  return { kind: outcome, detail: renewal + (reason ?? 'the model could not be reached') };
}
