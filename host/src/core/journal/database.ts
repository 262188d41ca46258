import { closeSync, existsSync, openSync } from 'node:fs';
import { CrewError, messageOf } from '@crewd/protocol';
import { remedyOf } from '../../system/remedies.js';
import { openSqlite } from '../../system/native-modules.js';
import { EXTRA_INDEXES, MIGRATIONS, SCHEMA_VERSION } from './migrations.js';
import type Sqlite from 'better-sqlite3';

/** "CREW": tells our file from another program's, such as the earlier implementation's in the same folder. */
const APPLICATION_ID = 0x43_52_45_57;

/** The journal was written by a later release. */
export class NewerFormatError extends CrewError {}

function explain(path: string, error: unknown): CrewError {
  if (error instanceof CrewError) return error;
  return new CrewError(
    `cannot open the journal ${path}: ${messageOf(error)}`,
    remedyOf(error) ?? 'Check that its disk is writable and has room.',
    { cause: error },
  );
}

/** The one SQLite connection, with its statements prepared once. */
export class Database {
  private readonly sqlite: Sqlite.Database;
  private readonly statements = new Map<string, Sqlite.Statement>();
  /** The transaction wrapper. It is made once, since making one costs more than a small transaction does. */
  private readonly atomically: (work: () => unknown) => unknown;

  constructor(sqlite: Sqlite.Database) {
    this.sqlite = sqlite;
    this.atomically = sqlite.transaction((work: () => unknown) => work());
  }

  /** Opens the journal read-only, so that a format this release does not know is refused untouched. */
  static openToRead(path: string): Database {
    let sqlite: Sqlite.Database | undefined;
    try {
      sqlite = openSqlite(path, { readonly: true, fileMustExist: true });
      const database = new Database(sqlite);
      database.requireKnownFormat(path);
      database.addLaterTables();
      return database;
    } catch (error) {
      sqlite?.close();
      throw explain(path, error);
    }
  }

  /** Opens the journal, creating or migrating it as needed. The caller must hold the repository's lock. */
  static open(path: string): Database {
    try {
      // Checks the format read-only first, unless there is a rollback journal. Only a crash during the very first open
      // leaves one, and only a writer can roll it back.
      if (existsSync(path) && !existsSync(`${path}-journal`)) Database.openToRead(path).close();
      // Creates the file with mode 0600, because SQLite gives the WAL the same mode.
      if (!existsSync(path)) closeSync(openSync(path, 'a', 0o600));
      const database = new Database(openSqlite(path));
      database.requireKnownFormat(path);
      database.sqlite.pragma('journal_mode = WAL');
      // This build's WAL default is NORMAL, which can lose the last commits in a power cut.
      database.sqlite.pragma('synchronous = FULL');
      database.sqlite.pragma('fullfsync = ON');
      // What `crewd clean` deletes must not stay in the file's free pages.
      database.sqlite.pragma('secure_delete = ON');
      database.migrate();
      database.transaction(() => database.sqlite.exec(EXTRA_INDEXES));
      return database;
    } catch (error) {
      throw explain(path, error);
    }
  }

  /** Writes the journal as it is at one moment to a new file, whatever its format and whoever is writing to it. */
  static copy(path: string, copy: string): void {
    let sqlite: Sqlite.Database | undefined;
    try {
      sqlite = openSqlite(path, { readonly: true, fileMustExist: true });
      new Database(sqlite).copyTo(copy);
    } catch (error) {
      throw new CrewError(`cannot copy the journal ${path}: ${messageOf(error)}`, remedyOf(error) ?? 'Try again.', {
        cause: error,
      });
    } finally {
      sqlite?.close();
    }
  }

  /** An empty journal that is gone once it is closed. */
  static scratch(): Database {
    const database = new Database(openSqlite(''));
    database.migrate();
    return database;
  }

  copyTo(copy: string): void {
    closeSync(openSync(copy, 'wx', 0o600));
    this.statement('VACUUM INTO ?').run(copy);
  }

  get inTransaction(): boolean {
    return this.sqlite.inTransaction;
  }

  get version(): number {
    return this.sqlite.pragma('user_version', { simple: true }) as number;
  }

  /** What SQLite's quick check finds wrong with the file, if anything. */
  findDamage(): string | undefined {
    const result = this.sqlite.pragma('quick_check(1)', { simple: true }) as string;
    return result === 'ok' ? undefined : result.split('\n').at(-1);
  }

  statement<Row = unknown>(sql: string): Sqlite.Statement<unknown[], Row> {
    let statement = this.statements.get(sql);
    if (!statement) this.statements.set(sql, (statement = this.sqlite.prepare(sql)));
    return statement as Sqlite.Statement<unknown[], Row>;
  }

  /** Runs `work` atomically. Inside another transaction it is a savepoint. */
  transaction<Value>(work: () => Value): Value {
    return this.atomically(work) as Value;
  }

  /** Checkpoints and truncates the WAL. Returns false at once if another process is reading from it. */
  emptyWal(): boolean {
    const busyTimeoutMs = this.sqlite.pragma('busy_timeout', { simple: true }) as number;
    this.sqlite.pragma('busy_timeout = 0');
    try {
      return this.sqlite.pragma('wal_checkpoint(TRUNCATE)', { simple: true }) === 0;
    } finally {
      this.sqlite.pragma(`busy_timeout = ${busyTimeoutMs}`);
    }
  }

  close(): void {
    this.sqlite.close();
  }

  private requireKnownFormat(path: string): void {
    const isEmpty = this.sqlite.pragma('schema_version', { simple: true }) === 0;
    if (!isEmpty && this.sqlite.pragma('application_id', { simple: true }) !== APPLICATION_ID) {
      throw new CrewError(
        `${path} is not a journal of this Crew; it was left untouched`,
        'Move it aside, or choose another state directory with --state-dir.',
      );
    }
    if (this.version > SCHEMA_VERSION) {
      throw new NewerFormatError(
        `${path} has format ${this.version}, and this crewd reads formats up to ${SCHEMA_VERSION}; it was left untouched`,
        'Use the newer crewd that wrote it.',
      );
    }
  }

  /** Lets a journal of an earlier format be read as it is, by giving this connection the later tables, empty. */
  private addLaterTables(): void {
    const later = this.version === 0 ? '' : MIGRATIONS.slice(this.version).join('');
    for (const [, table] of later.matchAll(/CREATE (TABLE [^;]+)/g)) this.sqlite.exec(`CREATE TEMP ${table}`);
  }

  private migrate(): void {
    if (this.version === SCHEMA_VERSION) return;
    this.transaction(() => {
      for (const migration of MIGRATIONS.slice(this.version)) this.sqlite.exec(migration);
      this.sqlite.pragma(`application_id = ${APPLICATION_ID}`);
      this.sqlite.pragma(`user_version = ${SCHEMA_VERSION}`);
    });
  }
}
