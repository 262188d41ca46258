import { Type } from 'typebox';
import type { Static } from 'typebox';
import {
  AnswerChanges,
  Count,
  Decision,
  Dollars,
  Id,
  Nullable,
  PermissionModeName,
  Placement,
  RedactedText,
  RunStateName,
  Timestamp,
  SettledOutcome,
  Usage,
  WorkspaceMode,
} from './common.js';
import { Dismissable, Report, TaskNote, Verification } from './delegation.js';
import { Branch, Landing } from './landing.js';
import { Plan, PlanTask, QueuedRun } from './plans.js';
import {
  Artifact,
  Attention,
  Decider,
  DeliveryState,
  Lease,
  MessageContent,
  Pane,
  Profile,
  RunDelivery,
  RunFlags,
  RunTerms,
  TimeoutKind,
} from './records.js';
import { ChildRequest, Question, Resolution, Violation } from './requests.js';

const { Object: Payload, Optional } = Type;

/** Each event type and its payload. Readers skip types that they do not know. */
export const EVENT_PAYLOADS = {
  runtimeStarted: Payload({}),
  /** `restarting` means that the workers keep running under the next daemon. */
  runtimeStopping: Payload({ restarting: Optional(Type.Boolean()) }),
  diagnostic: Payload({ level: Type.Enum(['info', 'warning', 'error']), code: Type.String(), message: RedactedText }),
  /** These runs were deleted with all their events. `prunedThrough` is the sequence of the last deleted event. */
  retentionEvent: Payload({ runIds: Type.Array(Id), prunedThrough: Count }),

  taskEvent: Payload({
    kind: Type.Enum(['taskCreated', 'taskUpdated']),
    revision: Count,
    ownerClientInstanceId: Type.String(),
    title: Nullable(RedactedText),
  }),
  reconcileEvent: Payload({ oldOwnerClientInstanceId: Type.String(), newOwnerClientInstanceId: Type.String() }),
  profileEvent: Payload({ kind: Type.Literal('profileRegistered'), profile: Profile }),
  workerEvent: Payload({
    kind: Type.Literal('workerCreated'),
    profileId: Nullable(Id),
    fingerprint: Type.String(),
    adapter: Type.String(),
    model: Nullable(Type.String()),
  }),

  runEvent: Payload({
    kind: Type.Enum([
      'runQueued',
      'runStarting',
      'runWorking',
      'runWaitingUser',
      'runWaitingPeer',
      'runPaused',
      'runSucceeded',
      'runFailed',
      'runCancelled',
      'runLost',
    ]),
    state: RunStateName,
    reason: Optional(RedactedText),
    /** On `runQueued`. */
    plan: Optional(
      Type.Object({
        adapter: Type.String(),
        model: Nullable(Type.String()),
        permissionMode: PermissionModeName,
        priorRunId: Nullable(Id),
        tokenLimit: Nullable(Count),
        ...RunTerms,
      }),
    ),
    /** On `runStarting`. */
    workspace: Optional(Type.Object({ path: Type.String(), mode: WorkspaceMode, leaseId: Optional(Id) })),
    /** On `runStarting`, for a run that has waited in the queue. */
    port: Optional(Count),
  }),
  runFlagsEvent: Payload({ flags: RunFlags }),
  runAttentionEvent: Payload({ attention: Nullable(Attention) }),
  /** `exact`: nothing was redacted, so the prompt can be used again. */
  runPromptEvent: Payload({ prompt: RedactedText, exact: Type.Boolean() }),
  runResumed: Payload({ cause: Type.Enum(['followUpMessage', 'realUserTurn', 'vendorInitiated']) }),
  runTurnStarted: Payload({ turn: Count }),
  workerTimeout: Payload({ kind: TimeoutKind, sinceMs: Count }),
  timeoutAcknowledged: Payload({ decision: Type.Enum(['extend', 'nudge']) }),
  budgetExceeded: Payload({ used: Count, limit: Count }),
  budgetExtended: Payload({ limit: Count }),
  costLimitExceeded: Payload({ usedUsd: Dollars, limitUsd: Dollars }),
  costLimitExtended: Payload({ limitUsd: Dollars }),

  messageEvent: Payload({
    kind: Type.Enum(['messageRecorded', 'messageSent', 'messageAcknowledged', 'messageFailed']),
    messageId: Id,
    deliveryState: DeliveryState,
    /** On `messageRecorded`. */
    message: Optional(MessageContent),
    turn: Optional(Count),
    reason: Optional(RedactedText),
  }),
  approvalEvent: Payload({
    kind: Type.Enum(['approvalRequested', 'approvalDecided']),
    approvalId: Id,
    action: RedactedText,
    /** On `approvalRequested`. */
    request: Optional(
      Type.Object({
        arguments: RedactedText,
        summary: Optional(RedactedText),
        humanRequired: Type.Boolean(),
        isCut: Optional(Type.Boolean()),
      }),
    ),
    decision: Nullable(Decision),
    decidedBy: Nullable(Decider),
    alwaysHash: Optional(Type.String()),
    reason: Optional(RedactedText),
  }),
  /** `question` and `request` are as they are after this event. */
  questionEvent: Payload({
    kind: Type.Enum(['questionAsked', 'questionAnswered', 'questionApplied', 'questionReopened', 'questionClosed']),
    question: Question,
  }),
  childEvent: Payload({
    kind: Type.Enum([
      'childWorkerRequested',
      'childWorkerAccepted',
      'childWorkerRequestDenied',
      'childWorkerRequestClosed',
      'childWorkerStarted',
    ]),
    request: ChildRequest,
  }),
  policyViolationRecorded: Payload(Type.Pick(Violation, ['violationId', 'code', 'action', 'vendorChildId']).properties),
  policyViolationDecided: Payload({ violationId: Id, resolution: Resolution }),

  briefRevised: Payload({ revision: Count, sha256: Type.String(), byteLength: Count }),
  briefSubmitted: Payload({ revision: Count, messageId: Id }),
  briefAdopted: Payload({ revision: Count }),
  noteAdded: Payload({ note: TaskNote }),
  reportFiled: Payload({ report: Report }),
  verificationEvent: Payload({
    kind: Type.Enum(['verificationStarted', 'verificationEnded']),
    verification: Verification,
    /** On `verificationEnded`: whether the workspace's files had changed from the verified tree. */
    stale: Optional(Type.Boolean()),
  }),
  /** A merge was forced. `reason` is why it would have been refused. */
  mergeForced: Payload({ tree: Type.String(), reason: RedactedText }),
  /** `landing` and `branch` are as they are after this event. */
  landingEvent: Payload({ landing: Landing }),
  branchEvent: Payload({ branch: Branch }),
  /** `queued`, `plan` and `task` are as they are after this event. */
  queueEvent: Payload({ queued: QueuedRun }),
  planEvent: Payload({ plan: Plan }),
  planTaskEvent: Payload({ task: PlanTask }),
  /** The run's machine was lost for that `reason`, or is back if that is null. `savedRef` has work that came after its release. */
  machineEvent: Payload({ machine: Type.String(), reason: Nullable(RedactedText), savedRef: Optional(Type.String()) }),
  inboxItemDismissed: Payload({ kind: Dismissable, id: Id }),
  leaderCaughtUp: Payload({ instanceId: Type.String() }),

  adapterProcessEvent: Payload({
    kind: Type.Enum(['adapterProcessStarted', 'adapterProcessExited']),
    pid: Count,
    exitCode: Nullable(Type.Integer()),
    signal: Nullable(Type.String()),
  }),
  adapterVendorSessionEvent: Payload({ vendorSessionId: Type.String() }),
  adapterMessageEvent: Payload({
    kind: Type.Literal('adapterMessageFinal'),
    role: Type.Literal('assistant'),
    text: RedactedText,
    ...AnswerChanges,
  }),
  adapterToolEvent: Payload({
    kind: Type.Enum(['adapterToolStarted', 'adapterToolResult']),
    toolCallId: RedactedText,
    name: RedactedText,
    ok: Nullable(Type.Boolean()),
    detail: Nullable(RedactedText),
    /** On `adapterToolStarted`: the call in one line for a person, if the adapter can word it. */
    summary: Optional(RedactedText),
  }),
  adapterDeliveryEvent: Payload(RunDelivery.properties),
  /** The vendor refused that message before its model got it. */
  adapterRefusalEvent: Payload({ messageId: Id, reason: RedactedText }),
  adapterTurnEvent: Payload({
    outcome: SettledOutcome,
    turn: Count,
    reason: Optional(RedactedText),
    quotaResetsAt: Optional(Timestamp),
  }),
  /** The run's totals so far, not an increment. */
  adapterUsageEvent: Payload({
    kind: Type.Literal('adapterUsageReported'),
    ...Usage.properties,
    estimatedUsd: Optional(Dollars),
  }),
  adapterNestedWorkerEvent: Payload({ kind: Type.Literal('adapterNestedWorkerObserved'), vendorChildId: RedactedText }),
  /** The worker published a file. */
  adapterArtifactEvent: Payload({ artifactId: Id, artifactKind: Artifact.properties.kind }),
  adapterProtocolHealthEvent: Payload({ healthy: Type.Boolean(), detail: Nullable(RedactedText) }),

  workspaceEvent: Payload({
    kind: Type.Enum([
      'leaseRequested',
      'prepareStepEnded',
      'leaseAcquired',
      'workspaceInspected',
      'applyCompleted',
      'applyConflict',
      'workCommitted',
      'workspaceRebased',
      'workMeasured',
      'leaseReleaseRequested',
      'leaseReleased',
      'cleanupFailed',
    ]),
    leaseId: Id,
    /** The lease as it is after this event. */
    lease: Optional(Lease),
    /** On `prepareStepEnded`. */
    step: Optional(
      Type.Object({
        name: RedactedText,
        ok: Type.Boolean(),
        optional: Type.Boolean(),
        durationMs: Count,
        /** Set if its files were copied from the cache, and its command did not run. */
        isCached: Optional(Type.Boolean()),
        detail: Nullable(RedactedText),
      }),
    ),
    reason: Optional(RedactedText),
  }),
  artifactEvent: Payload({ artifact: Artifact }),

  displayEvent: Payload({
    kind: Type.Enum(['displayPaneAttached', 'displayPaneDetached']),
    ...Pane.properties,
  }),
  paneDowngraded: Payload({
    requestedBackend: RedactedText,
    requestedPlacement: Nullable(Placement),
    actualBackend: Type.String(),
    reason: RedactedText,
  }),
  outOfBandInput: Payload({ backend: Nullable(Type.String()), paneRef: Nullable(Type.String()) }),
};

export type EventType = keyof typeof EVENT_PAYLOADS;
export type EventPayload<Kind extends EventType> = Static<(typeof EVENT_PAYLOADS)[Kind]>;
export type CrewEvent = { [Kind in EventType]: { type: Kind; payload: EventPayload<Kind> } }[EventType];

export const Envelope = Type.Object({
  sequence: Count,
  timestamp: Timestamp,
  projectId: Id,
  taskId: Nullable(Id),
  workerId: Nullable(Id),
  runId: Nullable(Id),
  parentWorkerId: Nullable(Id),
  /** `adapter` when the event reports what a vendor did. */
  source: Type.Enum(['runtime', 'adapter']),
  event: Type.Unsafe<CrewEvent>(Type.Object({ type: Type.String(), payload: Type.Object({}) })),
});
export type Envelope = Static<typeof Envelope>;
