import { Type } from 'typebox';
import type { Static } from 'typebox';
import {
  Count,
  Decision,
  DeliveryRoute,
  Dollars,
  OnApproval,
  Id,
  JsonObject,
  Nullable,
  PermissionModeName,
  Placement,
  RedactedText,
  RunStateName,
  Timestamp,
  Usage,
  WorkspaceMode,
} from './common.js';

export const Task = Type.Object({
  taskId: Id,
  ownerClientInstanceId: Type.String(),
  revision: Count,
  title: Nullable(RedactedText),
  briefRevision: Nullable(Count),
  createdAt: Timestamp,
  updatedAt: Timestamp,
});
export type Task = Static<typeof Task>;

export const Profile = Type.Object({
  profileId: Id,
  fingerprint: Type.String(),
  adapter: Type.String(),
  model: Nullable(Type.String()),
  startupOptions: JsonObject,
  source: Nullable(Type.String()),
  environmentAllowlist: Type.Array(Type.String()),
  permissionMode: Nullable(PermissionModeName),
});
export type Profile = Static<typeof Profile>;

export const Worker = Type.Object({
  workerId: Id,
  parentWorkerId: Nullable(Id),
  createdAt: Timestamp,
  profileRef: Type.Object({
    id: Nullable(Id),
    fingerprint: Type.String(),
    adapter: Type.String(),
    model: Nullable(Type.String()),
  }),
});
export type Worker = Static<typeof Worker>;

export const RunFlags = Type.Object({
  turnSettled: Type.Boolean(),
  needsReconciliation: Type.Boolean(),
  protocolUnhealthy: Type.Boolean(),
  policyQuarantined: Type.Boolean(),
  degradedControl: Type.Boolean(),
  workspaceDirty: Type.Boolean(),
  childrenActive: Type.Boolean(),
});
export type RunFlags = Static<typeof RunFlags>;

export const Attention = Type.Object({
  kind: Type.Enum([
    'dialog',
    'approval',
    'question',
    'draft',
    'quota',
    'apiError',
    'stalled',
    'budget',
    'quarantine',
    'refused',
  ]),
  detail: RedactedText,
  since: Timestamp,
  unknownScreen: Type.Optional(Type.Literal(true, { description: 'Set for a dialog that the adapter cannot name' })),
  isAboutCost: Type.Optional(Type.Literal(true, { description: 'Set for a `budget` that is in dollars' })),
  /** The id of what must be decided or answered. At most one of these four is set. */
  approvalId: Type.Optional(Id),
  questionId: Type.Optional(Id),
  childRequestId: Type.Optional(Id),
  violationId: Type.Optional(Id),
});
export type Attention = Static<typeof Attention>;

export const Pane = Type.Object({
  backend: Type.String(),
  placement: Nullable(Placement),
  paneRef: Nullable(Type.String()),
});

/** How prompts reach a worker. `reason` completes "because". */
export const RunDelivery = Type.Object({ via: DeliveryRoute, reason: RedactedText });

export const TimeoutKind = Type.Enum(['inactivity', 'total']);

/** What is fixed when a run is admitted. The runs of the first release have none of it. */
export const RunTerms = {
  name: Type.Optional(Type.String()),
  /** What the run is for, in one line. */
  title: Type.Optional(RedactedText),
  /** The subdirectory of its workspace that its worker starts in. */
  directory: Type.Optional(Type.String()),
  /** The first port of the block that its worker may use. */
  port: Type.Optional(Count),
  /** What happens to a request for approval that no rule allows. By default it waits. */
  onApproval: Type.Optional(OnApproval),
  /** The run is paused once its cost exceeds this. */
  costLimitUsd: Type.Optional(Dollars),
  /** The machine that its worker runs on. Absent for this one. */
  machine: Type.Optional(Type.String()),
};

