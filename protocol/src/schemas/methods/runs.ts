import { Type } from 'typebox';
import { LIMITS } from '../../limits.js';
import {
  AnswerChanges,
  Count,
  Directory,
  DisplayPreference,
  Dollars,
  Id,
  IdPrefix,
  Journaled,
  MachineName,
  Name,
  Note,
  Nullable,
  OnApproval,
  RunName,
  PageRequest,
  PageResult,
  PermissionModeName,
  RedactedText,
  RequestedWorkspaceMode,
  RunStateName,
  Strict,
  Timestamp,
  SettledOutcome,
  Usage,
  Variables,
  WorkspaceMode,
} from '../common.js';
import { Attention, DeliveryState, Pane, Run } from '../records.js';

const { Optional } = Type;

const LaunchParams = {
  /** The id for the new run, so that the caller can cancel or watch it before this call is answered. */
  newRunId: Optional(Id),
  /** It works wherever the run's id does. No run that is open, or still has a workspace, may have it. */
  name: Optional(RunName),
  /** By default, the first line of the prompt. */
  title: Optional(Note),
  /** The subdirectory of the workspace to start the worker in. */
  directory: Optional(Directory),
  onApproval: Optional(OnApproval),
  on: Optional(Type.With(MachineName, { description: 'The machine to run on: its name, any or local' })),
  workspaceMode: Optional(RequestedWorkspaceMode),
  displayPreference: Optional(DisplayPreference),
  /** Stores the run as `queued`, and starts it when a place is free. */
  queue: Optional(Type.Boolean()),
  /** Queues it until the work of these runs has landed. Its workspace then starts at the tip of that branch. */
  afterRunIds: Optional(Type.Array(Id, { maxItems: LIMITS.landingsACall })),
  callerEnv: Optional(Variables),
};

const Launched = {
  runId: Id,
  taskId: Id,
  workerId: Id,
  workspacePath: Optional(Type.String()),
  workspaceMode: Optional(WorkspaceMode),
  leaseId: Optional(Id),
  machine: Optional(Type.String()),
  /** What the caller should tell its user, such as project settings that were skipped as untrusted. */
  warnings: Type.Array(Type.String()),
  ...Journaled,
};

const Result = {
  runId: Id,
  state: RunStateName,
  turn: Nullable(Count),
  outcome: Nullable(SettledOutcome),
  /** The answer of a turn that ended normally. */
  resultText: Nullable(RedactedText),
  ...AnswerChanges,
  /** Why there is no answer, when that is known. */
  reason: Nullable(RedactedText),
  usage: Usage,
  completedAt: Nullable(Timestamp),
  /** When the quota that ended the turn is renewed, if the vendor said. */
  quotaResetsAt: Optional(Timestamp),
};

