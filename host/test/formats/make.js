// Makes real runs, and stores what they leave as fixtures/formats/<SCHEMA_VERSION>. Run it with `npm run record:format`.
import assert from 'node:assert/strict';
import { cpSync, existsSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { gzipSync } from 'node:zlib';
import { format, resolveConfig } from 'prettier';
import { ConfigLayer } from '../../../protocol/dist/schemas/config.js';
import { EVENT_PAYLOADS } from '../../../protocol/dist/schemas/events.js';
import { SCHEMA_VERSION } from '../../dist/core/journal/migrations.js';
import { sandbox, STAND_IN, VENDORS } from '../support/sandbox.js';
import { readEvents, readRecords } from './answers.js';
import { CONFIG, keysNotSet } from './config.js';
import { makeEndedRuns, makeRemoteRun, withLiveRun } from './history.js';
import { Scrubber } from './scrubber.js';
import { emptyTablesOf, FORMATS, withJournal } from './stored.js';

const target = join(FORMATS, String(SCHEMA_VERSION));
if (existsSync(target) && !parseArgs({ options: { unreleased: { type: 'boolean' } } }).values.unreleased) {
  console.error(`Format ${SCHEMA_VERSION} is already stored. If no release has it, pass --unreleased to replace it.`);
  process.exit(1);
}
assert.deepEqual(keysNotSet(ConfigLayer, CONFIG), [], 'set these keys in host/test/formats/config.js');

async function store(box, answers, directory) {
  const scrubber = new Scrubber(box);
  const write = (name, content) => box.write(join(directory, name), content);
  const writeJson = async (name, text) =>
    write(name, await format(scrubber.text(text), { ...(await resolveConfig(target)), parser: 'json' }));
  write('answers.jsonl', scrubber.text(answers.map((answer) => `${JSON.stringify(answer)}\n`).join('')));
  await writeJson('crew.json', JSON.stringify(CONFIG));
  await writeJson('projects.json', readFileSync(join(box.paths.stateRoot, 'projects.json'), 'utf8'));

  const [journal, backup] = [join(box.root, 'copy.db'), join(box.root, 'backup')];
  withJournal(box.paths.database, (database) => database.prepare('VACUUM INTO ?').run(journal));
  assert.deepEqual(emptyTablesOf(journal), [], 'give these tables rows in host/test/formats/history.js');
  // A copy is not in WAL mode, as a daemon's own file is.
  withJournal(journal, (database) => database.pragma('journal_mode = WAL'));
  write('runtime.db.gz', gzipSync(scrubber.journal(journal), { level: 9 }));
  for (const name of ['artifacts', 'briefs']) cpSync(box.paths[name], join(directory, name), { recursive: true });
  await box.json('backup', '--output', backup);
  write('backup.crewbackup.gz', gzipSync(scrubber.backup(backup), { level: 9 }));
}

const box = await sandbox({ vendors: VENDORS });
try {
  box.configure(CONFIG);
  symlinkSync(STAND_IN, join(box.home, '.omp/stand-in'));
  await makeEndedRuns(box);
  await makeRemoteRun(box);
  const records = await readRecords(box);
  await withLiveRun(box, async () => {
    const events = await readEvents(box);
    const staged = join(box.root, 'staged');
    await store(box, [...records, ...events], staged);
    rmSync(target, { recursive: true, force: true });
    cpSync(staged, target, { recursive: true });

    const seen = new Set(events.flatMap(({ result }) => result.map(({ event }) => event.type)));
    const unseen = Object.keys(EVENT_PAYLOADS).filter((type) => !seen.has(type));
    console.log(
      `Stored format ${SCHEMA_VERSION}, with ${seen.size} event types. Missing: ${unseen.join(', ') || 'none'}`,
    );
  });
} finally {
  await box.dispose();
}
