import { Type } from 'typebox';
import {
  Count,
  Dollars,
  Id,
  IdPrefix,
  Note,
  Nullable,
  PageRequest,
  PageResult,
  Quick,
  RunStateName,
  Strict,
} from '../common.js';
import { Run } from '../records.js';

const { Optional } = Type;

export const RunSummary = Type.Object({
  runId: Id,
  taskId: Id,
  leaseId: Optional(Id),
  name: Optional(Type.String()),
  title: Type.String(),
  adapter: Type.String(),
  /** Where its worker runs, if not on this machine. */
  machine: Optional(Type.String()),
  state: RunStateName,
  /** The state in plain words, such as `working`, `done` or `needs you`. */
  status: Type.String(),
  /** What it needs, or why it failed. */
  note: Optional(Type.String()),
  /** The size of its workspace's change, if that is known. */
  change: Optional(Type.Object({ files: Count, insertions: Count, deletions: Count })),
  /** Where that change has got to. Absent for a run in the shared checkout. */
  work: Optional(
    Type.Enum(['unchanged', 'unlanded', 'verified', 'failing', 'merged', 'branch', 'landing', 'landed', 'released']),
  ),
  /** Whether its workspace is still there. */
  hasWorkspace: Optional(Type.Boolean()),
  cost: Nullable(Type.Object({ usd: Dollars, isEstimate: Type.Boolean() })),
  createdAt: Type.String(),
  /** With `detailed`. */
  details: Optional(Type.Pick(Run, ['model', 'usage', 'turns', 'completedAt'])),
});

export const OVERVIEW_METHODS = {
  'run/preview': {
    summary: "Gives a run's changes as a redacted patch for reading, or why there is none. It stores nothing.",
    params: Strict({ runId: Id }),
    result: Type.Object({
      patch: Optional(Type.String()),
      isCut: Optional(Type.Boolean()),
      /** The true counts of lines for each file of the patch that is cut, by its place there. */
      cutFiles: Optional(Type.Array(Type.Object({ index: Count, added: Count, removed: Count }))),
      reason: Optional(Type.String()),
    }),
  },
  'run/overview': {
    summary: 'Lists runs in short rows, with the size and the state of their work. The filters all apply.',
    params: Strict({
      taskId: Optional(Id),
      idPrefix: Optional(IdPrefix),
      ended: Optional(Type.Boolean()),
      /** Only the runs whose workspace holds work that has not landed. */
      unlanded: Optional(Type.Boolean()),
      /** Text in the name, the title, the prompt or the last answer, in any case. */
      grep: Optional(Note),
      /** Only the runs that were open at or after this time. */
      since: Optional(
        Type.String({
          pattern: '^\\d{4}-\\d\\d-\\d\\dT[\\d:.]+Z$',
          title: 'a time in UTC, such as 2030-01-31T09:00:00.000Z',
        }),
      ),
      /** Looks at every listed workspace afresh, however long that takes. */
      fresh: Optional(Type.Boolean()),
      quick: Optional(Quick),
      detailed: Optional(Type.Boolean()),
      newestFirst: Optional(Type.Boolean()),
      ...PageRequest,
    }),
    result: Type.Object({ runs: Type.Array(RunSummary), ...PageResult }),
  },
};
