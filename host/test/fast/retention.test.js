import assert from 'node:assert/strict';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { Database } from '../../dist/core/journal/database.js';
import { Records } from '../../dist/core/journal/records.js';
import { inProcess } from '../support/in-process.js';
import { tool, until } from '../support/sandbox.js';

describe('retention', () => {
  let box;
  beforeEach(() => {
    box = inProcess();
    box.useStandIn({}, { retention: { maxRuns: 1 } });
  });

  async function settled(runId) {
    await box.call('run/wait', { runId });
    return box.call('run/get', { runId });
  }
  async function finish({ runId }) {
    await box.call('run/finish', { runId });
    await until('its worker is gone', async () =>
      (await box.payloads(runId, 'adapterProcessEvent')).some(({ kind }) => /exited/i.test(kind)),
    );
    return box.call('run/get', { runId });
  }
  const open = async (prompt, params) => settled(await box.startStandIn(prompt, params));
  const ended = async (prompt, params) => finish(await open(prompt, params));
  const clean = async () => (await box.call('retention/clean')).runsPruned;
  const kept = async () => (await box.call('run/list')).runs.map(({ runId }) => runId);
  const idsOf = (...runs) => runs.map(({ runId }) => runId);

  it('reads no whole table for each run or batch that it deletes, so that its time is linear', async () => {
    const { runId } = await ended([{ run: 'touch made' }, tool('crew_publish_artifact', { artifactRef: 'made' })]);
    for (let count = 0; count < 201; count++)
      await box.call('run/start', { adapter: 'fake', prompt: runId }).catch(() => undefined);
    const database = await box.service(Database);
    const [statement, uses] = [database.statement.bind(database), new Set()];
    database.statement = (sql) => (uses.add(sql), statement(sql));
    const { runs } = await box.service(Records);
    const [all, listings] = [runs.all.bind(runs), []];
    runs.all = (filter) => (listings.push(filter.ended), all(filter));
    assert.equal(await clean(), 201);
    const planOf = (sql) => statement(`EXPLAIN QUERY PLAN ${sql.replace(/\?|@runId/g, "'a'")}`).all();
    const scans = [...uses].filter((sql) => planOf(sql).some(({ detail }) => /^SCAN (?!sqlite_)/.test(detail)));
    assert.deepEqual([scans, listings.filter(Boolean).length], [[], 1]);
  });

  it('goes by the period, and keeps an open run and its ended peers at any age', async () => {
    box.useStandIn({}, { retention: { period: '2d' } });
    const waiting = await open('a');
    const [peer, old, young] = [await ended('b', { taskId: waiting.taskId }), await ended('c'), await ended('d')];
    const database = new Sqlite(box.paths.database);
    const backdate = database.prepare('UPDATE runs SET record = json_set(record, ?, ?) WHERE id = ?');
    const ago = (hours) => new Date(Date.now() - hours * 3_600_000).toISOString();
    backdate.run('$.createdAt', ago(49), waiting.runId);
    for (const { runId } of [peer, old]) backdate.run('$.completedAt', ago(49), runId);
    backdate.run('$.completedAt', ago(47), young.runId);
    database.close();

    await clean();
    assert.deepEqual(await kept(), idsOf(waiting, peer, young));
    await finish(waiting);
    await clean();
    assert.deepEqual(await kept(), idsOf(waiting, young));
  });

  it('keeps unmerged work: its run until the release, its git ref for good, and a patch that another run shares', async () => {
    const work = () => ended([{ run: 'echo precious > new.txt' }], { workspaceMode: 'isolated' });
    const [first, second] = [await work(), await work()];
    for (const { leaseId } of [first, second]) await box.call('workspace/inspect', { leaseId });
    await ended('newest');
    assert.equal(await clean(), 0);
    assert.ok(existsSync(join(first.workspacePath, 'new.txt')));
    assert.equal(readdirSync(box.paths.artifacts).length, 1);

    const { savedRef } = await box.call('workspace/release', { leaseId: first.leaseId });
    assert.equal(await clean(), 1);
    assert.equal(box.git('show', `${savedRef}:new.txt`), 'precious\n');
    const [{ artifactId, runId }] = (await box.call('artifact/list')).artifacts;
    assert.equal(runId, second.runId);
    assert.match(atob((await box.call('artifact/fetch', { artifactId })).contentBase64), /\+precious/);

    await box.call('workspace/release', { leaseId: second.leaseId });
    assert.deepEqual([await clean(), readdirSync(box.paths.artifacts)], [1, []]);
  });

  it('keeps the run that owns the lease of a run that is kept', async () => {
    const owner = await ended([{ run: 'echo precious > new.txt' }], { workspaceMode: 'isolated' });
    const { runId } = await box.call('run/retry', { priorRunId: owner.runId, resume: true, prompt: 'go on' });
    const { leaseId } = await finish(await settled(runId));
    await box.call('workspace/release', { leaseId });
    assert.equal(await clean(), 0);
    assert.match(JSON.stringify(await box.call('workspace/get', { leaseId })), /refs\/crew\//);
    await ended('newest');
    assert.equal(await clean(), 2);
  });

  it('keeps the parent of an open child on another task', async () => {
    const parent = await open([{ tool: ['crew_request_child', { reason: 'too much' }] }]);
    const child = await open('help');
    const named = { childTaskId: child.taskId, childWorkerId: child.workerId, childRunId: child.runId };
    await box.call('coordination/child/decide', { parentRunId: parent.runId, decision: 'accept', ...named });
    await finish(parent);
    await ended('newer');
    assert.equal(await clean(), 0);
    await finish(child);
    await clean();
    assert.deepEqual(await kept(), idsOf(child));
  });

  it('forgets the trees of the reports that are cleaned away', async () => {
    for (const summary of ['old', 'new']) await ended([tool('crew_report', { summary })]);
    await clean();
    const [{ runId }, ...others] = (await box.call('report/list')).reports;
    assert.deepEqual(
      [box.git('for-each-ref', '--format=%(refname)', 'refs/crew').trim(), others],
      [`refs/crew/reports/${runId}`, []],
    );
  });
});
