// The records that wait for the leader's answer or decision: questions, child requests and policy violations.
import { Type } from 'typebox';
import type { Static } from 'typebox';
import { Count, Id, Nullable, RedactedText, Timestamp } from './common.js';

const Raised = { runId: Id, taskId: Id, createdAt: Timestamp };

export const Question = Type.Object({
  /** Also the id of the message that carries it. */
  questionId: Id,
  ...Raised,
  kind: Type.Enum(['question', 'blocker']),
  /** The peer that was asked. Null for the leader. */
  recipientWorkerId: Nullable(Id),
  key: Nullable(Type.String()),
  text: RedactedText,
  turn: Count,
  /**
   * `submitted`: the question has an answer. `applied`: the asker has acted on the answer. `closed`: nobody is waiting
   * for an answer any more.
   */
  state: Type.Enum(['open', 'submitted', 'applied', 'closed']),
  answerMessageId: Nullable(Id),
});
export type Question = Static<typeof Question>;

export const ChildDecision = Type.Enum(['accept', 'deny']);

export const ChildRequest = Type.Object({
  requestId: Id,
  parentRunId: Id,
  taskId: Id,
  createdAt: Timestamp,
  reason: RedactedText,
  turn: Count,
  /** Null, with `decidedAt` set, if its run ended first. */
  decision: Nullable(ChildDecision),
  decidedAt: Nullable(Timestamp),
  decisionReason: Nullable(RedactedText),
  answerMessageId: Nullable(Id),
  childTaskId: Nullable(Id),
  childWorkerId: Nullable(Id),
  childRunId: Nullable(Id),
});
export type ChildRequest = Static<typeof ChildRequest>;

export const Resolution = Type.Enum(['release', 'cancel']);

export const Violation = Type.Object({
  violationId: Id,
  ...Raised,
  code: Type.Literal('nested_worker'),
  action: Type.Enum(['quarantine', 'cancel']),
  vendorChildId: RedactedText,
  resolution: Nullable(Resolution),
  decidedAt: Nullable(Timestamp),
});
export type Violation = Static<typeof Violation>;
