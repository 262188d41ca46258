import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { runTable } from '../dist/cli/run-table.js';
import { widthOf } from '../dist/core/commands/columns.js';
import { Ports } from '../dist/core/workspaces/ports.js';
import { inProcess } from './support/in-process.js';
import { withRepository } from './support/repository.js';

describe('the overview of runs', () => {
  let box;
  beforeEach(() => {
    box = withRepository(inProcess());
    box.useStandIn({}, { verify: { command: 'test ! -e bad' } });
  });
  const rows = async (params) => (await box.call('run/overview', params)).runs;
  const inbox = async () => (await box.call('inbox/list')).items;

  it('says where the work of each run has got to, and the inbox has what is left', async () => {
    const work = (name, script = `echo 1 > ${name}`) => box.work(script, { name });
    for (const name of ['unlanded', 'verified', 'merged', 'branch', 'landed', 'released', 'by-hand']) await work(name);
    await work('failing', 'echo > bad');
    await work('unchanged', 'true');
    for (const runId of ['verified', 'failing']) await box.call('workspace/verify', { runId });
    for (const runId of ['by-hand', 'merged']) await box.call('workspace/merge', { runId, force: true });
    box.sh('git add by-hand; git commit -qm Mine');
    await box.call('branch/commit', { runId: 'branch' });
    await box.landed({ runId: 'landed' });
    await box.call('workspace/release', { leaseId: 'released' });

    const all = await rows();
    assert.deepEqual(
      all.map(({ work: standing }) => standing),
      all.map(({ name }) => (name === 'by-hand' ? 'landed' : name)),
    );
    assert.deepEqual(
      all.map(({ change }) => change.insertions),
      [1, 1, 1, 1, 1, 1, 1, 1, 0],
    );
    const left = ['unlanded', 'verified', 'merged', 'branch', 'failing'];
    assert.deepEqual(
      (await rows({ unlanded: true })).map(({ name }) => name),
      left,
    );
    assert.deepEqual(
      (await inbox()).map(({ name, commands }) => `${name} ${commands[0].split(' ').toSpliced(2, 1).join(' ')}`),
      [
        'unlanded crewd land',
        'verified crewd land',
        'merged crewd release',
        'branch crewd land',
        'failing crewd land --send-back',
      ],
    );
  });

  it('calls nothing landed or unchanged that only its workspace has, and saves that', async () => {
    box.commit({ log: 'a\nb\nc\n', '.gitattributes': 'log merge=union\n' });
    const runs = [
      await box.work('sed -i /b/d log'),
      await box.work('echo staged > log; git add log; git show HEAD:log > log'),
      await box.work('git commit -q --allow-empty -m Mine; git reset -q --hard HEAD^'),
      await box.work('echo > discarded'),
    ];
    box.commit({ log: 'a\nB\nc\n' });
    await box.call('workspace/merge', { runId: runs[3].runId, force: true });
    box.sh('rm discarded');
    assert.deepEqual(
      (await rows({ fresh: true })).map(({ work }) => work),
      Array(4).fill('unlanded'),
    );
    const saved = [];
    for (const { leaseId } of runs) saved.push((await box.call('workspace/release', { leaseId })).savedRef);
    assert.deepEqual([saved.includes(null), box.git('show', `${saved[1]}^2:log`)], [false, 'staged\n']);
  });

  it('hints at what can be done with work that cannot land', async () => {
    const nested = await box.work('git init -q inner; echo > inner/file');
    assert.equal((await box.call('workspace/release', { leaseId: nested.leaseId })).released, false);
    box.git('checkout', '--quiet', '-b', 'brief');
    await box.work('echo > new');
    box.sh('git checkout -q main; git branch -qD brief');
    assert.deepEqual(
      (await inbox()).map(({ commands }) => commands[0].split(' ')[1]),
      ['path', 'merge'],
    );
  });

  it('tells done from needs you, and filters by text and time', async () => {
    await box.idleRun({ prompt: '\n# Fix the parser\nIt drops commas' });
    await box.attention(await box.startStandIn([{ ask: 'to go on' }], { title: 'Asks' }), 'approval');
    const since = new Date((await box.endedRun('Old')).completedAt).getTime() + 1;
    assert.deepEqual(
      (await rows()).map(({ title, status }) => `${title}: ${status}`),
      ['Fix the parser: done', 'Asks: needs you', 'Old: done'],
    );
    const titles = async (params) => (await rows(params)).map(({ title }) => title);
    assert.deepEqual(
      [
        await titles({ grep: 'COMMAS' }),
        await titles({ grep: 'echo: old' }),
        await titles({ since: new Date(since).toISOString() }),
      ],
      [['Fix the parser'], ['Old'], ['Fix the parser', 'Asks']],
    );
  });

  it('lists dismissed work again once it changes, and none while its worker is at work', async () => {
    const { runId, workspacePath } = await box.openWork('echo > one');
    assert.match((await inbox())[0].commands[1], /^crewd finish \w+ && crewd release/);
    await box.call('inbox/dismiss', { id: runId });
    assert.deepEqual(await inbox(), []);
    box.sh('echo > two', workspacePath);
    assert.match((await inbox())[0].detail, /^2 files changed/);
    await box.send(runId, [{ until: 'never' }]);
    await box.runWhen(runId, 'it works', ({ state }) => state === 'working');
    assert.deepEqual(await inbox(), []);
  });

  it('has an ended run that stopped on a quota in the inbox, until it is continued or dismissed', async () => {
    const stop = async () => {
      const runId = await box.startStandIn([{ emit: { type: 'turnEnded', outcome: 'quota' } }]);
      await box.attention(runId, 'quota');
      await box.call('run/finish', { runId, outcome: 'failed' });
      return runId;
    };
    const runIds = [await stop(), await stop()];
    assert.deepEqual(
      (await inbox()).map(({ kind, id }) => [kind, id]),
      runIds.map((id) => ['quota', id]),
    );
    await box.call('inbox/dismiss', { id: runIds[0] });
    await box.call('run/retry', { priorRunId: runIds[1], resume: true, prompt: 'Go on' });
    assert.deepEqual(await inbox(), []);
  });

  it('keeps a name for one run at a time, and for the run that continues it', async () => {
    const first = await box.work('echo > one', { name: 'parser' });
    await assert.rejects(box.startStandIn('hello', { name: 'parser' }), /has the name parser/);
    for (const name of ['a b', 'a..b', 'x.lock', '-x'])
      await assert.rejects(box.startStandIn('hello', { name }), /letters and digits/);
    const second = await box.call('run/retry', { priorRunId: 'parser', resume: true, prompt: 'Go on' });
    await box.answerOf('parser');
    assert.equal((await box.call('run/finish', { runId: 'parser' })).runId, second.runId);
    assert.equal((await box.call('run/get', { runId: first.runId.slice(0, 8) })).runId, first.runId);
    assert.equal(
      (await box.call('workspace/release', { leaseId: 'parser' })).savedRef,
      `refs/crew/saved/parser-${first.leaseId}`,
    );
    await box.work('echo > two', { name: 'parser' });
    assert.equal((await box.call('branch/commit', { runId: 'parser' })).name, 'crew/parser');
    const { runId } = await box.call('run/retry', { priorRunId: second.runId, resume: true, prompt: 'Go on' });
    const { name, title } = await box.call('run/get', { runId });
    assert.deepEqual([name, title], [undefined, 'hello']);
  });

  it('starts a worker in a subdirectory, and only in one of its workspace', async () => {
    box.commit({ 'api/file': '' });
    box.sh('ln -s .. out; git add .; git commit -qm Link');
    const { runId, workspacePath } = await box.endedRun([{ run: 'pwd' }], {
      directory: './api/',
      workspaceMode: 'isolated',
    });
    assert.match((await box.call('run/result', { runId })).resultText, new RegExp(`${workspacePath}/api\\n`));
    for (const workspaceMode of ['shared', 'isolated'])
      for (const directory of ['missing', 'api/file', 'out', '../x', '/tmp'])
        await assert.rejects(box.startStandIn('hello', { directory, workspaceMode }), /has no directory|lies outside/);
    assert.equal(box.git('worktree', 'list').trim().split('\n').length, 2);
  });

  it('gives a worker and its prepare steps one block of ports, and each verification another', async () => {
    const note = 'echo $CREW_RUN_ID $CREW_REPO $CREW_PORT >> ~/seen';
    box.useStandIn({}, { verify: { command: note }, workspace: { prepare: [{ name: 'note', command: note }] } });
    const { runId, port } = await box.idleRun({ workspaceMode: 'isolated' });
    await box.call('workspace/verify', { runId });
    const { CREW_RUN_ID, CREW_REPO, CREW_PORT } = box.logged('env')[0];
    const [prepared, ...verified] = readFileSync(join(box.home, 'seen'), 'utf8').trim().split('\n');
    assert.deepEqual(
      [prepared, `${CREW_RUN_ID} ${CREW_REPO} ${CREW_PORT}`],
      Array(2).fill(`${runId} ${box.repository} ${port}`),
    );
    assert.deepEqual(
      [verified[0] === verified[1], verified[0] === prepared, verified[0].startsWith(`${runId} ${box.repository} `)],
      [true, false, true],
    );
  });

  it('lends no block twice, and none in which a port is taken', async () => {
    const ports = await box.service(Ports);
    const servers = Array.from({ length: 300 }, (_, block) =>
      createServer()
        .on('error', () => undefined)
        .listen(20_007 + 10 * block, '127.0.0.1'),
    );
    const lent = [];
    const lend = () => ports.lend(async (port) => lent.push(port) < 100 && lend());
    await lend().finally(() => servers.forEach((server) => server.close()));
    assert.deepEqual([new Set(lent).size, lent.filter((port) => !(port >= 23_000))], [100, []]);
  });

  it('fits any title to the terminal, as text', () => {
    const row = {
      runId: 'a'.repeat(36),
      adapter: 'claude',
      status: 'needs you',
      createdAt: new Date().toISOString(),
      cost: { usd: 1.5, isEstimate: true },
    };
    const change = { files: 3, insertions: 1200, deletions: 30 };
    const titled = ['日本語'.repeat(30), '👩‍👩‍👧‍👦'.repeat(50), 'x\x1b[2J'.repeat(40)].map((title) => ({
      ...row,
      title,
      note: title,
      change,
      work: 'unlanded',
    }));
    for (const columns of [60, 80, 160]) {
      const lines = runTable(titled, columns).split('\n');
      assert.deepEqual(
        [lines.length, lines.filter((line) => widthOf(line) > columns || line.includes('\x1b'))],
        [7, []],
      );
      assert.equal(lines[0].includes('ADAPTER'), columns === 160);
    }
  });
});
