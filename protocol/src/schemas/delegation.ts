// The records that keep delegated work available after its leader has gone.
import { Type } from 'typebox';
import type { Static } from 'typebox';
import { Action, Count, Id, Nullable, RedactedText, Timestamp } from './common.js';
import { Attention, DeliveryState } from './records.js';

/** One revision of a task's brief. The text is not redacted, so it is stored outside the journal, under its hash. */
export const Brief = Type.Object({
  taskId: Id,
  /** From 1. */
  revision: Count,
  sha256: Type.String(),
  byteLength: Count,
  createdAt: Timestamp,
});
export type Brief = Static<typeof Brief>;

/** Whether one open run has adopted its task's latest brief. */
export const BriefStanding = Type.Object({
  runId: Id,
  /** `pending`: no notice is on its way. `confirmed`: the worker itself has acknowledged the revision. */
  status: Type.Enum(['pending', 'submitted', 'confirmed']),
  adoptedRevision: Nullable(Count),
  /** The notice's delivery state, while the status is `submitted`. */
  deliveryState: Nullable(DeliveryState),
  /** Why the status is `pending`. */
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

/** A worker's own account of its work, which Crew has not checked. */
export const Report = Type.Object({
  reportId: Id,
  runId: Id,
  taskId: Id,
  leaseId: Nullable(Id),
  createdAt: Timestamp,
  summary: RedactedText,
  checks: Type.Array(Type.Object({ name: RedactedText, outcome: CheckOutcome })),
  nextAction: Nullable(RedactedText),
  /** The revision that the worker had adopted, which need not be the latest. */
  briefRevision: Nullable(Count),
  /** The git tree of the workspace's files. Null in a shared directory that is no repository. */
  tree: Nullable(Type.String()),
  /** What removed the report from the inbox. */
  settledBy: Nullable(Type.Enum(['verification', 'merge', 'release', 'dismissal', 'laterReport'])),
});
export type Report = Static<typeof Report>;

/** One run of `verify.command` by Crew, in a fresh checkout of one tree. */
export const Verification = Type.Object({
  verificationId: Id,
  runId: Id,
  taskId: Id,
  /** Null for a run in the shared checkout, and for a landing's candidate. */
  leaseId: Nullable(Id),
  landingId: Type.Optional(Id),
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

export const Dismissable = Type.Enum([
  'question',
  'report',
  'timeout',
  'unknownDelivery',
  'landing',
  'pullRequest',
  'work',
  'quota',
]);

export const InboxItem = Type.Object({
  /** The id of the approval, question, request, violation, report, message, landing, branch, plan or task, or else the run's. */
  id: Id,
  kind: Type.Enum([
    ...Attention.properties.kind.enum,
    'childRequest',
    'report',
    'timeout',
    'unknownDelivery',
    'landing',
    'pullRequest',
    'work',
    'queue',
    'plan',
    'planTask',
    'unreachable',
  ]),
  /** For an item that is about no one run or task, such as a plan, these are the nil UUID. */
  runId: Id,
  taskId: Id,
  /** The run's name and title. */
  name: Type.Optional(Type.String()),
  title: Type.Optional(Type.String()),
  /** The run's machine, if not this one. */
  machine: Type.Optional(Type.String()),
  since: Timestamp,
  ageSeconds: Count,
  /** The start of the item's text. It may contain a worker's words. */
  detail: Type.String(),
  /** With `whole`: all of a request or a question of which `detail` is only the start. */
  wholeText: Type.Optional(Type.String()),
  /** What resolves the item, as data and as commands. Any one of them is enough. */
  actions: Type.Optional(Type.Array(Action)),
  commands: Type.Array(Type.String()),
  /** The item's repository. Set only in a listing with `all`. */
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
