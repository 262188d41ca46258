// A long history takes hours to make by running workers, so one real run is made and its rows are copied.
import { randomUUID } from 'node:crypto';
import Sqlite from 'better-sqlite3';
import { scopedSandbox } from './cleanup.js';

const TABLES = ['tasks', 'workers', 'runs', 'turns', 'messages', 'launches'];
const UUID = /[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;
const SAID = 'The worker read the file, changed two lines of it, and ran the tests again. '.repeat(2);

/** Gives a way to store the rows again under other ids. */
function copier(database, table, filter) {
  const columns = database.pragma(`table_info(${table})`).flatMap(({ name, pk }) => (pk ? [] : name));
  const rows = database.prepare(`SELECT ${columns.join()} FROM ${table} ${filter}`).raw().all();
  const insert = database.prepare(`INSERT INTO ${table} (${columns.join()}) VALUES (${columns.map(() => '?').join()})`);
  return (rename) => {
    for (const row of rows) insert.run(row.map((value) => value?.replace(UUID, rename) ?? null));
  };
}

/** A sandbox whose journal holds this many finished runs, each of at least `eventsEach` events. No daemon runs. */
export async function sandboxWithHistory(runs, eventsEach = 0) {
  const box = await scopedSandbox();
  box.useStandIn();
  const { runId } = await box.idleRun();
  const lacking = eventsEach - (await box.events(runId)).length;
  if (lacking > 0) await box.act(runId, ...Array.from({ length: lacking }, () => ({ say: SAID })));
  await box.call('run/finish', { runId });
  await box.crewd(['stop']);

  const database = new Sqlite(box.paths.database);
  const shared = database.prepare('SELECT id FROM profiles').pluck().all();
  const copiers = TABLES.map((table) => copier(database, table, ''));
  copiers.push(copier(database, 'events', 'WHERE run_id IS NOT NULL'));
  database.pragma('cache_size = -200000');
  database.transaction(() => {
    for (let made = 1; made < runs; made++) {
      const renamed = Object.fromEntries(shared.map((id) => [id, id]));
      for (const copy of copiers) copy((id) => (renamed[id] ??= randomUUID()));
    }
  })();
  const runIds = database.prepare('SELECT id FROM runs').pluck().all();
  const eventCount = database.prepare('SELECT count(*) FROM events').pluck().get();
  database.close();
  return Object.assign(box, { runIds, eventCount });
}
