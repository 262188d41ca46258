// Plans as people write them, and the records of queued and planned work.
import { Type } from 'typebox';
import type { Static, TSchema } from 'typebox';
import { LIMITS } from '../limits.js';
import {
  Count,
  Directory,
  DisplayPreference,
  Dollars,
  Id,
  MachineName,
  Name,
  Note,
  Nullable,
  OnApproval,
  PermissionModeName,
  RedactedText,
  RequestedWorkspaceMode,
  Requester,
  RunName,
  Strict,
  Timestamp,
} from './common.js';

const { Optional } = Type;

/** Adds the text that an editor shows, and that a leading model reads. */
function described<Schema extends TSchema>(schema: Schema, description: string): Schema {
  return { ...schema, description };
}

const Adapters = Type.Array(Name, { maxItems: LIMITS.planAdapters });
const Pick = Type.Enum(['person', 'firstPassing']);

/** What a task sets, or takes from the plan's `defaults`. */
const Choices = {
  adapter: Optional(described(Name, 'Who does the task')),
  model: Optional(described(Nullable(Name), "The model of the task's own adapter")),
  fallback: Optional(described(Nullable(Adapters), 'Who takes over, in this order, when a quota runs out')),
  review: Optional(described(Nullable(Name), 'The adapter that must approve the work')),
  attempts: Optional(
    Type.Integer({ minimum: 1, maximum: 20, description: 'The most reviews, and the most landings (default: 3)' }),
  ),
  candidates: Optional(described(Nullable(Adapters), 'Adapters that each try the task')),
  pick: Optional(described(Pick, 'Who chooses among the candidates (default: person)')),
  permission: Optional(PermissionModeName),
  dir: Optional(described(Directory, 'The subdirectory that its workers start in')),
  onApproval: Optional(OnApproval),
  on: Optional(
    described(
      Nullable(Type.Union([MachineName, Type.Array(MachineName, { minItems: 1, maxItems: LIMITS.machines })])),
      'The machines that its author may run on: names, any or local (default: local)',
    ),
  ),
};

const TaskKeys = {
  id: RunName,
  title: Optional(described(Note, "The subject of its commit (default: the prompt's first line)")),
  after: Optional(described(Nullable(Type.Array(RunName)), 'The ids of the tasks that must land first')),
  ...Choices,
};

const TaskCount = { minItems: 1, maxItems: LIMITS.planTasks };
export const MaxCost = Type.Number({ minimum: 0, maximum: 1e6, description: 'Pause once the plan has cost this' });
const PlanKeys = {
  onto: Optional(described(Name, 'The branch to land on (default: crew/NAME). A missing one is made from HEAD')),
  maxCostUsd: Optional(MaxCost),
  defaults: Optional(Strict(Choices)),
};

export const PlanDefinition = {
  name: RunName,
  ...PlanKeys,
  tasks: Type.Array(Strict({ ...TaskKeys, prompt: Type.String() }), TaskCount),
};

export const PlanFile = Strict({
  $schema: Optional(Type.String()),
  name: Optional(described(RunName, "By default, the file's name")),
  ...PlanKeys,
  tasks: Type.Array(
    Strict({
      ...TaskKeys,
      prompt: Optional(Type.String()),
      promptFile: Optional(described(Directory, 'A file with the prompt, by its path from the plan')),
    }),
    TaskCount,
  ),
});

/** A run that waits to start. Its record stays once the run has left the queue. */
export const QueuedRun = Type.Object({
  runId: Id,
  /** Its first prompt. */
  messageId: Nullable(Id),
  afterRunIds: Type.Array(Id),
  workspaceMode: Optional(RequestedWorkspaceMode),
  base: Optional(Type.String()),
  fromRunId: Optional(Id),
  leaseId: Optional(Id),
  resumeSessionId: Optional(Type.String()),
  displayPreference: Optional(DisplayPreference),
  /** Why it waits, and whether only a person can end that. */
  reason: Nullable(RedactedText),
  isHeld: Type.Boolean(),
  /** Set by a stop of the daemon. A client that waits for it then does not resume it. */
  isStopped: Type.Boolean(),
  resumedAt: Timestamp,
  hasLeft: Type.Boolean(),
});
export type QueuedRun = Static<typeof QueuedRun>;

