// The records that let delegated work outlast the leader who handed it out.
import { Type } from 'typebox';
import type { Static } from 'typebox';
import { Count, Id, Nullable, RedactedText, Timestamp } from './common.js';
import { Attention, DeliveryState } from './records.js';

/** Its text is exact, and so is kept outside the journal, under its hash. */
export const Brief = Type.Object({
  taskId: Id,
  /** From 1. */
  revision: Count,
  sha256: Type.String(),
  byteLength: Count,
  createdAt: Timestamp,
});
export type Brief = Static<typeof Brief>;

/** Where one open run stands with its task's latest brief. */
export const BriefStanding = Type.Object({
  runId: Id,
  /** Only the worker's own receipt makes it `confirmed`. `pending`: no notice is on its way. */
  status: Type.Enum(['pending', 'submitted', 'confirmed']),
  adoptedRevision: Nullable(Count),
  /** Of the notice, while it is `submitted`. */
  deliveryState: Nullable(DeliveryState),
  /** Why it is `pending`. */
  reason: Nullable(Type.String()),
});
export type BriefStanding = Static<typeof BriefStanding>;

export const TaskNote = Type.Object({
  noteId: Id,
  taskId: Id,
  /** Null unless a worker wrote it. */
  runId: Nullable(Id),
  author: Type.Enum(['leader', 'operator', 'worker']),
  text: RedactedText,
  createdAt: Timestamp,
});
export type TaskNote = Static<typeof TaskNote>;

export const CheckOutcome = Type.Enum(['passed', 'failed', 'skipped']);

/** What a worker claims of its own work. It proves nothing. */
export const Report = Type.Object({
  reportId: Id,
  runId: Id,
  taskId: Id,
  leaseId: Nullable(Id),
  createdAt: Timestamp,
  summary: RedactedText,
  checks: Type.Array(Type.Object({ name: RedactedText, outcome: CheckOutcome })),
  nextAction: Nullable(RedactedText),
  /** The one that its worker had adopted, which need not be the latest. */
  briefRevision: Nullable(Count),
  /** The git tree of the workspace's files. Null in a shared directory that is no repository. */
  tree: Nullable(Type.String()),
  /** What took it out of the inbox. */
  settledBy: Nullable(Type.Enum(['verification', 'merge', 'release', 'dismissal', 'laterReport'])),
});
export type Report = Static<typeof Report>;

/** One run of `verify.command` by Crew, in a fresh checkout of one tree. */
export const Verification = Type.Object({
  verificationId: Id,
  runId: Id,
  taskId: Id,
  leaseId: Nullable(Id),
  /** The latest report, if it describes this tree. */
  reportId: Nullable(Id),
  tree: Type.String(),
  command: RedactedText,
  commandHash: Type.String(),
  /** `interrupted`: the daemon stopped, so there is no verdict. */
  state: Type.Enum(['running', 'passed', 'failed', 'interrupted']),
  exitCode: Nullable(Type.Integer()),
  reason: Nullable(RedactedText),
  /** The end of what the command printed. */
  log: RedactedText,
  startedAt: Timestamp,
  endedAt: Nullable(Timestamp),
});
export type Verification = Static<typeof Verification>;

export const Dismissable = Type.Enum(['question', 'report', 'timeout', 'unknownDelivery']);

export const InboxItem = Type.Object({
  /** Of the approval, question, request, violation, report or message; for the other kinds, of the run. */
  id: Id,
  kind: Type.Enum([...Attention.properties.kind.enum, 'childRequest', 'report', 'timeout', 'unknownDelivery']),
  runId: Id,
  taskId: Id,
  since: Timestamp,
  ageSeconds: Count,
  /** The start of it. It may hold a worker's words. */
  detail: Type.String(),
  /** Any one of them settles it. */
  commands: Type.Array(Type.String()),
  /** With `all`. */
  repository: Type.Optional(Type.String()),
});
export type InboxItem = Static<typeof InboxItem>;

export const Project = Type.Object({
  name: Type.String(),
  path: Type.String(),
  remote: Nullable(Type.String()),
  addedAt: Timestamp,
});
export type Project = Static<typeof Project>;
