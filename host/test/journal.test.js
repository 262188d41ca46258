import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { ResilientClient } from '@crewd/protocol';
import { Ajv } from 'ajv';
import Sqlite from 'better-sqlite3';
import { Database } from '../dist/core/journal/database.js';
import { Journal } from '../dist/core/journal/journal.js';
import { project } from '../dist/core/journal/projection.js';
import { Log } from '../dist/core/journal/log.js';
import { Redactor } from '../dist/core/journal/redactor.js';
import { Records } from '../dist/core/journal/records.js';
import { ALL_FEATURES } from '../dist/daemon/features.js';
import { SystemClock } from '../dist/system/clock.js';
import { sandbox, until } from './support/sandbox.js';

const countTo = (last) => Array.from({ length: last }, (_, index) => index + 1);
const linesOf = (file) =>
  readFileSync(file, 'utf8')
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));

function openJournal(box) {
  mkdirSync(box.paths.directory, { recursive: true });
  const database = Database.open(box.paths.database);
  return {
    database,
    journal: new Journal(
      database,
      new Records(database),
      new SystemClock(),
      new Log(new Redactor()),
      box.paths,
      ALL_FEATURES,
    ),
  };
}

function note(change, message) {
  change.append({}, { type: 'diagnostic', payload: { level: 'info', code: 'test', message } });
}

