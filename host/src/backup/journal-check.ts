// First, because it must patch Reflect before tsyringe loads.
import 'reflect-metadata';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { CrewError, messageOf } from '@crewd/protocol';
import type { Envelope } from '@crewd/protocol';
import { KEEPER_VERSION } from '@crewd/protocol/keeper';
import { Database } from '../journal/database.js';
import { EventReader } from '../journal/event-reader.js';
import { SCHEMA_VERSION } from '../journal/migrations.js';
import { project } from '../journal/projection.js';
import { Records } from '../journal/records.js';
import type { Table } from '../journal/table.js';
import { adapterOf, Launches } from '../launching/launches.js';

export interface JournalSummary {
  events: number;
  runs: number;
}

function* eventsOf(database: Database): Generator<Envelope> {
  const reader = new EventReader(database, '');
  for (let page = reader.page({}); page.length > 0; page = reader.page({ afterSequence: page.at(-1)!.sequence })) {
    for (const { json } of page) yield JSON.parse(json) as Envelope;
  }
}

function requireSameAsReplay(database: Database): void {
  const scratch = Database.scratch();
  try {
    const [stored, replayed] = [new Records(database), new Records(scratch)];
    scratch.transaction(() => {
      for (const envelope of eventsOf(database)) project(replayed, envelope);
    });
    for (const [name, table] of Object.entries(stored) as [keyof Records, Table<unknown>][]) {
      if (!isDeepStrictEqual(table.all({}), (replayed[name] as Table<unknown>).all({})))
        throw new Error(`its ${name} differ from a replay of its events`);
    }
  } finally {
    scratch.close();
  }
}

function examine(database: Database, replays: boolean): JournalSummary {
  const { quick_check: verdict } = database.statement<{ quick_check: string }>('PRAGMA quick_check(1)').get()!;
  if (verdict !== 'ok') throw new Error(`it is damaged (${verdict.split('\n').at(-1)})`);
  let events = 0;
  for (const reading = eventsOf(database); !reading.next().done;) events++;
  if (replays) requireSameAsReplay(database);
  return { events, runs: new Records(database).runs.all({}).length };
}

/** Refuses a journal that this release cannot read whole. It changes nothing: an older format is migrated in a copy. */
export function checkJournal(file: string, replays: boolean = false): JournalSummary {
  let database = Database.openToRead(file);
  const scratch = database.version < SCHEMA_VERSION ? mkdtempSync(join(tmpdir(), 'crew-check-')) : undefined;
  try {
    if (scratch) {
      database.copyTo(join(scratch, 'runtime.db'));
      database.close();
      database = Database.open(join(scratch, 'runtime.db'));
    }
    return database.transaction(() => examine(database, replays));
  } catch (error) {
    throw new CrewError(
      `cannot use the journal ${file}: ${messageOf(error)}`,
      'It was left untouched. `crewd restore` brings back a backup.',
    );
  } finally {
    database.close();
    if (scratch) rmSync(scratch, { recursive: true, force: true });
  }
}

/** Refuses if this release could not take over one of the live workers. It loads their adapters, and so runs their code. */
export async function requireAdoptable(file: string): Promise<void> {
  const database = Database.openToRead(file);
  const live = database.version === 0 ? [] : new Launches(database).live();
  database.close();
  for (const launch of live) {
    try {
      if (launch.keeperVersion > KEEPER_VERSION) throw new Error('its keeper is of a newer crewd');
      if (existsSync(launch.plugin.directory)) await adapterOf(launch, []);
    } catch (error) {
      const cause = `a new daemon could not adopt the worker of run ${launch.runId}: ${messageOf(error)}`;
      throw new CrewError(cause, 'Mend that, or end that run first.');
    }
  }
}
