import { titleFrom } from '@crewd/protocol';
import type {
  Approval,
  Artifact,
  EventPayload,
  Lease,
  Message,
  Profile,
  Question,
  Redacted,
  Run,
  Task,
  SettledOutcome,
  Violation,
  Worker,
} from '@crewd/protocol';
import { service } from '../../system/injection.js';
import { Database } from './database.js';
import { BY_ID, BY_RUN_COLUMN, derivedTable, Table } from './table.js';
import type { TableSpec } from './table.js';

export interface Turn {
  turn: number;
  /** Null while the turn is open. */
  outcome: SettledOutcome | null;
  lastText: Redacted | null;
  /** How `lastText` differs from what the worker said. */
  redactions?: number;
  isCut?: boolean;
  reason: Redacted | null;
  completedAt: string | null;
  quotaResetsAt?: string;
}

export function turnId(runId: string, turn: number): string {
  return `${runId}/${turn}`;
}

/** The keys of a request that a run has made and somebody decides. */
export interface RequestKeys {
  runId: string;
  pending: boolean;
}
export const REQUEST_COLUMNS = { runId: 'run_id', pending: 'pending' };

interface MessageKeys extends RequestKeys {
  sender: Message['sender'];
  /** The message's delivery is unknown, and nobody has dismissed it from the inbox. */
  inDoubt: boolean;
}

interface QuestionKeys extends RequestKeys {
  ofPeer: boolean;
  key: string;
  turn: number;
}

const TASKS = derivedTable<Task>('tasks', null, {});
const PROFILES = derivedTable<Profile, { fingerprint: string }>('profiles', null, { fingerprint: 'fingerprint' });
const WORKERS = derivedTable<Worker>('workers', null, {});
const RUNS = derivedTable<
  Run,
  { taskId: string; ended: boolean; adapter: string; name: string; leaseId: string; vendorSessionId: string }
>('runs', BY_ID, {
  taskId: 'task_id',
  ended: 'ended',
  adapter: "record ->> 'adapter'",
  name: "record ->> 'name'",
  leaseId: "record ->> 'leaseId'",
  vendorSessionId: "record ->> 'vendorSessionId'",
});
const TURNS = derivedTable<Turn>('turns', "id > @runId || '/' AND id < @runId || '/~'", {});
const MESSAGES = derivedTable<Message, MessageKeys>('messages', BY_RUN_COLUMN, {
  ...REQUEST_COLUMNS,
  sender: 'sender',
  inDoubt: 'in_doubt',
});
const APPROVALS = derivedTable<Approval, RequestKeys>('approvals', BY_RUN_COLUMN, REQUEST_COLUMNS);
const QUESTIONS = derivedTable<Question, QuestionKeys>('questions', BY_RUN_COLUMN, {
  ...REQUEST_COLUMNS,
  ofPeer: 'of_peer',
  key: 'key',
  turn: 'turn',
});
const VIOLATIONS = derivedTable<Violation, RequestKeys>('violations', BY_RUN_COLUMN, REQUEST_COLUMNS);
const LEASES = derivedTable<Lease, Pick<Lease, 'state' | 'runId'>>('leases', BY_RUN_COLUMN, {
  state: 'state',
  runId: 'run_id',
});
const ARTIFACTS = derivedTable<Artifact, Pick<Artifact, 'runId' | 'taskId' | 'kind' | 'sha256'>>(
  'artifacts',
  BY_RUN_COLUMN,
  { runId: 'run_id', taskId: 'task_id', kind: 'kind', sha256: 'sha256' },
);

export const CORE_TABLES: TableSpec[] = [
  TASKS,
  PROFILES,
  WORKERS,
  RUNS,
  TURNS,
  MESSAGES,
  APPROVALS,
  QUESTIONS,
  VIOLATIONS,
  LEASES,
  ARTIFACTS,
];

/** Opens the journal's tables. Anyone reads a derived table, and only a projection writes it. */
@service()
export class Records {
  readonly tasks = this.table(TASKS);
  readonly profiles = this.table(PROFILES);
  readonly workers = this.table(WORKERS);
  readonly runs = this.table(RUNS);
  readonly turns = this.table(TURNS);
  readonly messages = this.table(MESSAGES);
  readonly approvals = this.table(APPROVALS);
  readonly questions = this.table(QUESTIONS);
  readonly violations = this.table(VIOLATIONS);
  readonly leases = this.table(LEASES);
  readonly artifacts = this.table(ARTIFACTS);

  constructor(private readonly database: Database) {}

  table<Item, Keys>(spec: TableSpec<Item, Keys>): Table<Item, Keys> {
    return new Table(this.database, spec);
  }

  openRuns(): Run[] {
    return this.runs.all({ ended: false });
  }

  /** The leases whose workspaces are made, and not removed. */
  existingWorkspaces(): Lease[] {
    return [...this.leases.all({ state: 'active' }), ...this.leases.all({ state: 'cleanupFailed' })];
  }

  lastTurnOf({ runId, turns }: Pick<Run, 'runId' | 'turns'>): Turn | undefined {
    return this.turns.find(turnId(runId, turns));
  }

  /** A run's first prompt, as it was journaled. */
  promptOf(runId: string): EventPayload<'runPromptEvent'> | undefined {
    const sql = "SELECT payload FROM events WHERE run_id = ? AND type = 'runPromptEvent' LIMIT 1";
    const row = this.database.statement<{ payload: string }>(sql).get(runId);
    return row && (JSON.parse(row.payload) as EventPayload<'runPromptEvent'>);
  }

  /** A run's title. A run of the first release has none stored. */
  titleOf({ runId, taskId, title }: Run): string {
    return title ?? titleFrom(this.tasks.get(taskId).title || (this.promptOf(runId)?.prompt ?? ''));
  }

  /** The runs whose last turn ended because a quota ran out. */
  runsOutOfQuota(): Run[] {
    const sql = "SELECT id FROM turns WHERE record ->> 'outcome' = 'quota'";
    return this.database
      .statement<{ id: string }>(sql)
      .all()
      .flatMap(({ id }) => {
        const run = this.runs.get(id.split('/')[0]!);
        return id === turnId(run.runId, run.turns) ? run : [];
      });
  }

  /** The messages for a run's worker that are recorded or sent, oldest first. */
  pendingMessages(runId: string): Message[] {
    return this.messages.all({ runId, pending: true });
  }

  pendingApprovals(runId: string): Approval[] {
    return this.approvals.all({ runId, pending: true });
  }

  openQuestions(runId: string, of: 'leader' | 'peer' = 'leader'): Question[] {
    return this.questions.all({ runId, pending: true, ofPeer: of === 'peer' });
  }

  openViolations(runId: string): Violation[] {
    return this.violations.all({ runId, pending: true });
  }

  /** Deletes a run's events, and its rows in these tables. Gives the number of events, and the last one's sequence. */
  deleteRun(runId: string, tables: TableSpec[]): { events: number; lastSequence: number } {
    const { database } = this;
    const { last } = database
      .statement<{ last: number }>('SELECT max(sequence) AS last FROM events WHERE run_id = ?')
      .get(runId)!;
    const { changes } = database.statement('DELETE FROM events WHERE run_id = ?').run(runId);
    for (const { name, rowsOfRun } of tables)
      if (rowsOfRun !== null) database.statement(`DELETE FROM ${name} WHERE ${rowsOfRun}`).run({ runId });
    return { events: changes, lastSequence: last };
  }
}
