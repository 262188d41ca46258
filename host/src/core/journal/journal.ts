import { messageOf, RpcError, systemCodeOf } from '@crewd/protocol';
import type { CrewEvent, Envelope, RuntimePaths } from '@crewd/protocol';
import { Clock } from '../../system/clock.js';
import { remedyOf } from '../../system/remedies.js';
import { inject, PATHS, service } from '../../system/injection.js';
import { FEATURES } from '../feature.js';
import type { Feature } from '../feature.js';
import { Database } from './database.js';
import { Log } from './log.js';
import { project } from './projection.js';
import { Records } from './records.js';

/** What an event is about. */
export type Subject = Partial<Pick<Envelope, 'taskId' | 'workerId' | 'runId' | 'parentWorkerId'>>;

/** One atomic change. Records read inside it already show what it has appended. */
export interface Change {
  append(subject: Subject, event: CrewEvent): void;
}

interface Queued {
  work(change: Change): unknown;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

const INSERT_EVENT = `
  INSERT INTO events (timestamp, task_id, worker_id, run_id, parent_worker_id, source, type, payload)
  VALUES (?, ?, ?, ?, ?, ?, ?, ?)`;

/** The one write path. */
@service()
export class Journal {
  private queue: Queued[] = [];
  private readonly listeners = new Set<(envelopes: Envelope[]) => void>();

  constructor(
    private readonly database: Database,
    private readonly records: Records,
    private readonly clock: Clock,
    private readonly log: Log,
    @inject(PATHS) private readonly paths: RuntimePaths,
    @inject(FEATURES) private readonly features: Feature[],
  ) {}

  /** The sequence of the latest event. Inside a change, it includes the events that the change has appended. */
  get lastSequence(): number {
    const sql = "SELECT seq FROM sqlite_sequence WHERE name = 'events'";
    return this.database.statement<{ seq: number }>(sql).get()?.seq ?? 0;
  }

  /**
   * Runs `work` in a transaction and resolves once that is on disk. If `work` throws, nothing of it is stored. Changes
   * that arrive together run in order and share one fsync.
   */
  commit<Value>(work: (change: Change) => Value): Promise<Value> {
    return new Promise<Value>((resolve, reject) => {
      if (this.queue.push({ work, resolve, reject }) === 1) setImmediate(() => this.flush());
    });
  }

  /** As `commit`, for a method's reply: adds the sequence that the change reached. */
  commitReply<Reply extends object>(work: (change: Change) => Reply): Promise<Reply & { sequence: number }> {
    return this.commit((change) => ({ ...work(change), sequence: this.lastSequence }));
  }

  /** Calls `listener` with each batch of events once it is durable. Returns a function that unsubscribes. */
  onCommit(listener: (envelopes: Envelope[]) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  close(): void {
    this.flush();
    this.database.close();
  }

  private flush(): void {
    const batch = this.queue;
    if (batch.length === 0) return;
    this.queue = [];
    const envelopes: Envelope[] = [];
    let answers: (() => void)[];
    try {
      answers = this.database.transaction(() => batch.map((queued) => this.attempt(queued, envelopes)));
    } catch (error) {
      for (const queued of batch) queued.reject(this.explain(error));
      return;
    }
    if (envelopes.length > 0) this.announce(envelopes);
    for (const answer of answers) answer();
  }

  /**
   * Calls the listeners. One that throws is logged, since the changes are on disk and their callers must be answered.
   */
  private announce(envelopes: Envelope[]): void {
    for (const listener of this.listeners) {
      try {
        listener(envelopes);
      } catch (error) {
        this.log.failure('listener_failed', error);
      }
    }
  }

  private attempt(queued: Queued, envelopes: Envelope[]): () => void {
    const appended: Envelope[] = [];
    const change: Change = { append: (subject, event) => void appended.push(this.store(subject, event)) };
    try {
      const value = this.database.transaction(() => queued.work(change));
      for (const envelope of appended) envelopes.push(envelope);
      return () => queued.resolve(value);
    } catch (error) {
      // On some errors, a full disk among them, SQLite rolls back the whole batch.
      if (!this.database.inTransaction) throw error;
      return () => queued.reject(error);
    }
  }

  private store(subject: Subject, event: CrewEvent): Envelope {
    const { taskId = null, workerId = null, runId = null, parentWorkerId = null } = subject;
    const timestamp = this.clock.timestamp();
    const source = event.type.startsWith('adapter') ? 'adapter' : 'runtime';
    const { lastInsertRowid } = this.database
      .statement(INSERT_EVENT)
      .run(timestamp, taskId, workerId, runId, parentWorkerId, source, event.type, JSON.stringify(event.payload));
    const ids = { projectId: this.paths.projectId, taskId, workerId, runId, parentWorkerId };
    const envelope: Envelope = { sequence: Number(lastInsertRowid), timestamp, ...ids, source, event };
    project(this.features, this.records, envelope);
    return envelope;
  }

  private explain(error: unknown): RpcError {
    return new RpcError(
      'journal_unwritable',
      `the journal could not be written, so nothing was changed: ${messageOf(error)}`,
      systemCodeOf(error) === 'SQLITE_CORRUPT'
        ? remedyOf(error)!
        : `Check that the disk of ${this.paths.directory} is writable and has room, then try again.`,
    );
  }
}
