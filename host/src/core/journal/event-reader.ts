import { LIMITS } from '@crewd/protocol';
import type { Envelope, EventType } from '@crewd/protocol';
import type { Database } from './database.js';
import { whereClause } from './table.js';

export interface EventQuery {
  afterSequence?: number;
  runId?: string;
  taskId?: string;
  type?: string;
  /** Inclusive, in the journal's own timestamp format. */
  from?: string;
  to?: string;
  limit?: number;
}

export interface StoredEvent {
  sequence: number;
  /** The whole envelope. */
  json: string;
}

const DEFAULT_PAGE_EVENTS = 1_000;

// Built in SQL, so that a stored payload goes out as it is without being parsed.
const ENVELOPE_JSON = `
  '{"sequence":' || sequence || ',"timestamp":' || json_quote(timestamp) || ',"projectId":' || json_quote(?) ||
  ',"taskId":' || json_quote(task_id) || ',"workerId":' || json_quote(worker_id) || ',"runId":' || json_quote(run_id) ||
  ',"parentWorkerId":' || json_quote(parent_worker_id) || ',"source":' || json_quote(source) ||
  ',"event":{"type":' || json_quote(type) || ',"payload":' || payload || '}}'`;

export class EventReader {
  private readonly database: Database;
  private readonly projectId: string;

  constructor(database: Database, projectId: string) {
    this.database = database;
    this.projectId = projectId;
  }

  /** The last sequence that retention has deleted, or 0. */
  get prunedThrough(): number {
    const sql = "SELECT max(payload ->> 'prunedThrough') AS last FROM events WHERE type = 'retentionEvent'";
    return this.database.statement<{ last: number | null }>(sql).get()!.last ?? 0;
  }

  count(): number {
    return this.database.statement<{ count: number }>('SELECT count(*) AS count FROM events').get()!.count;
  }

  /** The time of a run's latest event. */
  lastTimestamp(runId: string): string {
    const sql = 'SELECT timestamp FROM events WHERE run_id = ? ORDER BY sequence DESC LIMIT 1';
    return this.database.statement<{ timestamp: string }>(sql).get(runId)!.timestamp;
  }

  hasTypeOtherThan(types: EventType[]): boolean {
    const sql = 'SELECT 1 FROM events WHERE type NOT IN (SELECT value FROM json_each(?)) LIMIT 1';
    return this.database.statement(sql).get(JSON.stringify(types)) !== undefined;
  }

  /** The events among the last so many sequences, oldest first. */
  latest(count: number): Envelope[] {
    const { last } = this.database
      .statement<{ last: number | null }>('SELECT max(sequence) AS last FROM events')
      .get()!;
    return [...this.envelopes({ afterSequence: (last ?? 0) - count })];
  }

  /** Every event that matches, read a page at a time. */
  *envelopes(query: EventQuery): Generator<Envelope> {
    for (
      let page = this.page(query);
      page.length > 0;
      page = this.page({ ...query, afterSequence: page.at(-1)!.sequence })
    )
      for (const { json } of page) yield JSON.parse(json) as Envelope;
  }

  /** Gives the next events in order, no more than fit a frame. The page is empty only at the end. */
  page({ afterSequence = 0, runId, taskId, type, from, to, limit = DEFAULT_PAGE_EVENTS }: EventQuery): StoredEvent[] {
    const { sql, values } = whereClause([
      ['sequence > ?', afterSequence],
      ['run_id = ?', runId],
      ['task_id = ?', taskId],
      ['type = ?', type],
      ['timestamp >= ?', from],
      ['timestamp <= ?', to],
    ]);
    const query = `SELECT sequence, ${ENVELOPE_JSON} AS json FROM events ${sql} ORDER BY sequence LIMIT ?`;
    const events: StoredEvent[] = [];
    let bytes = 0;
    for (const event of this.database.statement<StoredEvent>(query).iterate(this.projectId, ...values, limit)) {
      bytes += Buffer.byteLength(event.json) + 1;
      if (bytes > LIMITS.pageBytes && events.length > 0) break;
      events.push(event);
    }
    return events;
  }
}
