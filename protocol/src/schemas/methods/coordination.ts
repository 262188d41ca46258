import { Type } from 'typebox';
import { Id, Journaled, Note, PageRequest, PageResult, Strict, Variables } from '../common.js';
import { ChildDecision, ChildRequest, Question, Resolution, Violation } from '../requests.js';

const { Optional } = Type;

const Listing = Strict({ runId: Optional(Id), pending: Optional(Type.Boolean()), ...PageRequest });
const Outcome = Type.Enum(['decided', 'alreadyDecided']);

/** The leader's side of coordination. */
export const COORDINATION_METHODS = {
  'question/list': {
    summary:
      'Lists what workers have asked the leader, oldest first. Answer with a message of kind `answer` and `replyTo`.',
    params: Listing,
    result: Type.Object({ questions: Type.Array(Question), ...PageResult }),
  },
  'coordination/child/list': {
    summary: 'Lists requests for a child worker, oldest first.',
    params: Listing,
    result: Type.Object({ requests: Type.Array(ChildRequest), ...PageResult }),
  },
  'coordination/child/decide': {
    summary: "Stores the decision on a run's latest request for a child worker, then tells that run.",
    params: Strict({
      parentRunId: Id,
      /** The request to decide. The default is the run's latest. */
      requestId: Optional(Id),
      decision: ChildDecision,
      childTaskId: Optional(Id),
      childWorkerId: Optional(Id),
      childRunId: Optional(Id),
      reason: Optional(Note),
      callerEnv: Optional(Variables),
    }),
    result: Type.Object({ requestId: Id, outcome: Outcome, ...Journaled }),
  },
  'policy/violation/list': {
    summary: 'Lists violations of `adapters.NAME.subagents`, oldest first.',
    params: Listing,
    result: Type.Object({ violations: Type.Array(Violation), ...PageResult }),
  },
  'policy/violation/decide': {
    summary: 'Releases a quarantined run, or cancels it.',
    params: Strict({ violationId: Id, resolution: Resolution }),
    result: Type.Object({ violationId: Id, outcome: Outcome, quarantineCleared: Type.Boolean(), ...Journaled }),
  },
};
