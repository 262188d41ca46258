import { Type } from 'typebox';
import { LIMITS } from '../../limits.js';
import {
  Action,
  Count,
  DisplayPreference,
  Id,
  Journaled,
  Nullable,
  PageRequest,
  PageResult,
  Quick,
  RedactedText,
  RunName,
  Strict,
  Variables,
} from '../common.js';
import { MaxCost, Plan, PlanCost, PlanDefinition, PlanTask, QueuedRun } from '../plans.js';
import { RunSummary } from './overview.js';

const { Optional } = Type;

const Timeout = Optional(Type.Integer({ minimum: 0, maximum: LIMITS.timeoutMs }));
const Warnings = { warnings: Type.Array(Type.String()) };

/** What makes it go on, as data and as commands. Any one of them is enough. */
const Remedies = { actions: Type.Array(Action), commands: Type.Array(Type.String()) };

const PlanStatus = {
  ...Type.Pick(Plan, ['name', 'onto', 'state', 'reason', 'maxCostUsd']).properties,
  /** Whether any of its work is going on, which it may be while the plan is paused or held. */
  isBusy: Type.Boolean(),
  cost: PlanCost,
  ...Remedies,
  tasks: Type.Array(
    Type.Object({
      ...Type.Pick(PlanTask, ['id', 'taskId', 'title', 'state', 'after', 'runIds', 'cost']).properties,
      /** Who does it now, or did it last. */
      adapters: Type.Array(Type.String()),
      /** The machines of those workers, if any is not this one. */
      machines: Optional(Type.Array(Type.String())),
      /** What it waits for or needs, or why it has ended. */
      reason: Nullable(Type.String()),
      /** The last of its commits, once it has landed. */
      commit: Nullable(Type.String()),
      /** Whether a worker of it waits for a person. */
      hasRequest: Type.Boolean(),
      ...Remedies,
    }),
  ),
  sequence: Count,
};

export const PLAN_METHODS = {
  'queue/wait': {
    summary: 'Waits until a run has left the queue, or the daemon is stopped. After a crash it gets this `callerEnv`.',
    params: Strict({ runId: Id, callerEnv: Optional(Variables) }),
    result: QueuedRun,
  },
  'queue/resume': {
    summary: 'Lets the queued runs that are held go on, with this `callerEnv` if they have none.',
    params: Strict({ callerEnv: Optional(Variables) }),
    result: Type.Object({ runIds: Type.Array(Id), ...Journaled }),
  },
  'plan/submit': {
    summary:
      'Starts a plan. For a name that is known, it does what is not done yet. A refusal has the `path` at fault.',
    params: Strict({
      ...PlanDefinition,
      dryRun: Optional(Type.Boolean()),
      displayPreference: Optional(DisplayPreference),
      callerEnv: Optional(Variables),
    }),
    result: Type.Object({
      ...PlanStatus,
      ...Warnings,
      /** With `dryRun`: the ids of the tasks that would start together, if each took as long. */
      rounds: Optional(Type.Array(Type.Array(Type.String()))),
    }),
  },
  'plan/status': {
    summary: 'Gives a plan, with the state of each task.',
    params: Strict({ name: RunName }),
    result: Type.Object(PlanStatus),
  },
  'plan/list': {
    summary: 'Lists plans, newest first.',
    params: Strict(PageRequest),
    result: Type.Object({ plans: Type.Array(Plan), ...PageResult }),
  },
  'plan/wait': {
    summary: 'Waits until a plan has ended, or cannot go on without a person. After a crash it gets this `callerEnv`.',
    params: Strict({
      name: RunName,
      /** Also waits while a worker waits for a person, as for an approval. */
      throughRequests: Optional(Type.Boolean()),
      timeoutMs: Timeout,
      callerEnv: Optional(Variables),
    }),
    result: Type.Object({ ...PlanStatus, timedOut: Type.Boolean() }),
  },
  'plan/resume': {
    summary: 'Lets a plan go on with this `callerEnv`, and gives the tasks that have stopped new attempts.',
    params: Strict({
      name: RunName,
      maxCostUsd: Optional(MaxCost),
      /** Leaves the tasks that have stopped as they are. */
      onlyHeld: Optional(Type.Boolean()),
      callerEnv: Optional(Variables),
    }),
    result: Type.Object({ ...PlanStatus, ...Warnings }),
  },
  'plan/cancel': {
    summary: 'Cancels a plan, or only the tasks with these `ids`. Their workspaces are kept.',
    params: Strict({ name: RunName, ids: Optional(Type.Array(RunName, { minItems: 1, maxItems: LIMITS.planTasks })) }),
    result: Type.Object(PlanStatus),
  },
  'task/compare': {
    summary:
      "Sets a task's workspaces side by side. Give a `taskId`, or the `id` of a plan's task and maybe the plan's `name`.",
    params: Strict({ taskId: Optional(Id), id: Optional(RunName), name: Optional(RunName), quick: Optional(Quick) }),
    result: Type.Object({
      taskId: Id,
      title: Type.String(),
      candidates: Type.Array(
        Type.Object({
          /** Of the latest run in the workspace. */
          ...Type.Pick(RunSummary, ['runId', 'name', 'adapter', 'status', 'note', 'change', 'work']).properties,
          /** The start of its last answer. */
          answer: Nullable(RedactedText),
          /** Of its files as they are. Null if they have not been verified. */
          verification: Nullable(Type.Enum(['running', 'passed', 'failed'])),
          cost: PlanCost,
          seconds: Count,
          savedRef: Nullable(Type.String()),
        }),
      ),
    }),
  },
  'task/pick': {
    summary:
      "Chooses a run's work among its task's. The other runs end, and their work is saved. A plan goes on with it.",
    params: Strict({ runId: Id, callerEnv: Optional(Variables) }),
    result: Type.Object({
      runId: Id,
      plan: Nullable(Type.String()),
      others: Type.Array(Type.Object({ runId: Id, isReleased: Type.Boolean(), savedRef: Nullable(Type.String()) })),
      ...Journaled,
    }),
  },
};
