// Where the stored formats are, and what stands in them for the paths of the machine that made them.
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { ROOT } from '../support/sandbox.js';

export const FORMATS = join(ROOT, 'fixtures/formats');
/** It exists nowhere, so a daemon that opens the journal finds nothing to take over or delete. */
export const NOWHERE = '/nonexistent';
export const SANDBOX = `${NOWHERE}/sandbox`;

export function withJournal(file, use) {
  const database = new Sqlite(file);
  try {
    const tables = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite_%'";
    return use(database, database.prepare(tables).pluck().all());
  } finally {
    database.close();
  }
}

export function emptyTablesOf(file) {
  return withJournal(file, (database, tables) =>
    tables.filter((table) => !database.prepare(`SELECT 1 FROM ${table}`).get()),
  );
}
