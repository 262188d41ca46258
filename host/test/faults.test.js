import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { closeSync, existsSync, openSync, readdirSync, readFileSync, rmSync, statSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { initializeParams, rawClient } from './support/raw-client.js';
import { isAlive, sandbox, until } from './support/sandbox.js';

/** A gigabyte takes minutes, so that is run by hand. */
const FLOOD_MB = Number(process.env.CREW_FLOOD_MB ?? 12);
const peakMegabytesOf = (pid) => Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;

describe('faults', () => {
  let box;
  beforeEach(async () => {
    box = await sandbox();
    box.useStandIn();
  });

  it('a disk that takes no more: refuses clearly, and journals the turn that ended meanwhile once it can', async () => {
    const runId = await box.startStandIn([{ until: 'go' }, { say: 'Done meanwhile' }]);
    await box.runWhen(runId, 'it works', ({ state }) => state === 'working');
    const limitFiles = (bytes) => execFileSync('prlimit', [`--pid=${box.daemonPid()}`, `--fsize=${bytes}:`]);
    limitFiles(0);
    box.release('go');
    await until('the vendor is done', () => box.logged('ended').length === 1);
    assert.match(await box.refusal('send', runId, 'Refused'), /nothing was changed.*\n.*has room/);
    assert.match(await box.refusal('brief', 'revise', runId, 'Refused'), /\n.*has room/);
    limitFiles('unlimited');
    assert.equal((await box.json('wait', runId)).resultText, 'Done meanwhile');
    assert.equal(await box.act(runId, { say: 'Next' }), 'Next');
    assert.ok(!box.logged('prompt').includes('Refused'));
    await box.json('audit check', '--replay');
  });

  it('a daemon that died before it had cleaned up: the next one removes what it left', async () => {
    const { runId } = await box.idleRun();
    const [id] = readdirSync(box.paths.workers);
    await box.json('finish', runId);
    await box.killDaemon();
    const names = [`workers/${id}/crew-hook.sh`, `${id.slice(-12)}.hooks`, '0123456789ab.keeper', 'artifacts/half.new'];
    const left = names.map((name) => box.write(join(box.paths.directory, name), ''));
    await box.json('runs');
    assert.deepEqual(
      left.filter((file) => existsSync(file)),
      [],
    );
  });

  it("a first daemon that died as it named its repository: the next removes that file, and no command's", async () => {
    const left = ['repository.1.new', 'trusted-config.json.1.new'].map((name) =>
      box.write(join(box.paths.directory, name), ''),
    );
    await box.json('runs');
    assert.deepEqual(left.map(existsSync), [false, true]);
  });

  it('a state directory that cannot be written', async () => {
    assert.match(await box.refusal('runs', '--state-dir', '/sys/crew'), /cannot use \/sys\/crew.*\n.*--state-dir/);
  });

  it('a deleted state directory: stops its workers, and saves the journal that it still has open', async () => {
    const runId = await box.startStandIn([{ until: 'never' }]);
    await box.runWhen(runId, 'it works', ({ state }) => state === 'working');
    const [client, pid, before] = [await box.connect(), box.daemonPid(), await box.events()];
    rmSync(box.paths.stateRoot, { recursive: true });
    const { state, reason } = await client.call('run/wait', { runId });
    const [, file] = /journal was deleted or moved; `crewd restore (.+)` brings/.exec(reason);
    await until('all has ended', () => !isAlive(pid) && box.processes().length === 0);
    assert.ok(readFileSync(box.paths.log, 'utf8').includes(file));
    await box.json('restore', file);
    assert.deepEqual([state, (await box.events()).slice(0, before.length)], ['failed', before]);
  });

  it('a corrupt journal: is left as it is, and a backup takes its place', async () => {
    const { runId } = await box.json('run', 'standIn', 'hello');
    const { file } = await box.json('backup');
    await box.crewd(['stop']);
    const fd = openSync(box.paths.database, 'r+');
    for (const [from, bytes] of [
      [8192, statSync(box.paths.database).size - 8192],
      [0, 100],
    ]) {
      writeSync(fd, Buffer.alloc(bytes, 'x'), 0, bytes, from);
      const spoiled = readFileSync(box.paths.database);
      for (const command of ['runs', 'backup', 'audit check']) {
        assert.match(await box.refusal(...command.split(' ')), /(malformed|not a database|damaged).*\n.*crewd restore/);
      }
      assert.ok(readFileSync(box.paths.database).equals(spoiled));
    }
    closeSync(fd);
    await box.json('restore', file, '--force');
    assert.equal((await box.json('result', runId)).resultText, 'echo: hello');
  });

  it('a deleted worktree: says so, and saves the commits that were made there', async () => {
    const { runId, workspacePath } = await box.idleRun({ workspaceMode: 'isolated' });
    await box.act(runId, { run: 'touch made; git add made; git commit -m Made' });
    await box.crewd(['stop']);
    rmSync(workspacePath, { recursive: true });
    for (const args of [
      ['send', runId, 'more'],
      ['diff', runId],
      ['merge', runId],
    ]) {
      assert.match(await box.refusal(...args), /the workspace .* has been deleted\n/);
    }
    await box.json('cancel', runId);
    assert.match(box.git('ls-tree', (await box.json('release', runId)).savedRef), /made/);
  });

  it("a deleted repository: keeps the worker's files, and its records can be read, saved and stopped", async () => {
    const { runId, workspacePath } = await box.idleRun({ workspaceMode: 'isolated' });
    await box.act(runId, { run: 'echo precious > made' });
    rmSync(box.repository, { recursive: true });
    const crewd = (...args) => box.crewd([...args, '--repo', box.repository], { cwd: box.home });
    for (const args of [
      ['run', 'standIn', 'hello'],
      ['merge', runId],
      ['diff', runId],
    ]) {
      assert.match((await crewd(...args)).stderr, /the repository .* has been deleted\n/);
    }
    for (const args of [['result', runId], ['backup'], ['cancel', runId]])
      assert.equal((await crewd(...args)).status, 0);
    assert.match((await crewd('release', runId)).stderr, /was not removed/);
    assert.equal(readFileSync(join(workspacePath, 'made'), 'utf8'), 'precious\n');
    assert.equal((await crewd('stop')).status, 0);
    box.write('for-the-sandbox-to-stop-in', '');
  });

  it(`a worker that prints ${FLOOD_MB} MB: is answered for, and none of it is kept`, async function () {
    this.timeout(this.timeout() + FLOOD_MB * 1_000);
    const { runId, pid } = await box.idleRun();
    const steps = [...Array.from({ length: FLOOD_MB }, () => ({ flood: 2 ** 20 })), { say: 'Done' }];
    assert.equal((await box.json('send', runId, JSON.stringify(steps), '--wait')).resultText, 'Done');
    assert.equal(await box.act(runId, { say: 'Next' }), 'Next');
    assert.ok(statSync(`${box.paths.database}-wal`).size < 5e6);
    if (process.env.CREW_FLOOD_MB)
      console.log(`      its keeper took at most ${peakMegabytesOf(box.keeperOf(pid))} MB`);
  });

  it('a subscriber that never reads, and 500 connections: hold up nobody, and miss nothing', async () => {
    const { runId, taskId } = await box.idleRun();
    const deaf = await rawClient(box);
    await deaf.call('initialize', initializeParams('display'));
    await deaf.call('events/subscribe', { afterSequence: (await box.events()).length });
    deaf.socket.pause();
    const clients = await Promise.all(Array.from({ length: 500 }, () => box.connect()));
    const text = 'x'.repeat(20_000);
    const noted = await Promise.all(clients.map((client) => client.call('task/note', { taskId, text })));
    assert.equal(await box.act(runId, { say: 'Still here' }), 'Still here');
    deaf.socket.resume();
    for (const sequence of noted.map((note) => note.sequence).toSorted((a, b) => a - b)) {
      assert.equal((await deaf.next()).params.sequence, sequence);
    }
    deaf.socket.destroy();
  });
});
