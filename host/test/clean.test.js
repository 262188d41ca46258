import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { ResilientClient } from '@crewd/protocol';
import Sqlite from 'better-sqlite3';
import { sandbox, until } from './support/sandbox.js';

describe('crewd clean', () => {
  let box;
  beforeEach(async () => {
    box = await sandbox();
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
  const filesWith = (text) =>
    readdirSync(box.paths.directory, { recursive: true }).filter((name) => {
      const file = join(box.paths.directory, name);
      return statSync(file, { throwIfNoEntry: false })?.isFile() && readFileSync(file).includes(text);
    });

  it('leaves no byte of an old run, and refuses only a subscriber who has missed some of it', async () => {
    const old = await ended(`Keep this quiet\n${'so '.repeat(5000)}marmalade`);
    const recent = await ended('hello');
    const before = await box.events();
    const gone = before.filter(({ runId }) => runId === old.runId);
    const prunedThrough = gone.at(-1).sequence;
    assert.notDeepEqual(filesWith('marmalade'), []);

    const { runsPruned, deletedEvents } = await box.json('clean');
    assert.deepEqual([runsPruned, deletedEvents, await kept()], [1, gone.length, idsOf(recent)]);
    assert.deepEqual([filesWith('marmalade'), filesWith('Keep this quiet')], [[], []]);
    const after = await box.events();
    assert.deepEqual(
      after.slice(0, -1),
      before.filter((envelope) => !gone.includes(envelope)),
    );
    assert.deepEqual(after.at(-1).event.payload, { runIds: idsOf(old), prunedThrough });
    assert.equal((await box.crewd(['clean'])).stdout, 'pruned 0 runs and 0 events\n');

    for (const start of [0, prunedThrough]) {
      const heard = [];
      await (await box.connect()).subscribe(start, (envelope) => heard.push(envelope));
      await until('the backlog is in', () => heard.at(-1)?.sequence === after.at(-1).sequence);
      assert.deepEqual(
        heard,
        after.filter(({ sequence }) => sequence > start),
      );
    }
    const [client, resumed] = [new ResilientClient(() => box.connect()), []];
    await client.subscribe(1, (envelope) => resumed.push(envelope));
    await until('the backlog is in', () => resumed.at(-1)?.sequence === after.at(-1).sequence);
    assert.deepEqual(resumed, after.slice(1));
    await client.close();
    await box.killDaemon();
    const refusal = await box.call('events/subscribe', { afterSequence: prunedThrough - 1 }).catch((error) => error);
    assert.deepEqual([refusal.code, refusal.data.prunedThrough], [-32004, prunedThrough]);
    assert.equal((await box.call('run/result', { runId: recent.runId })).resultText, 'echo: hello');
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
});
