import type {
  Approval,
  Artifact,
  Brief,
  ChildRequest,
  Lease,
  Message,
  Profile,
  Question,
  Redacted,
  Report,
  Run,
  Task,
  TaskNote,
  TurnOutcome,
  Verification,
  Violation,
  Worker,
} from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { Database } from './database.js';
import { Table } from './table.js';

export interface Turn {
  turn: number;
  /** Null while it is open. */
  outcome: TurnOutcome | null;
  lastText: Redacted | null;
  reason: Redacted | null;
  completedAt: string | null;
  quotaResetsAt?: string;
}

export function turnId(runId: string, turn: number): string {
  return `${runId}/${turn}`;
}

export function briefId(taskId: string, revision: number): string {
  return `${taskId}/${revision}`;
}

/** What reports and verifications are filed under: a workspace, which several runs may go on in, or else the run. */
export function placeOf({ runId, leaseId }: { runId: string; leaseId?: string | null }): string {
  return leaseId ?? runId;
}

/** The tables derived from the events. Anyone reads them; only the projection writes them. */
@singleton()
export class Records {
  readonly tasks: Table<Task>;
  readonly profiles: Table<Profile>;
  readonly workers: Table<Worker>;
  readonly runs: Table<Run>;
  readonly turns: Table<Turn>;
  readonly messages: Table<Message>;
  readonly approvals: Table<Approval>;
  readonly questions: Table<Question>;
  readonly childRequests: Table<ChildRequest>;
  readonly violations: Table<Violation>;
  readonly leases: Table<Lease>;
  readonly artifacts: Table<Artifact>;
  readonly briefs: Table<Brief>;
  readonly notes: Table<TaskNote>;
  readonly reports: Table<Report>;
  readonly verifications: Table<Verification>;
  /** By the leader's instance id. */
  readonly catchUps: Table<{ at: string }>;

  constructor(database: Database) {
    this.tasks = new Table(database, 'tasks');
    this.profiles = new Table(database, 'profiles');
    this.workers = new Table(database, 'workers');
    this.runs = new Table(database, 'runs');
    this.turns = new Table(database, 'turns');
    this.messages = new Table(database, 'messages');
    this.approvals = new Table(database, 'approvals');
    this.questions = new Table(database, 'questions');
    this.childRequests = new Table(database, 'child_requests');
    this.violations = new Table(database, 'violations');
    this.leases = new Table(database, 'leases');
    this.artifacts = new Table(database, 'artifacts');
    this.briefs = new Table(database, 'briefs');
    this.notes = new Table(database, 'notes');
    this.reports = new Table(database, 'reports');
    this.verifications = new Table(database, 'verifications');
    this.catchUps = new Table(database, 'catch_ups');
  }

  /** Those for its worker that are recorded or sent, oldest first. */
  pendingMessages(runId: string): Message[] {
    return this.messages.all({ 'run_id = ?': runId, 'pending = ?': true });
  }

  pendingApprovals(runId: string): Approval[] {
    return this.approvals.all({ 'run_id = ?': runId, 'pending = ?': true });
  }

  openQuestions(runId: string, of: 'leader' | 'peer' = 'leader'): Question[] {
    return this.questions.all({ 'run_id = ?': runId, 'pending = ?': true, 'of_peer = ?': of === 'peer' });
  }

  /** A run has at most one. */
  openChildRequest(runId: string): ChildRequest | undefined {
    return this.childRequests.last({ 'run_id = ?': runId, 'pending = ?': true });
  }

  /** One that was interrupted hides no earlier verdict. */
  latestVerification(place: string): Verification | undefined {
    const here = { 'place = ?': place };
    return this.verifications.last({ ...here, 'state != ?': 'interrupted' }) ?? this.verifications.last(here);
  }

  openViolations(runId: string): Violation[] {
    return this.violations.all({ 'run_id = ?': runId, 'pending = ?': true });
  }
}
