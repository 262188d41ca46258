import { isFinal } from '@crewd/protocol';
import type { Envelope, EventPayload, EventType, Run } from '@crewd/protocol';
import { turnId } from './records.js';
import type { Records } from './records.js';

/** For each type of event, how it updates derived tables. */
export type Projections = {
  [Type in EventType]?: (records: Records, payload: EventPayload<Type>, envelope: Envelope) => void;
};

const UNSTARTED = { startedAt: null, workspacePath: undefined, workspaceMode: undefined, leaseId: undefined };

function queuedRun({ plan }: EventPayload<'runEvent'>, { runId, taskId, workerId, timestamp }: Envelope): Run {
  return {
    runId: runId!,
    taskId: taskId!,
    workerId: workerId!,
    ...plan!,
    state: 'queued',
    reason: null,
    flags: {
      turnSettled: false,
      needsReconciliation: false,
      protocolUnhealthy: false,
      policyQuarantined: false,
      degradedControl: false,
      workspaceDirty: false,
      childrenActive: false,
    },
    attention: null,
    timeout: null,
    briefNotice: null,
    adoptedBriefRevision: null,
    turns: 0,
    usage: { inputTokens: null, cachedInputTokens: null, outputTokens: null, costUsd: null },
    vendorSessionId: null,
    pid: null,
    pane: null,
    createdAt: timestamp,
    startedAt: null,
    completedAt: null,
  };
}

function noteActivity({ runs }: Records, runId: string): void {
  if (runs.get(runId).timeout?.kind === 'inactivity') runs.update(runId, { timeout: null });
}