export const Plan = Type.Object({
  planId: Id,
  name: Type.String(),
  onto: Type.String(),
  /**
   * `needsYou`: all that is left waits for a person. `paused`: by its cost, or a broken config. `held`: the daemon lacks
   * the submitter's environment. `failed`: it has ended with work left.
   */
  state: Type.Enum(['running', 'needsYou', 'paused', 'held', 'done', 'failed', 'cancelled']),
  reason: Nullable(RedactedText),
  requestedBy: Requester,
  maxCostUsd: Nullable(Dollars),
  /** Whether `onto` is the default branch, and the plan made it. */
  isOwnBranch: Type.Boolean(),
  displayPreference: Optional(DisplayPreference),
  /** Set by a stop of the daemon. A client that waits for it then does not resume it. */
  isStopped: Type.Boolean(),
  createdAt: Timestamp,
  resumedAt: Timestamp,
  updatedAt: Timestamp,
  endedAt: Nullable(Timestamp),
});
export type Plan = Static<typeof Plan>;

/** One author's or reviewer's part in a task. Each turn that it is asked for is a new run in the same workspace. */
export const PlanWorker = Type.Object({
  /** Who may do it, in order of preference. */
  adapters: Type.Array(Type.String()),
  /** What it is asked next, or was asked last. */
  request: Type.Enum(['task', 'findings', 'landing', 'review', 'verdict']),
  /** `stuck`: it cannot go on without a person. */
  state: Type.Enum(['waiting', 'running', 'answered', 'stuck', 'failed', 'cancelled']),
  /** Its latest run. */
  runId: Nullable(Id),
  leaseId: Nullable(Id),
  /** Why its latest run gave no answer. */
  note: Nullable(RedactedText),
  apiErrors: Count,
  /** For a candidate: whether it changed any file, and the verification of its files. */
  hasChanges: Optional(Type.Boolean()),
  verificationId: Optional(Id),
});
export type PlanWorker = Static<typeof PlanWorker>;

export const ReviewVerdict = Type.Enum(['approve', 'reject']);

/** The sum of the known costs, and how many runs have none. `usd` is null if no cost is known. */
export const PlanCost = Type.Object({ usd: Nullable(Dollars), isEstimate: Type.Boolean(), unknownRuns: Count });
export type PlanCost = Static<typeof PlanCost>;

export const PlanTask = Type.Object({
  taskId: Id,
  /** The plan's name, and the task's id and index in its file. */
  plan: Type.String(),
  id: Type.String(),
  index: Count,
  title: RedactedText,
  promptHash: Type.String(),
  after: Type.Array(Type.String()),
  /** The length of the longest chain of tasks that begins with it. */
  chain: Count,
  terms: Type.Object({
    /** One adapter, or the candidates. */
    adapters: Type.Array(Type.String()),
    model: Nullable(Type.Object({ adapter: Type.String(), name: Type.String() })),
    fallback: Type.Array(Type.String()),
    review: Nullable(Type.String()),
    attempts: Count,
    pick: Pick,
    permission: Nullable(PermissionModeName),
    dir: Nullable(Type.String()),
    onApproval: Nullable(OnApproval),
    /** Where its authors may run. Absent for this machine alone. */
    on: Optional(Type.Array(Type.String())),
  }),
  state: Type.Enum([
    'waiting',
    'running',
    'reviewing',
    'landing',
    'landed',
    'empty',
    'needsYou',
    'failed',
    'blocked',
    'cancelled',
  ]),
  reason: Nullable(RedactedText),
  /** Set while nothing happens until a person acts on the task itself, as opposed to a request of its worker. */
  isHalted: Type.Boolean(),
  /** Set once the plan's file no longer has it. */
  isDropped: Type.Boolean(),
  stage: Type.Enum(['work', 'review', 'land']),
  runIds: Type.Array(Id),
  reviewerRunIds: Type.Array(Id),
  /** More than one until a candidate is picked. */
  authors: Type.Array(PlanWorker),
  reviewer: Nullable(PlanWorker),
  /** The latest review: the files and the brief that it is of, and the verdict once that is given. */
  review: Nullable(
    Type.Object({
      tree: Type.String(),
      briefRevision: Count,
      verdict: Nullable(ReviewVerdict),
      findings: Nullable(RedactedText),
    }),
  ),
  /** How many reviews have rejected it, and how many landings have failed. */
  rejections: Count,
  failedLandings: Count,
  /** The latest landing whose outcome has been acted on. */
  landingId: Nullable(Id),
  landed: Nullable(Type.Object({ runId: Id, base: Type.String(), commit: Type.String(), commits: Count })),
  /** The runs whose workspaces are yet to be removed: those of reviewers, and of candidates that lost. */
  retiredRunIds: Type.Array(Id),
  cost: PlanCost,
  /** What counts against `maxCostUsd`. It includes a high price for tokens that have none. */
  countedUsd: Dollars,
  updatedAt: Timestamp,
});
export type PlanTask = Static<typeof PlanTask>;
