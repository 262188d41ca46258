import { Type } from 'typebox';
import { LIMITS } from '../../limits.js';
import { Id, Journaled, Name, PageRequest, PageResult, Strict, Variables } from '../common.js';
import { Branch, Landing, NewCommit } from '../landing.js';

const { Optional } = Type;

const Ids = Type.Array(Id, { minItems: 1, maxItems: LIMITS.landingsACall });
const Message = Type.String({
  maxLength: LIMITS.commitMessageChars,
  pattern: '^\\s*[^\\s\\u0000][^\\u0000]*$',
  title: 'a text that is not blank',
});
const Landings = { landings: Type.Array(Landing) };
const Branches = { branches: Type.Array(Branch) };

export const LANDING_METHODS = {
  'landing/start': {
    summary: "Queues runs' work to be verified and committed to a branch. A run that is queued or landed is left so.",
    params: Strict({
      runIds: Ids,
      onto: Optional(Name),
      /** The message of the commit for what was left uncommitted. By default it is the run's title. */
      message: Optional(Message),
      squash: Optional(Type.Boolean()),
      sendBack: Optional(Type.Boolean()),
      keep: Optional(Type.Boolean()),
      callerEnv: Optional(Variables),
    }),
    result: Type.Object({ ...Landings, warnings: Type.Array(Type.String()), ...Journaled }),
  },
  'landing/wait': {
    summary: 'Waits until all of these landings have ended. After a crash, they go on with this `callerEnv`.',
    params: Strict({
      landingIds: Ids,
      timeoutMs: Optional(Type.Integer({ minimum: 0, maximum: LIMITS.timeoutMs })),
      callerEnv: Optional(Variables),
    }),
    result: Type.Object({ ...Landings, timedOut: Type.Boolean() }),
  },
  'landing/list': {
    summary: "Lists landings, newest first: all, or those of a run's workspace.",
    params: Strict({ runId: Optional(Id), ended: Optional(Type.Boolean()), ...PageRequest }),
    result: Type.Object({ ...Landings, ...PageResult }),
  },
  'landing/cancel': {
    summary: "Takes a run's work out of the queue. A worker that it was sent back to goes on.",
    params: Strict({ runId: Id }),
    result: Type.Object({ ...Landing.properties, ...Journaled }),
  },
  'branch/commit': {
    summary: "Commits a run's work to a new branch, or what is new to the branch that it has. It pushes nothing.",
    params: Strict({ runId: Id, name: Optional(Name), message: Optional(Message), callerEnv: Optional(Variables) }),
    result: Type.Object({
      ...Branch.properties,
      commits: Type.Array(NewCommit),
      warnings: Optional(Type.Array(Type.String())),
      ...Journaled,
    }),
  },
  'branch/list': {
    summary: "Lists the branches that Crew has made, newest first: all, or those of a run's workspace.",
    params: Strict({ runId: Optional(Id), ...PageRequest }),
    result: Type.Object({ ...Branches, ...PageResult }),
  },
  'branch/pushed': {
    summary: "Records that the operator has pushed a branch. `pullRequest` also opens one through the caller's `gh`.",
    params: Strict({
      branchId: Id,
      remote: Name,
      commit: Name,
      pullRequest: Optional(Type.Boolean()),
      callerEnv: Optional(Variables),
    }),
    result: Type.Object({ ...Branch.properties, ...Journaled }),
  },
  'branch/refresh': {
    summary: "Reads the state of a run's pull requests through the caller's `gh`, or of all that are due for it.",
    params: Strict({ runId: Optional(Id), callerEnv: Optional(Variables) }),
    result: Type.Object({ warnings: Type.Array(Type.String()), ...Journaled }),
  },
};
