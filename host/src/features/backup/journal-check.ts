import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { CrewError, messageOf } from '@crewd/protocol';
import { KEEPER_VERSION } from '@crewd/protocol/keeper';
import type { Feature } from '../../core/feature.js';
import { Hooks } from '../../core/hooks.js';
import { Database } from '../../core/journal/database.js';
import { EventReader } from '../../core/journal/event-reader.js';
import { SCHEMA_VERSION } from '../../core/journal/migrations.js';
import { project } from '../../core/journal/projection.js';
import { Records } from '../../core/journal/records.js';
import { adapterOf, Launches } from '../../core/sessions/launches.js';

export interface JournalSummary {
  events: number;
  runs: number;
}

function requireSameAsReplay(database: Database, features: Feature[]): void {
  const scratch = Database.scratch();
  try {
    const [stored, replayed] = [new Records(database), new Records(scratch)];
    scratch.transaction(() => {
      for (const envelope of new EventReader(database, '').envelopes({})) project(features, replayed, envelope);
    });
    for (const spec of features.flatMap(({ tables = [] }) => tables).filter(({ isDerived }) => isDerived)) {
      if (!isDeepStrictEqual(stored.table(spec).all(), replayed.table(spec).all()))
        throw new Error(`its ${spec.name} differ from a replay of its events`);
    }
  } finally {
    scratch.close();
  }
}

function examine(database: Database, replayWith: Feature[] | undefined): JournalSummary {
  const damage = database.findDamage();
  if (damage !== undefined) throw new Error(`it is damaged (${damage})`);
  let events = 0;
  for (const reading = new EventReader(database, '').envelopes({}); !reading.next().done;) events++;
  if (replayWith) requireSameAsReplay(database, replayWith);
  return { events, runs: new Records(database).runs.all().length };
}

/**
 * Refuses a journal that this release cannot read whole. It changes nothing: an older format is migrated in a copy.
 * With `replayWith`, those features' tables must also equal a replay of the events.
 */
export function checkJournal(file: string, replayWith?: Feature[]): JournalSummary {
  let database = Database.openToRead(file);
  const scratch = database.version < SCHEMA_VERSION ? mkdtempSync(join(tmpdir(), 'crew-check-')) : undefined;
  try {
    if (scratch) {
      database.copyTo(join(scratch, 'runtime.db'));
      database.close();
      database = Database.open(join(scratch, 'runtime.db'));
    }
    return database.transaction(() => examine(database, replayWith));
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

/**
 * Refuses if this release could not take over one of the live workers. It loads their adapters, and so runs their code.
 */
export async function requireAdoptable(file: string): Promise<void> {
  const database = Database.openToRead(file);
  const live = database.version === 0 ? [] : new Launches(new Records(database), new Hooks()).live();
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