export const RUN_METHODS = {
  'run/start': {
    summary: 'Makes a profile, a worker, a task and a run in one call.',
    params: Strict({
      adapter: Name,
      prompt: Type.String(),
      model: Optional(Name),
      permissionMode: Optional(PermissionModeName),
      taskId: Optional(Id),
      /** The brief, if the call creates a task. */
      brief: Optional(Type.String()),
      /** The commit that its workspace starts at, by any name that git knows. */
      base: Optional(Name),
      /** The run whose files its workspace starts with. Its worker is told that run's task and last answer. */
      fromRunId: Optional(Id),
      ...LaunchParams,
    }),
    result: Type.Object(Launched),
  },
  'run/submit': {
    summary: 'Runs a worker on a task, and answers once its process exists.',
    params: Strict({ taskId: Id, workerId: Id, prompt: Optional(Type.String()), ...LaunchParams }),
    result: Type.Object(Launched),
  },
  'run/retry': {
    summary:
      "Starts a new run on an ended run's task. `resume` continues its session and its workspace, even a released one.",
    params: Strict({
      priorRunId: Id,
      workerId: Optional(Id),
      /** Refuses the retry unless its worker is of this adapter. */
      adapter: Optional(Name),
      prompt: Optional(Type.String()),
      model: Optional(Name),
      resume: Optional(Type.Boolean()),
      ...LaunchParams,
    }),
    result: Type.Object({ ...Launched, priorRunId: Id }),
  },
  'run/get': {
    summary: 'Gives one run, and its `attachSocket` while its worker is live.',
    params: Strict({ runId: Id }),
    result: Type.Object({ ...Run.properties, attachSocket: Nullable(Type.String()) }),
  },
  'run/list': {
    summary: 'Lists runs, oldest first unless `newestFirst`.',
    params: Strict({
      taskId: Optional(Id),
      idPrefix: Optional(IdPrefix),
      newestFirst: Optional(Type.Boolean()),
      ended: Optional(Type.Boolean()),
      ...PageRequest,
    }),
    result: Type.Object({ runs: Type.Array(Run), ...PageResult }),
  },
  'run/result': {
    summary: 'Gives the answer of a settled turn, by default the latest. Refused while that turn is open.',
    params: Strict({ runId: Id, turn: Optional(Type.Integer({ minimum: 1 })) }),
    result: Type.Object(Result),
  },
  'run/wait': {
    summary: "Waits until a message's turn settles, its delivery fails, the run ends or it newly needs attention.",
    params: Strict({
      runId: Id,
      messageId: Optional(Id),
      /** If that turn asked the leader or a peer something, waits for the turn that the answer starts. */
      throughQuestions: Optional(Type.Boolean()),
      timeoutMs: Optional(Type.Integer({ minimum: 0, maximum: LIMITS.timeoutMs })),
    }),
    result: Type.Object({
      ...Result,
      messageId: Nullable(Id),
      deliveryState: Nullable(DeliveryState),
      attention: Nullable(Attention),
      timedOut: Type.Boolean(),
      /** The journal's latest sequence number, for a caller that also follows events. */
      sequence: Count,
      workspacePath: Optional(Type.String()),
    }),
  },
  'run/timeoutAck': {
    summary: "Answers a timeout. `extend` restarts the run's timers, `nudge` also asks for a status, `abort` cancels.",
    params: Strict({ runId: Id, decision: Type.Enum(['extend', 'nudge', 'abort']) }),
    /** `messageId` is set for a nudge. Pass it to `run/wait` to wait for the reply. */
    result: Type.Object({ runId: Id, state: RunStateName, messageId: Optional(Id), ...Journaled }),
  },
  'run/extend': {
    summary: 'Allows a run `tokens` more tokens or `usd` more dollars, and takes it out of `paused`.',
    params: Strict({
      runId: Id,
      tokens: Optional(Type.Integer({ minimum: 1, maximum: 1e12 })),
      usd: Optional(Type.Number({ minimum: 0, maximum: 1e6 })),
    }),
    /** `tokenLimit` is 0 for a run with no token cap. */
    result: Type.Object({
      runId: Id,
      state: RunStateName,
      tokenLimit: Count,
      costLimitUsd: Optional(Dollars),
      ...Journaled,
    }),
  },
  'pane/reopen': {
    summary: "Opens a pane on a live worker where the caller is, unless the run's pane is still open.",
    params: Strict({ runId: Id, displayPreference: LaunchParams.displayPreference, callerEnv: LaunchParams.callerEnv }),
    result: Type.Object({ ...Pane.properties, ...Journaled }),
  },
  'run/finish': {
    summary: 'Ends a run with the outcome that the caller states, and answers once its processes are gone.',
    params: Strict({ runId: Id, outcome: Optional(Type.Enum(['succeeded', 'failed'])) }),
    result: Type.Object({ runId: Id, state: RunStateName, ...Journaled }),
  },
  'run/cancel': {
    summary: 'Cancels a run, and answers once its processes are gone. Scope `turn` only interrupts.',
    params: Strict({ runId: Id, scope: Optional(Type.Enum(['turn', 'worker', 'subtree'])) }),
    result: Type.Object({ runId: Id, state: RunStateName, ...Journaled }),
  },
};