export const Run = Type.Object({
  runId: Id,
  taskId: Id,
  workerId: Id,
  priorRunId: Nullable(Id),
  adapter: Type.String(),
  model: Nullable(Type.String()),
  permissionMode: PermissionModeName,
  state: RunStateName,
  reason: Nullable(RedactedText),
  flags: RunFlags,
  attention: Nullable(Attention),
  /**
   * The current timeout. It is cleared when it is acknowledged or the turn ends; an `inactivity` timeout also when the
   * worker does something.
   */
  timeout: Nullable(Type.Object({ kind: TimeoutKind, since: Timestamp })),
  /** The latest brief revision that the worker was sent a notice of, and the message that carries the notice. */
  briefNotice: Nullable(Type.Object({ revision: Count, messageId: Id })),
  adoptedBriefRevision: Nullable(Count),
  /** How many turns have started. The last is still open unless `flags.turnSettled`. */
  turns: Count,
  usage: Usage,
  /** The run is paused once its input and output tokens exceed this. */
  tokenLimit: Nullable(Count),
  vendorSessionId: Nullable(Type.String()),
  /** The pid of the vendor's latest process. It stays set after that process has exited. */
  pid: Nullable(Count),
  pane: Nullable(Pane),
  createdAt: Timestamp,
  startedAt: Nullable(Timestamp),
  completedAt: Nullable(Timestamp),
  workspacePath: Type.Optional(Type.String()),
  workspaceMode: Type.Optional(WorkspaceMode),
  /** The lease of the run's workspace. Absent in the shared checkout. */
  leaseId: Type.Optional(Id),
  /** How prompts reach the worker. Absent until the adapter reports it. */
  delivery: Type.Optional(RunDelivery),
  /** When the quota that ended its last turn is renewed, if the vendor said. */
  quotaResetsAt: Type.Optional(Timestamp),
  /** Why the vendor refused a message. It is cleared when the next turn starts. */
  refusal: Type.Optional(RedactedText),
  ...RunTerms,
  /** Its cost by a price table, for when `usage` has none. Absent if some of its tokens have no known price. */
  estimatedUsd: Type.Optional(Dollars),
  /** Set once its stop on a quota has been taken out of the inbox. */
  isDismissed: Type.Optional(Type.Boolean()),
  /** Set while its machine cannot be reached. The rest of the record is what was last heard. */
  unreachable: Type.Optional(Type.Object({ since: Timestamp, reason: RedactedText })),
});
export type Run = Static<typeof Run>;

export const MessageKind = Type.Enum([
  'assign',
  'steer',
  'followUp',
  'question',
  'answer',
  'peerMessage',
  'approvalDecision',
  'cancel',
  'shutdown',
]);
export type MessageKind = Static<typeof MessageKind>;

export const DeliveryState = Type.Enum(['recorded', 'sent', 'acknowledged', 'failed', 'unknown']);
export type DeliveryState = Static<typeof DeliveryState>;

export const MessageContent = Type.Object({
  kind: MessageKind,
  /** A `toWorker` message belongs to the recipient's run, and a `toLeader` message to the sender's run. */
  direction: Type.Enum(['toWorker', 'toLeader']),
  /** `crew` for a notice that the daemon words itself. */
  sender: Type.Enum(['leader', 'worker', 'crew']),
  /** Null for a run's first prompt, which is in its `runPromptEvent`. */
  payload: Nullable(RedactedText),
  senderWorkerId: Nullable(Id),
  recipientWorkerId: Nullable(Id),
  replyTo: Nullable(Id),
});
export type MessageContent = Static<typeof MessageContent>;

export const Message = Type.Object({
  messageId: Id,
  runId: Id,
  taskId: Id,
  ...MessageContent.properties,
  deliveryState: DeliveryState,
  /**
   * The turn that the message started or joined, once acknowledged. For a message to the leader, the turn in which it
   * was sent.
   */
  turn: Nullable(Count),
  reason: Nullable(RedactedText),
  createdAt: Timestamp,
  /** When its unknown delivery was taken out of the inbox. */
  dismissedAt: Type.Optional(Timestamp),
});
export type Message = Static<typeof Message>;

/**
 * Who decided an approval. `vendor` means that Crew did not: it was answered in the pane, or ended with its turn.
 * `rule` is an entry of `approvals.allow`, an earlier decision with `always`, or the run's `onApproval`.
 */
export const Decider = Type.Enum(['model', 'human', 'vendor', 'rule']);

