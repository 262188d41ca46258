import { LIMITS, RpcError } from '@crewd/protocol';
import type { Database } from './database.js';

const DEFAULT_PAGE_ITEMS = 1_000;

/** Conditions written in our code, each with the value for its `?`. One whose value is undefined is left out. */
export type Filter = Record<string, string | number | boolean | undefined>;

export interface PageRequest {
  limit?: number;
  cursor?: string;
  newestFirst?: boolean;
}

export interface Page<Item> {
  items: Item[];
  nextCursor: string | null;
}

interface Row {
  position: number;
  record: string;
}

/** Records of one kind, by id, in the order in which they were first stored. */
export class Table<Item> {
  private readonly database: Database;
  private readonly name: string;

  constructor(database: Database, name: string) {
    this.database = database;
    this.name = name;
  }

  find(id: string): Item | undefined {
    const row = this.database.statement<Row>(`SELECT record FROM ${this.name} WHERE id = ?`).get(id);
    return row && (JSON.parse(row.record) as Item);
  }

  /** For an id that a client gave. */
  get(id: string): Item {
    const item = this.find(id);
    if (item !== undefined) return item;
    const kind = this.name.slice(0, -1);
    throw new RpcError('invalid_params', `there is no ${kind} ${id}`, 'Check the id, and that this is its repository.');
  }

  put(id: string, item: Item): void {
    const sql = `INSERT INTO ${this.name} (id, record) VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET record = excluded.record`;
    this.database.statement(sql).run(id, JSON.stringify(item));
  }

  update(id: string, changes: Partial<Item>): void {
    this.put(id, { ...this.get(id), ...changes });
  }

  delete(id: string): void {
    this.database.statement(`DELETE FROM ${this.name} WHERE id = ?`).run(id);
  }

  all(filter: Filter): Item[] {
    return Array.from(this.rows(filter, false), ({ record }) => JSON.parse(record) as Item);
  }

  last(filter: Filter): Item | undefined {
    return this.page(filter, { limit: 1, newestFirst: true }).items[0];
  }

  /** Never more than fits a frame. */
  page(filter: Filter, { limit = DEFAULT_PAGE_ITEMS, cursor, newestFirst = false }: PageRequest): Page<Item> {
    const from = { [newestFirst ? 'position < ?' : 'position > ?']: cursor === undefined ? undefined : Number(cursor) };
    const items: Item[] = [];
    let bytes = 0;
    let lastPosition = 0;
    for (const { position, record } of this.rows({ ...filter, ...from }, newestFirst)) {
      bytes += Buffer.byteLength(record) + 1;
      const isFull = items.length === limit || (items.length > 0 && bytes > LIMITS.pageBytes);
      if (isFull) return { items, nextCursor: String(lastPosition) };
      items.push(JSON.parse(record) as Item);
      lastPosition = position;
    }
    return { items, nextCursor: null };
  }

  private rows(filter: Filter, newestFirst: boolean): IterableIterator<Row> {
    const { sql, values } = whereClause(filter);
    const order = newestFirst ? 'DESC' : 'ASC';
    const query = `SELECT position, record FROM ${this.name} ${sql} ORDER BY position ${order}`;
    return this.database.statement<Row>(query).iterate(...values);
  }
}

export function whereClause(filter: Filter): { sql: string; values: unknown[] } {
  const conditions = Object.entries(filter).filter(([, value]) => value !== undefined);
  return {
    sql: conditions.length > 0 ? `WHERE ${conditions.map(([condition]) => condition).join(' AND ')}` : '',
    values: conditions.map(([, value]) => (typeof value === 'boolean' ? Number(value) : value)),
  };
}

export function idStartsWith(prefix: string | undefined): Filter {
  // "~" sorts after every character of an id.
  return { 'id >= ?': prefix, 'id < ?': prefix && `${prefix}~` };
}
