import { randomUUID } from 'node:crypto';
import { RpcError } from '@crewd/protocol';
import type { Redacted, Violation } from '@crewd/protocol';
import type { Records } from '../journal/records.js';
import type { RunEditor } from './run-editor.js';

export function requireUnquarantined(records: Records, runId: string): void {
  if (!records.runs.get(runId).flags.policyQuarantined) return;
  const [open] = records.openViolations(runId);
  const remedy = open
    ? `Look at what it did, then \`crewd approve ${open.violationId}\` releases it, or \`crewd deny\` cancels it.`
    : `It was cancelled for that. If it has a workspace, \`crewd release ${runId}\` saves the work under refs/crew/.`;
  throw new RpcError('quarantined', `run ${runId} is quarantined, because it started a subagent`, remedy, { runId });
}

/** The worker started a subagent, which its adapter's config forbids. */
export function recordViolation(editor: RunEditor, action: Violation['action'], vendorChildId: Redacted): void {
  const violationId = randomUUID();
  editor.append({
    type: 'policyViolationRecorded',
    payload: { violationId, code: 'nested_worker', action, vendorChildId },
  });
  if (action === 'quarantine') {
    editor.setFlags({ policyQuarantined: true });
    editor.followWorker();
    return;
  }
  editor.append({ type: 'policyViolationDecided', payload: { violationId, resolution: 'cancel' } });
  editor.end('cancelled', `it started a subagent, and adapters.${editor.run.adapter}.subagents is "cancel"`);
}
