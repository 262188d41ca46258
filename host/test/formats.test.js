import assert from 'node:assert/strict';
import { cpSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { SCHEMA_VERSION } from '../dist/core/journal/migrations.js';
import { lossOf } from './formats/containment.js';
import { FORMATS, SANDBOX } from './formats/stored.js';
import { sandbox, STAND_IN } from './support/sandbox.js';

const versions = readdirSync(FORMATS);

describe('stored formats', () => {
  it('include the current one', () => {
    assert.ok(versions.includes(String(SCHEMA_VERSION)), `store format ${SCHEMA_VERSION}: npm run record:format`);
  });

  for (const version of versions) {
    describe(`version ${version}`, () => {
      const stored = (name) => join(FORMATS, version, name);
      const unzipped = (name) => gunzipSync(readFileSync(stored(`${name}.gz`)));
      let box;

      beforeEach(async () => {
        box = await sandbox();
        box.write(join(box.home, '.omp/crew.json'), readFileSync(stored('crew.json')));
        symlinkSync(STAND_IN, join(box.home, '.omp/stand-in'));
      });

      async function requireEveryAnswer() {
        const answers = readFileSync(stored('answers.jsonl'), 'utf8').trimEnd().split('\n').map(JSON.parse);
        const events = answers.filter(({ method }) => method === 'events/replay').flatMap(({ result }) => result);
        // These two follow from where the repository is, and are not in the journal.
        const moved = (text) => text.replaceAll(box.root, SANDBOX).replaceAll(box.paths.projectId, events[0].projectId);
        const client = await box.connect();
        const losses = [];
        for (const { method, params, result } of answers) {
          const loss = lossOf(result, JSON.parse(moved(JSON.stringify(await client.call(method, params)))));
          if (loss) losses.push(`${method} ${JSON.stringify(params)}: ${loss}`);
        }
        assert.deepEqual(losses, []);
        for (const { taskId, event } of events.filter((envelope) => envelope.event.type === 'noteAdded')) {
          const { text } = await client.call('task/context', { taskId, maxChars: 0 });
          assert.ok(text.includes(event.payload.note.text), text);
        }
        const checked = await box.json('audit check', '--replay');
        assert.ok(checked.events >= events.length);
        // The run that was live has no stored answer but its events: its worker is not here, so its record must change.
        const { runId } = events.findLast(({ event }) => event.type === 'approvalEvent');
        const { approvals } = await client.call('approval/list', { runId });
        assert.deepEqual(
          approvals.map(({ decidedAt }) => typeof decidedAt),
          ['string'],
        );
        assert.equal((await client.call('runtime/status', {})).activeRuns, 0);
      }

      it('is served whole', async () => {
        box.write(box.paths.database, unzipped('runtime.db'));
        for (const name of ['artifacts', 'briefs']) cpSync(stored(name), box.paths[name], { recursive: true });
        cpSync(stored('projects.json'), join(box.paths.stateRoot, 'projects.json'));
        await requireEveryAnswer();
      });

      it('is restored whole from its backup', async () => {
        await box.json('restore', box.write(join(box.root, 'backup'), unzipped('backup.crewbackup')));
        await requireEveryAnswer();
      });

      it('has a config of which every key still counts', async () => {
        const { status, stdout, stderr } = await box.crewd(['config', 'print', '--effective']);
        assert.deepEqual([status, stderr], [0, '']);
        const { $schema: _, ...config } = JSON.parse(readFileSync(stored('crew.json'), 'utf8'));
        assert.equal(lossOf(config, JSON.parse(stdout)), undefined);
      });
    });
  }

  describe('an answer', () => {
    const before = { runs: [{ id: 1, reason: null }, { id: 2 }] };
    const [first, second] = before.runs;

    it('may gain keys and items', () => {
      assert.equal(lossOf(before, { runs: [{ id: 0 }, first, { id: 2, more: 1 }], more: 1 }), undefined);
    });

    for (const [what, runs, loss] of [
      ['lose an item', [first], /runs\[1] was/],
      ['lose a key that was null', [{ id: 1 }, second], /runs\[0]\.reason was null/],
      ['change a value', [first, { id: '2' }], /runs\[1]\.id was 2/],
      ['change its order', [second, first], /runs\[1] was/],
      ['turn a list into an object', { 0: first, 1: second }, /runs was/],
    ]) {
      it(`may not ${what}`, () => assert.match(lossOf(before, { runs }), loss));
    }
  });
});