describe('the journal', () => {
  it('stores nothing of a change that throws, and keeps the changes around it', async () => {
    const { database, journal } = openJournal(await sandbox());
    assert.deepEqual(database.statement('PRAGMA synchronous').get(), { synchronous: 2 });
    const heard = [];
    journal.onCommit((envelopes) =>
      heard.push(envelopes.map(({ sequence, event }) => [sequence, event.payload.message])),
    );
    const results = await Promise.allSettled([
      journal.commit((change) => note(change, 'first')),
      journal.commit((change) => assert.fail(String(note(change, 'refused')))),
      journal.commit((change) => note(change, 'last')),
    ]);
    assert.deepEqual(
      results.map(({ status }) => status),
      ['fulfilled', 'rejected', 'fulfilled'],
    );
    assert.deepEqual(heard, [
      [
        [1, 'first'],
        [2, 'last'],
      ],
    ]);
    journal.close();
  });

  it('fails a whole batch with a remedy when the disk is full, and works again afterwards', async () => {
    const { database, journal } = openJournal(await sandbox());
    database.statement('PRAGMA max_page_count = 1').get();
    await assert.rejects(
      journal.commit((change) => note(change, 'x'.repeat(1e6))),
      { message: /disk is full/, remedy: /has room/ },
    );
    database.statement('PRAGMA max_page_count = 100000').get();
    await journal.commit((change) => note(change, 'x'.repeat(1e6)));
    assert.equal(journal.lastSequence, 1);
    journal.close();
  });

  it('has everything that it acknowledged after a kill -9', async () => {
    const box = await sandbox();
    const client = await box.connect();
    const acknowledged = [];
    const write = async () => {
      for (;;) acknowledged.push((await client.call('task/upsert', {})).taskId);
    };
    const writers = Promise.allSettled(countTo(10).map(write));
    await until('some are written', () => acknowledged.length > 200);
    await box.killDaemon();
    await writers;
    const stored = new Set((await box.events(undefined, 'taskEvent')).map(({ taskId }) => taskId));
    assert.deepEqual(
      acknowledged.filter((taskId) => !stored.has(taskId)),
      [],
    );
  });

  it('gives a subscriber each event once, from the backlog, live, and across a crash', async () => {
    const box = await sandbox();
    const write = (count) => Promise.all(countTo(count).map(() => box.call('task/upsert')));
    await box.connect();
    await write(20);
    const client = new ResilientClient(() => box.connect());
    const heard = [];
    await Promise.all([write(20), client.subscribe(0, ({ sequence }) => heard.push(sequence)), write(20)]);
    await box.killDaemon();
    await box.connect();
    await write(5);
    const { sequence } = await client.callUntilAnswered('task/upsert', () => ({}));
    await until('the last is heard', () => heard.at(-1) === sequence);
    assert.deepEqual(heard, countTo(sequence));
    await assert.rejects(box.call('events/subscribe', { afterSequence: sequence + 1 }), /past the end/);
  });

  it('replays 50 MB to a new subscriber from 0, and in pages that fit a frame', async () => {
    const box = await sandbox();
    const { journal } = openJournal(box);
    await journal.commit((change) => {
      for (const number of countTo(60_000)) note(change, 'é'.repeat(number % 10_000 === 0 ? 900_000 : 350));
    });
    journal.close();
    assert.ok(statSync(box.paths.database).size > 50 * 1024 * 1024);

    const heard = [];
    await (await box.connect()).subscribe(0, ({ sequence }) => heard.push(sequence));
    await until('all are heard', () => heard.length >= 60_001);
    assert.deepEqual(heard, countTo(60_001));
    assert.deepEqual(
      (await box.events()).map(({ sequence }) => sequence),
      heard,
    );
  });

  it('derives its tables from its events alone, and both match the published schema', async () => {
    const box = await sandbox();
    box.useStandIn({ subagents: 'quarantine' }, { verify: { command: 'true' } });
    const tool = [
      { tool: ['crew_brief_adopt', { revision: 1 }] },
      { tool: ['crew_note', { text: 'A note' }] },
      { tool: ['crew_report', { summary: 'Done' }] },
      { tool: ['crew_ask_policy', { question: 'Why?' }] },
      { tool: ['crew_request_child', { reason: 'Help' }] },
      { emit: { type: 'subagentStarted', id: 'helper' } },
      { emit: { type: 'toolStarted', callId: '1', name: 'look' } },
      { emit: { type: 'usage', key: 'a', usage: { inputTokens: 5 } } },
    ];
    const runId = await box.startStandIn([...tool, { ask: 'may I' }], {
      title: 'A task',
      brief: 'A brief',
      workspaceMode: 'isolated',
    });
    await box.call('approval/decide', {
      approvalId: (await box.attention(runId, 'approval')).approvalId,
      decision: 'approve',
    });
    await box.json('approve', (await box.attention(runId, 'quarantine')).violationId);
    await box.json('send', runId, 'again', '--wait');
    await box.call('inbox/catchUp');
    await box.json('finish', runId);
    await box.json('verify', runId);
    await box.json('merge', runId);
    box.write(join((await box.call('run/get', { runId })).workspacePath, 'new'), '');
    await box.json('branch', runId);
    await box.json('land', runId);
    await box.json('run', 'stand-in', 'hello', '--after', runId);
    const plan = await box.json(
      'plan run',
      box.write('../plan.yaml', 'tasks: [{ id: a, adapter: stand-in, prompt: hello }]'),
    );
    const events = await box.events();

    const ajv = new Ajv().addSchema(JSON.parse((await box.crewd(['schema'])).stdout), 'crew');
    const check = (name, value) =>
      assert.ok(ajv.validate(`crew#/definitions/${name}`, value), `${name}: ${ajv.errorsText()}`);
    check('plan.status.result', plan);
    for (const envelope of events) {
      check('Envelope', envelope);
      check(`event.${envelope.event.type}`, envelope.event.payload);
    }
    for (const method of [
      'run/get',
      'run/wait',
      'run/result',
      'message/list',
      'approval/list',
      'question/list',
      'coordination/child/list',
      'policy/violation/list',
      'report/list',
      'verification/list',
      'landing/list',
      'branch/list',
    ]) {
      check(`${method.replaceAll('/', '.')}.result`, await box.call(method, { runId }));
    }

    const [live, rebuilt] = [Database.openToRead(box.paths.database), Database.open(join(box.root, 'rebuilt.db'))];
    for (const envelope of events) project(ALL_FEATURES, new Records(rebuilt), envelope);
    for (const spec of ALL_FEATURES.flatMap(({ tables = [] }) => tables).filter(({ isDerived }) => isDerived)) {
      const stored = new Records(live).table(spec).all();
      assert.notDeepEqual(stored, [], spec.name);
      assert.deepEqual(new Records(rebuilt).table(spec).all(), stored, spec.name);
    }
    live.close();
    rebuilt.close();
  });

  for (const [what, spoil, message] of [
    ['a newer format', (sqlite) => sqlite.pragma('user_version = 99'), /has format 99.*untouched/],
    ["another program's database", (sqlite) => sqlite.pragma('application_id = 0'), /not a journal of this Crew/],
  ]) {
    it(`refuses ${what} untouched`, async () => {
      const box = await sandbox();
      openJournal(box).journal.close();
      const sqlite = new Sqlite(box.paths.database);
      spoil(sqlite);
      sqlite.close();
      const before = readFileSync(box.paths.database);
      for (const args of [['runs'], ['audit', 'export', '--output', join(box.root, 'out')]]) {
        const { status, stderr } = await box.crewd(args);
        assert.equal(status, 1);
        assert.match(stderr, message);
      }
      assert.ok(readFileSync(box.paths.database).equals(before));
    });
  }

  describe('audit export', () => {
    it('writes the envelopes as journaled, with or without a daemon, between times in any zone', async () => {
      const box = await sandbox();
      const output = join(box.root, 'events.jsonl');
      const exported = async (...range) => {
        const { status, stdout } = await box.crewd(['audit', 'export', '--output', output, ...range]);
        assert.deepEqual([status, stdout], [0, '']);
        return linesOf(output);
      };
      await box.json('rpc', 'task/upsert');
      await box.json('rpc', 'task/upsert');
      const events = await box.events();
      assert.deepEqual(await exported(), events);
      await box.crewd(['stop']);
      const inIndia = new Date(Date.parse(events[1].timestamp) + 5.5 * 3600_000).toISOString().replace('Z', '+05:30');
      assert.deepEqual(await exported('--from', inIndia, '--to', events[2].timestamp), events.slice(1));
      assert.deepEqual(await exported('--to', '2001-01-01T00:00:00Z'), []);
    });

    it('refuses what it cannot do, and creates nothing', async () => {
      const box = await sandbox();
      const output = join(box.root, 'events.jsonl');
      const refuses = async (args, message) => {
        const { status, stderr } = await box.crewd(['audit', 'export', ...args]);
        assert.equal(status, 1);
        assert.match(stderr, message);
      };
      await refuses(['--output', output], /there is no journal/);
      assert.equal(existsSync(box.paths.directory), false);
      await box.connect();
      await refuses([], /--output must name/);
      for (const time of ['yesterday', '2026-01-31', '2026-02-30T00:00:00Z', '2026-01-31T09:00:00']) {
        await refuses(['--output', output, '--from', time], /--from is not an RFC 3339 time/);
      }
      await refuses(['--output', box.paths.database], /daemon's own records/);
      await refuses(['--output', join(box.root, 'no/such/file')], /directory does not exist/);
      assert.equal(existsSync(output), false);
    });
  });
});
