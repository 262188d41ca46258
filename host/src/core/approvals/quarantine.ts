import { randomUUID } from 'node:crypto';
import { RpcError } from '@crewd/protocol';
import type { Redacted, Violation } from '@crewd/protocol';
import type { Records } from '../journal/records.js';
import type { RunEditor } from '../runs/run-editor.js';

export function requireUnquarantined(records: Records, runId: string): void {
  const { flags, workspacePath } = records.runs.get(runId);
  if (!flags.policyQuarantined) return;
  const [open] = records.openViolations(runId);
  const remedy = open
    ? `A person can look at ${workspacePath}, then release it with \`crewd approve ${open.violationId}\`, or cancel it with \`crewd deny\`.`
    : `It was cancelled for that. If it has a workspace, \`crewd release ${runId}\` saves the work under refs/crew/.`;
  throw new RpcError('quarantined', `run ${runId} is quarantined, because it started a subagent`, remedy, { runId });
}

/** Refuses a lease if any run that has worked in its workspace is quarantined. */
export function requireUnquarantinedLease(records: Records, leaseId: string): void {
  const owner = records.runs.get(records.leases.get(leaseId).runId);
  const users = records.runs.all({ taskId: owner.taskId }).filter((run) => run.leaseId === leaseId);
  for (const { runId } of [owner, ...users]) requireUnquarantined(records, runId);
}

/** Records that a worker started a forbidden subagent, and quarantines or cancels its run. */
export function recordViolation(editor: RunEditor, action: Violation['action'], vendorChildId: Redacted): void {
  const violationId = randomUUID();
  editor.append({
    type: 'policyViolationRecorded',
    payload: { violationId, code: 'nested_worker', action, vendorChildId },
  });
  editor.setFlags({ policyQuarantined: true });
  if (action === 'quarantine') {
    editor.refreshState();
    return;
  }
  editor.append({ type: 'policyViolationDecided', payload: { violationId, resolution: 'cancel' } });
  editor.end('cancelled', `it started a subagent, and adapters.${editor.run.adapter}.subagents is "cancel"`);
}