export const Approval = Type.Object({
  approvalId: Id,
  runId: Id,
  taskId: Id,
  action: RedactedText,
  arguments: RedactedText,
  /** The whole request as a person reads it, in one or more lines. Absent if the adapter cannot word it. */
  summary: Type.Optional(RedactedText),
  /** Set if `arguments` was too long to journal whole. Crew then takes only a denial. */
  isCut: Type.Optional(Type.Boolean()),
  humanRequired: Type.Boolean(),
  createdAt: Timestamp,
  decidedAt: Nullable(Timestamp),
  decision: Nullable(Decision),
  decidedBy: Nullable(Decider),
  /** Set if it was approved with `always`: the hash by which the same request is known for the rest of the run. */
  alwaysHash: Type.Optional(Type.String()),
  reason: Nullable(RedactedText),
});
export type Approval = Static<typeof Approval>;

export const Lease = Type.Object({
  leaseId: Id,
  /** The run that the lease was made for. A run that continues that run uses the same lease. */
  runId: Id,
  mode: Type.Enum(['readOnly', 'write']),
  isolationKind: WorkspaceMode,
  path: Type.String(),
  state: Type.Enum(['allocating', 'active', 'released', 'cleanupFailed']),
  /** The commit that the workspace's patch is made against. Null while the lease is `allocating`. */
  baseRevision: Nullable(Type.String()),
  /** A commit that holds the workspace's files as they were last merged. */
  mergedRevision: Nullable(Type.String()),
  savedRef: Nullable(Type.String()),
  /** From the `workspace.prepare` steps: the notes for the worker, and the paths that are left out of patches. */
  notes: Type.Optional(Type.Array(RedactedText)),
  excluded: Type.Optional(Type.Array(Type.String())),
  /** The branch that was checked out when the workspace was made. Null if none was. */
  branch: Type.Optional(Nullable(Type.String())),
  /** Its work, as it was when it was last looked at. */
  measured: Type.Optional(
    Type.Object({
      tree: Type.String(),
      files: Count,
      insertions: Count,
      deletions: Count,
      /** The furthest that exactly this work has got. */
      place: Type.Enum(['workspace', 'merged', 'branch', 'landed']),
      /**
       * Why it cannot simply land. `omitted`: git cannot record some of it. `hidden`: it is only in commits that the files
       * have left, or in the index. `noBranch`: the branch that it started on is gone.
       */
      obstacle: Type.Optional(Type.Enum(['omitted', 'hidden', 'noBranch'])),
      /** Changes whenever Crew knows that the work may have. */
      stamp: Type.String(),
      at: Timestamp,
    }),
  ),
  /** The tree with which its work was taken out of the inbox. */
  dismissedTree: Type.Optional(Type.String()),
  /** The name of the commit that it was asked to start at, if any. */
  baseName: Type.Optional(Type.String()),
  /** Each time that Crew has committed the workspace's work to a branch, oldest first. */
  committed: Type.Optional(
    Type.Array(
      Type.Object({
        branch: Type.String(),
        /** A commit of the workspace's files as they were then, on top of its HEAD. */
        work: Type.String(),
        /** The commit that Crew's commits follow, and the last of them. */
        base: Type.String(),
        commit: Type.String(),
        /** False if some of the worker's commits were joined into one. */
        hasEveryCommit: Type.Boolean(),
      }),
    ),
  ),
});
export type Lease = Static<typeof Lease>;

export const Artifact = Type.Object({
  artifactId: Id,
  kind: Type.Enum(['patch', 'commitList', 'conflictReport', 'file']),
  sha256: Type.String(),
  byteLength: Count,
  mediaType: Type.String(),
  runId: Id,
  taskId: Id,
  /** For a file that a worker published: its path in the workspace, and what the worker said of it. */
  name: Nullable(RedactedText),
  description: Nullable(RedactedText),
  /** For a patch: the commit that it is made against, and the workspace's HEAD at the time. */
  baseRevision: Nullable(Type.String()),
  headRevision: Nullable(Type.String()),
});
export type Artifact = Static<typeof Artifact>;
