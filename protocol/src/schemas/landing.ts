// The records of getting work onto branches.
import { Type } from 'typebox';
import type { Static } from 'typebox';
import { Count, Id, Nullable, RedactedText, Requester, Timestamp } from './common.js';

export const NewCommit = Type.Object({ commit: Type.String(), subject: RedactedText });

/** One run's way through the merge queue. */
export const Landing = Type.Object({
  landingId: Id,
  runId: Id,
  taskId: Id,
  leaseId: Id,
  /** The name of the target branch. */
  onto: Type.String(),
  /**
   * `empty`: the branch already had all of the work. `conflict`: with the branch, or it has conflict markers. `blocked`:
   * uncommitted changes are in the way. `failed`: its check failed, or `reason` says what else did.
   */
  state: Type.Enum([
    'queued',
    'verifying',
    'sentBack',
    'landed',
    'empty',
    'conflict',
    'blocked',
    'failed',
    'cancelled',
  ]),
  reason: Nullable(RedactedText),
  requestedBy: Requester,
  squash: Type.Boolean(),
  keep: Type.Boolean(),
  /** False if no `verify.command` was set, so that nothing is checked. */
  isChecked: Type.Boolean(),
  /** Attempts count from 1. Each after the first follows an answer of the worker. */
  attempt: Count,
  maxAttempts: Count,
  /** A commit of the workspace's files, on top of its HEAD. */
  work: Type.String(),
  /** The work as it would land: on the target's tip, or on the candidate ahead of it. */
  candidate: Nullable(
    Type.Object({ parent: Type.String(), commit: Type.String(), tree: Type.String(), hasEveryCommit: Type.Boolean() }),
  ),
  /** The candidate's commits, oldest first. They are on the branch only if the state is `landed`. */
  commits: Type.Array(NewCommit),
  /** The first few files that conflict, or that are in the way. */
  conflicts: Type.Array(Type.String()),
  /** The verification that decided it, and the end of the log if that failed. */
  verificationId: Nullable(Id),
  log: Nullable(RedactedText),
  /** The run that it was last sent back to, which continues an ended one, and the message if that run was open. */
  workerRunId: Nullable(Id),
  messageId: Nullable(Id),
  /** The runs that were started to send it back. They end with it. */
  startedRunIds: Type.Array(Id),
  createdAt: Timestamp,
  queuedAt: Timestamp,
  /** Set once nothing more will happen. For a landed run, that is after its workspace is released. */
  endedAt: Nullable(Timestamp),
  /** Set once an unsuccessful landing has left the inbox. */
  isSettled: Type.Optional(Type.Boolean()),
});
export type Landing = Static<typeof Landing>;

export const PullRequest = Type.Object({
  url: Type.String(),
  state: Type.Enum(['open', 'merged', 'closed']),
});
export type PullRequest = Static<typeof PullRequest>;

/** A branch that Crew has made of a workspace's work. */
export const Branch = Type.Object({
  branchId: Id,
  runId: Id,
  taskId: Id,
  leaseId: Id,
  name: Type.String(),
  commit: Type.String(),
  /** The remote that it was last pushed to, and the commit that was pushed. */
  pushed: Nullable(Type.Object({ remote: Type.String(), commit: Type.String() })),
  pullRequest: Nullable(PullRequest),
  updatedAt: Timestamp,
  /** Set once the offer to release its workspace has left the inbox. */
  isSettled: Type.Optional(Type.Boolean()),
});
export type Branch = Static<typeof Branch>;
