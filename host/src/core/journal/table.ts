import { LIMITS, RpcError } from '@crewd/protocol';
import type { Database } from './database.js';

const DEFAULT_PAGE_ITEMS = 1_000;

type Value = string | number | boolean;

/** Describes a table that a migration has made. `Keys` are what its records can be looked up by. */
export interface TableSpec<Item = unknown, Keys = object> {
  name: string;
  /** The column, or the SQL expression, behind each key. */
  columns: Record<keyof Keys, string>;
  /** The condition for the rows that are deleted with the run `@runId`. Null if its rows outlast runs. */
  rowsOfRun: string | null;
  /** Whether replaying the events gives its rows. */
  isDerived: boolean;
  /** Never set. It carries the type of the records. */
  item?: Item;
}

/** `rowsOfRun` for a table with the column `run_id`, and for one whose ids are those of runs. */
export const BY_RUN_COLUMN = 'run_id = @runId';
export const BY_ID = 'id = @runId';

/** Each key must have the value given, or with `not`, any other. */
export type Filter<Keys> = { [Key in keyof Keys]?: Keys[Key] | { not: Keys[Key] } } & {
  id?: string | { not: string };
  idPrefix?: string;
};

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

/** A condition in SQL, and the value for its `?`. */
export type Condition = [sql: string, value: Value | undefined];

/** Joins the conditions that have a value. */
export function whereClause(conditions: Condition[]): { sql: string; values: unknown[] } {
  const given = conditions.filter(([, value]) => value !== undefined);
  return {
    sql: given.length > 0 ? `WHERE ${given.map(([sql]) => sql).join(' AND ')}` : '',
    values: given.map(([, value]) => (typeof value === 'boolean' ? Number(value) : value)),
  };
}

/** Records of one kind, by id, in the order in which they were first stored. */
export class Table<Item, Keys = object> {
  private readonly name: string;

  constructor(
    private readonly database: Database,
    private readonly spec: TableSpec<Item, Keys>,
  ) {
    this.name = spec.name;
  }

  find(id: string): Item | undefined {
    const row = this.database.statement<Row>(`SELECT record FROM ${this.name} WHERE id = ?`).get(id);
    return row && (JSON.parse(row.record) as Item);
  }

  /** As `find`, but refuses an unknown id. */
  get(id: string): Item {
    const item = this.find(id);
    if (item !== undefined) return item;
    const kind = this.name.slice(0, -1);
    throw new RpcError('not_found', `there is no ${kind} ${id}`, 'Check the id, and that this is its repository.');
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

  all(filter: Filter<Keys> = {}): Item[] {
    return Array.from(this.rows(this.requireValues(filter), false), ({ record }) => JSON.parse(record) as Item);
  }

  last(filter: Filter<Keys>): Item | undefined {
    for (const { record } of this.rows(this.requireValues(filter), true)) return JSON.parse(record) as Item;
    return undefined;
  }

  /**
   * Gives as many records as fit a frame. The filter may be a client's, so a key that is undefined matches anything.
   */
  page(filter: Filter<Keys>, { limit = DEFAULT_PAGE_ITEMS, cursor, newestFirst = false }: PageRequest): Page<Item> {
    const from: Condition = [
      newestFirst ? 'position < ?' : 'position > ?',
      cursor === undefined ? undefined : Number(cursor),
    ];
    const items: Item[] = [];
    let bytes = 0;
    let lastPosition = 0;
    for (const { position, record } of this.rows([...this.conditionsOf(filter), from], newestFirst)) {
      bytes += Buffer.byteLength(record) + 1;
      const isFull = items.length === limit || (items.length > 0 && bytes > LIMITS.pageBytes);
      if (isFull) return { items, nextCursor: String(lastPosition) };
      items.push(JSON.parse(record) as Item);
      lastPosition = position;
    }
    return { items, nextCursor: null };
  }

  /** Refuses a key that is undefined, which would silently match the records of other runs. */
  private requireValues(filter: Filter<Keys>): Condition[] {
    const conditions = this.conditionsOf(filter);
    const [sql] = conditions.find(([, value]) => value === undefined) ?? [];
    if (sql !== undefined) throw new TypeError(`a query of ${this.name} has no value for ${sql}`);
    return conditions;
  }

  private conditionsOf(filter: Filter<Keys>): Condition[] {
    return Object.entries(filter as Record<string, Value | { not: Value } | undefined>).flatMap(
      ([key, value]): Condition[] => {
        // "~" sorts after every character of an id.
        if (key === 'idPrefix')
          return [
            ['id >= ?', value as string],
            ['id < ?', value && `${value as string}~`],
          ];
        const column = key === 'id' ? key : this.spec.columns[key as keyof Keys];
        return [typeof value === 'object' ? [`${column} != ?`, value.not] : [`${column} = ?`, value]];
      },
    );
  }

  private rows(conditions: Condition[], newestFirst: boolean): IterableIterator<Row> {
    const { sql, values } = whereClause(conditions);
    const order = newestFirst ? 'DESC' : 'ASC';
    const query = `SELECT position, record FROM ${this.name} ${sql} ORDER BY position ${order}`;
    return this.database.statement<Row>(query).iterate(...values);
  }
}

/** A table whose rows are derived from the events. */
export function derivedTable<Item, Keys = object>(
  name: string,
  rowsOfRun: TableSpec['rowsOfRun'],
  columns: TableSpec<Item, Keys>['columns'],
): TableSpec<Item, Keys> {
  return { name, rowsOfRun, columns, isDerived: true };
}