export const CORE_PROJECTIONS: Projections = {
  taskEvent({ tasks }, { revision, ownerClientInstanceId, title }, { taskId, timestamp }) {
    const { createdAt = timestamp, briefRevision = null } = tasks.find(taskId!) ?? {};
    const stated = { taskId: taskId!, ownerClientInstanceId, revision, title };
    tasks.put(taskId!, { ...stated, briefRevision, createdAt, updatedAt: timestamp });
  },

  reconcileEvent({ tasks }, { newOwnerClientInstanceId }, { taskId, timestamp }) {
    tasks.update(taskId!, { ownerClientInstanceId: newOwnerClientInstanceId, updatedAt: timestamp });
  },

  profileEvent({ profiles }, { profile }) {
    profiles.put(profile.profileId, profile);
  },

  workerEvent({ workers }, { profileId, fingerprint, adapter, model }, { workerId, parentWorkerId, timestamp }) {
    const profileRef = { id: profileId, fingerprint, adapter, model };
    workers.put(workerId!, { workerId: workerId!, parentWorkerId, createdAt: timestamp, profileRef });
  },

  runEvent({ runs }, payload, envelope) {
    const { state, reason = null, workspace, port } = payload;
    const run = runs.find(envelope.runId!) ?? queuedRun(payload, envelope);
    runs.put(run.runId, {
      ...run,
      state,
      reason,
      // A run whose start was cut short goes back to the queue.
      ...(state === 'queued' && UNSTARTED),
      ...(port && { port }),
      ...(workspace && { workspacePath: workspace.path, workspaceMode: workspace.mode, leaseId: workspace.leaseId }),
      ...(state === 'starting' && { startedAt: envelope.timestamp }),
      ...(isFinal(state) && { completedAt: envelope.timestamp, timeout: null }),
    });
  },

  runFlagsEvent({ runs }, { flags }, { runId }) {
    runs.update(runId!, { flags });
  },

  runAttentionEvent({ runs }, { attention }, { runId }) {
    runs.update(runId!, { attention });
  },

  workerTimeout({ runs }, { kind }, { runId, timestamp: since }) {
    if (runs.get(runId!).timeout?.kind !== 'total') runs.update(runId!, { timeout: { kind, since } });
  },

  timeoutAcknowledged({ runs }, _payload, { runId }) {
    runs.update(runId!, { timeout: null });
  },

  budgetExtended({ runs }, { limit }, { runId }) {
    runs.update(runId!, { tokenLimit: limit });
  },

  costLimitExtended({ runs }, { limitUsd }, { runId }) {
    runs.update(runId!, { costLimitUsd: limitUsd });
  },

  runTurnStarted({ runs, turns }, { turn }, { runId }) {
    runs.update(runId!, { turns: turn, quotaResetsAt: undefined, refusal: undefined });
    turns.put(turnId(runId!, turn), { turn, outcome: null, lastText: null, reason: null, completedAt: null });
  },

  adapterToolEvent(records, _payload, { runId }) {
    noteActivity(records, runId!);
  },

  adapterMessageEvent(records, { text, redactions, isCut }, { runId }) {
    const { runs, turns } = records;
    noteActivity(records, runId!);
    const id = turnId(runId!, runs.get(runId!).turns);
    // A settled turn's answer has been handed out, so it never changes.
    if (turns.find(id)?.outcome === null) turns.update(id, { lastText: text, redactions, isCut });
  },

  adapterTurnEvent({ runs, turns }, { turn, outcome, reason = null, quotaResetsAt }, { runId, timestamp }) {
    if (runs.get(runId!).timeout || quotaResetsAt) runs.update(runId!, { timeout: null, quotaResetsAt });
    turns.update(turnId(runId!, turn), { outcome, reason, completedAt: timestamp, quotaResetsAt });
  },

  adapterDeliveryEvent({ runs }, delivery, { runId }) {
    runs.update(runId!, { delivery });
  },

  adapterRefusalEvent({ runs }, { reason }, { runId }) {
    runs.update(runId!, { refusal: reason });
  },

  adapterUsageEvent({ runs }, { inputTokens, cachedInputTokens, outputTokens, costUsd, estimatedUsd }, { runId }) {
    runs.update(runId!, { usage: { inputTokens, cachedInputTokens, outputTokens, costUsd }, estimatedUsd });
  },

  adapterVendorSessionEvent({ runs }, { vendorSessionId }, { runId }) {
    runs.update(runId!, { vendorSessionId });
  },

  adapterProcessEvent({ runs }, { pid }, { runId }) {
    runs.update(runId!, { pid });
  },

  questionEvent({ questions }, { question }) {
    questions.put(question.questionId, question);
  },

  policyViolationRecorded({ violations }, found, { runId, taskId, timestamp: createdAt }) {
    const undecided = { resolution: null, decidedAt: null };
    violations.put(found.violationId, { ...found, runId: runId!, taskId: taskId!, createdAt, ...undecided });
  },

  policyViolationDecided({ violations }, { violationId, resolution }, { timestamp }) {
    violations.update(violationId, { resolution, decidedAt: timestamp });
  },

  workspaceEvent({ leases }, { lease }) {
    if (lease) leases.put(lease.leaseId, lease);
  },
  artifactEvent({ artifacts }, { artifact }) {
    artifacts.put(artifact.artifactId, artifact);
  },

  displayEvent({ runs }, { kind, ...pane }, { runId }) {
    runs.update(runId!, { pane: kind === 'displayPaneAttached' ? pane : null });
  },

  messageEvent({ messages }, { messageId, deliveryState, message, turn = null, reason = null }, envelope) {
    const progress = { deliveryState, turn, reason };
    const { runId, taskId, timestamp: createdAt } = envelope;
    if (!message) messages.update(messageId, progress);
    else messages.put(messageId, { messageId, runId: runId!, taskId: taskId!, ...message, ...progress, createdAt });
  },

  approvalEvent({ approvals }, payload, envelope) {
    const { approvalId, action, request, decision, decidedBy, alwaysHash, reason = null } = payload;
    const outcome = { decision, decidedBy, reason, ...(alwaysHash && { alwaysHash }) };
    const { runId, taskId, timestamp } = envelope;
    if (!request) {
      approvals.update(approvalId, { ...outcome, decidedAt: timestamp });
      return;
    }
    const ids = { approvalId, runId: runId!, taskId: taskId! };
    approvals.put(approvalId, { ...ids, action, ...request, createdAt: timestamp, decidedAt: null, ...outcome });
  },
};

/**
 * Brings the derived tables up to date with one event. Replaying every event rebuilds them. The features run last to
 * first, so that each sees core's records as they were before the event.
 */
export function project(
  features: readonly { projections?: Projections }[],
  records: Records,
  envelope: Envelope,
): void {
  const { type, payload } = envelope.event;
  for (let index = features.length - 1; index >= 0; index--)
    features[index]!.projections?.[type]?.(records, payload as never, envelope);
}
