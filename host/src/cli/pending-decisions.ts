import { describeRequest } from '@crewd/protocol';
import type { Approval, ChildRequest, Decision, ResilientClient, Violation } from '@crewd/protocol';
import { callerEnv, collect } from '../core/commands/daemon-client.js';
import { shortId } from '../system/text.js';

/** An approval, child request or violation, which `crewd approve` or `crewd deny` decides. */
export interface PendingDecision {
  id: string;
  runId: string;
  label: string;
  subject: string;
  verbs: Record<Decision, string>;
  decide(decision: Decision, reason: string | undefined): Promise<{ outcome: string }>;
  /** Approves it, and the same request for the rest of the run. Only an approval has this. */
  approveAlways?(reason: string | undefined): Promise<{ outcome: string }>;
}

function ofApproval(client: ResilientClient, approval: Approval): PendingDecision {
  const { approvalId, runId } = approval;
  return {
    id: approvalId,
    runId,
    label: 'Approval',
    subject: describeRequest(approval),
    verbs: { approve: 'approved', deny: 'denied' },
    decide: (decision, reason) => client.call('approval/decide', { approvalId, decision, reason }),
    approveAlways: (reason) =>
      client.call('approval/decide', { approvalId, decision: 'approve', reason, always: true }),
  };
}

function ofChildRequest(
  client: ResilientClient,
  { requestId, parentRunId, reason: why }: ChildRequest,
): PendingDecision {
  return {
    id: requestId,
    runId: parentRunId,
    label: 'Request',
    subject: `a child worker for: ${why}`,
    verbs: { approve: 'accepted', deny: 'denied' },
    decide: (verdict, reason) => {
      const decision = verdict === 'approve' ? 'accept' : 'deny';
      return client.call('coordination/child/decide', {
        parentRunId,
        requestId,
        decision,
        reason,
        callerEnv: callerEnv(),
      });
    },
  };
}

function ofViolation(client: ResilientClient, { violationId, runId }: Violation): PendingDecision {
  return {
    id: violationId,
    runId,
    label: 'Violation',
    subject: `run ${shortId(runId)}, which started a subagent`,
    verbs: { approve: 'released', deny: 'cancelled' },
    decide: (decision) =>
      client.call('policy/violation/decide', {
        violationId,
        resolution: decision === 'approve' ? 'release' : 'cancel',
      }),
  };
}

export async function listDecisions(
  client: ResilientClient,
  filter: { runId?: string; pending?: boolean } = {},
): Promise<PendingDecision[]> {
  const kinds = await Promise.all([
    collect(
      (cursor) => client.call('approval/list', { ...filter, cursor }),
      (page) => page.approvals.map((approval) => ofApproval(client, approval)),
    ),
    collect(
      (cursor) => client.call('coordination/child/list', { ...filter, cursor }),
      (page) => page.requests.map((request) => ofChildRequest(client, request)),
    ),
    collect(
      (cursor) => client.call('policy/violation/list', { ...filter, cursor }),
      (page) => page.violations.map((violation) => ofViolation(client, violation)),
    ),
  ]);
  return kinds.flat();
}
