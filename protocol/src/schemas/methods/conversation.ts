import { Type } from 'typebox';
import { Decision, Id, Journaled, Note, PageRequest, PageResult, Strict, Variables } from '../common.js';
import { Approval, DeliveryState, Message, MessageKind } from '../records.js';

const { Optional } = Type;

export const CONVERSATION_METHODS = {
  'message/send': {
    summary: 'Records a message and delivers it at the next safe moment. Only `steer` interrupts.',
    params: Strict({
      runId: Id,
      kind: MessageKind,
      payload: Type.String(),
      senderWorkerId: Optional(Id),
      taskId: Optional(Id),
      recipientWorkerId: Optional(Id),
      replyTo: Optional(Id),
      callerEnv: Optional(Variables),
    }),
    result: Type.Object({ messageId: Id, deliveryState: DeliveryState, ...Journaled }),
  },
  'message/list': {
    summary: "Lists a run's messages, oldest first. Its first prompt is the one of kind `assign`.",
    params: Strict({ runId: Id, ...PageRequest }),
    result: Type.Object({ messages: Type.Array(Message), ...PageResult }),
  },
  'approval/list': {
    summary: 'Lists approvals, oldest first.',
    params: Strict({ runId: Optional(Id), pending: Optional(Type.Boolean()), ...PageRequest }),
    result: Type.Object({ approvals: Type.Array(Approval), ...PageResult }),
  },
  'approval/decide': {
    summary: 'Stores a decision, then passes it to the vendor.',
    params: Strict({
      approvalId: Id,
      decision: Decision,
      reason: Optional(Note),
      decidedBy: Optional(Type.Enum(['model', 'human'])),
      always: Optional(
        Type.Boolean({ description: 'Also approves the same request for the rest of the run. Only for a person' }),
      ),
    }),
    result: Type.Object({
      approvalId: Id,
      outcome: Type.Enum(['decided', 'decidedCallbackFailed', 'alreadyDecided']),
      ...Journaled,
    }),
  },
};
