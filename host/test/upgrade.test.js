import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { scriptOf } from '@crewd/conformance';
import { ResilientClient } from '@crewd/protocol';
import {
  CREWD,
  gate,
  isAlive,
  meanwhile,
  requireVendors,
  sandbox,
  STAND_IN,
  tool,
  until,
  VENDORS,
} from './support/sandbox.js';
import { packForOffline } from './support/tarball.js';

const versionOf = async (box) => (await box.crewd(['version'])).stdout.trim();
const daemonVersionOf = async (box) => (await box.connect()).session.runtime.version;

describe('a restart', () => {
  it("keeps the workers, the daemon's own settings, and every call that comes meanwhile", async () => {
    const box = await sandbox();
    box.useStandIn();
    const own = box.configure({ adapters: { standIn: { model: 'kept' } } }, join(box.root, 'own.json'));
    box.start(['serve', '--config', join(box.home, '.omp/crew.json'), '--config', own], { stdio: 'ignore' });
    await box.crewd(['status', '--wait-seconds', '60']);
    const running = box.json('run', 'standIn', JSON.stringify([{ until: 'go' }, tool('crew_task'), { say: 'Done' }]));
    const { pid, taskId } = await until('it works', async () =>
      (await box.call('run/list')).runs.find(({ turns }) => turns),
    );

    const old = box.daemonPid();
    const client = new ResilientClient(() => box.connect());
    await client.connection();
    const note = () => client.call('task/note', { taskId, text: 'More' });
    const { activeRuns, steps } = await meanwhile(note, box.json('restart')).finally(() => client.close());
    assert.deepEqual([activeRuns, (await box.events(undefined, 'noteAdded')).length], [1, steps]);
    assert.ok(box.daemonPid() !== old && isAlive(pid));
    box.release('go');
    assert.equal((await running).resultText, 'Done');
    assert.equal((await box.json('show', await box.startStandIn('next'))).model, 'kept');

    writeFileSync(own, '{');
    assert.match(await box.refusal('restart'), /own.json: line 1/);
    assert.equal((await box.json('status')).activeRuns, 1);
  });

  it('has a call repeated that it left unanswered, or that came before its client saw the connection close', async () => {
    const box = await sandbox();
    box.useStandIn();
    const runId = await box.startStandIn([{ until: 'go' }, { say: 'Done' }]);
    const clients = [0, 1].map(() => new ResilientClient(() => box.connect()));
    try {
      const waiting = clients[0].call('run/wait', { runId });
      await clients[0].call('runtime/status', {});
      const { taskId } = await clients[1].call('run/get', { runId });
      // Blocking, so that neither client reads anything meanwhile.
      execFileSync(CREWD[0], [...CREWD.slice(1), 'restart'], { cwd: box.repository, env: box.env });
      box.release('go');
      const [{ resultText }] = await Promise.all([waiting, clients[1].call('task/note', { taskId, text: 'More' })]);
      assert.deepEqual([resultText, (await box.events(undefined, 'noteAdded')).length], ['Done', 1]);
    } finally {
      await Promise.all(clients.map((client) => client.close()));
    }
  });

  it('answers a call that began a verification, which is therefore not run again', async () => {
    const box = await sandbox();
    box.useStandIn({}, { verify: { command: 'sleep 2' } });
    const { runId } = await box.idleRun({ workspaceMode: 'isolated' });
    await box.act(runId, { run: 'echo "slow filter=slow" > .gitattributes; echo text > slow' });
    // The answer needs another look at the files, which this makes last until the restart is under way.
    box.git('config', 'filter.slow.clean', 'sleep 1; cat');
    const client = new ResilientClient(() => box.connect());
    const verifying = client.call('workspace/verify', { runId }).finally(() => client.close());
    const kinds = async () => (await box.payloads(runId, 'verificationEvent')).map(({ kind }) => kind);
    await until('it has begun', async () => (await kinds()).length > 0);
    const [{ state }] = await Promise.all([verifying, box.json('restart')]);
    assert.deepEqual([state, await kinds()], ['passed', ['verificationStarted', 'verificationEnded']]);
  });

  it('gives up no worker whose adapter no longer loads', async () => {
    const box = await sandbox();
    box.write('plugin/package.json', readFileSync(join(STAND_IN, 'package.json')));
    const mend = () => box.write('plugin/adapter.js', `export { default } from '${STAND_IN}/adapter.js';`);
    box.useStandIn({}, { plugins: [join(mend(), '..')] });
    const { runId, pid } = await box.idleRun();
    box.write('plugin/adapter.js', 'not JavaScript');
    assert.match(await box.refusal('restart'), new RegExp(`could not adopt the worker of run ${runId}`));
    const old = box.daemonPid();
    await box.call('runtime/restart');
    await until('the successor has given up', () => !isAlive(old));
    mend();
    assert.deepEqual([await box.act(runId, { say: 'Still here' }), isAlive(pid)], ['Still here', true]);
  });

  it('does not outlast a stop', async () => {
    const box = await sandbox();
    box.useStandIn();
    await box.idleRun();
    await box.call('runtime/restart');
    assert.equal((await box.crewd(['stop'])).stdout, 'runtime stopped\n');
    await until('all has ended', () => box.processes().length === 0, 10_000);
  });
});

describe('an update', () => {
  let shelf, original;
  before(async () => {
    shelf = mkdtempSync(join(tmpdir(), 'crew-releases-'));
    execFileSync('tar', ['-xzf', await packForOffline(shelf, '0.0.1')], { cwd: shelf });
    original = readFileSync(join(shelf, 'package/host/bin/crewd.js'), 'utf8');
  });
  after(() => rmSync(shelf, { recursive: true, force: true }));

  /** `prelude` runs first in each of that release's commands. */
  function release(version, prelude = '') {
    const manifest = join(shelf, 'package/package.json');
    writeFileSync(manifest, JSON.stringify({ ...JSON.parse(readFileSync(manifest, 'utf8')), version }));
    const [shebang, entry] = original.split('\n');
    const helpers = "const fs = await import('node:fs'), said = (word) => process.argv.join(' ').includes(word);";
    writeFileSync(
      join(shelf, 'package/host/bin/crewd.js'),
      [shebang, helpers, '(async () => {', prelude, entry.replace(/import (.*);/, 'await import($1);'), '})();'].join(
        '\n',
      ),
    );
    execFileSync('tar', ['-cf', `${version}.tar`, 'package'], { cwd: shelf });
    return join(shelf, `${version}.tar`);
  }

  async function updatable(options) {
    const box = await sandbox(options);
    // Where Node finds the third-party packages, which these tarballs leave out.
    symlinkSync(join(shelf, 'node_modules'), join(box.root, 'node_modules'));
    box.env.npm_config_update_notifier = 'false';
    const bin = join(box.paths.stateRoot, 'bin');
    const staged = () => readdirSync(bin).filter((name) => !/^(releases.json|update.lock)$/.test(name));
    return Object.assign(box, { bin, staged });
  }

  it('leaves the release in use when the new one is no crewd, does not start, cannot read, or fails in earnest', async () => {
    const box = await updatable();
    box.useStandIn();
    box.start(['serve', '--idle-seconds=4321', '--config', join(box.home, '.omp/crew.json')], { stdio: 'ignore' });
    await box.crewd(['status', '--wait-seconds', '60']);
    const { runId, pid } = await box.idleRun();
    const before = await versionOf(box);
    assert.match(await box.refusal('rollback'), /no earlier release/);
    mkdirSync(join(box.root, 'other'));
    box.write(join(box.root, 'other/package.json'), '{"name":"other","version":"1.0.0"}');
    const fail = (when) => `if (${when}) { console.error('it is broken'); process.exit(1); }`;
    for (const [spec, complaint] of [
      [join(box.root, 'other'), /is other 1.0.0, and no built release/],
      [release('9.0.0', fail("said('serve')")), /9.0.0 does not start: it is broken\nNothing was changed/],
      [release('9.0.1', fail("said('audit')")), /cannot read the records of .*repo: it is broken/],
      [release('9.0.2', fail('process.env.CREW_SUCCEEDS')), /did not start: it is broken\n.*is in use again/],
    ]) {
      assert.match(await box.refusal('update', spec), complaint);
      assert.deepEqual(
        [await versionOf(box), `crewd ${await daemonVersionOf(box)}`, box.staged()],
        [before, before, []],
      );
    }
    assert.ok(isAlive(pid));
    assert.match(readFileSync(`/proc/${box.daemonPid()}/cmdline`, 'utf8'), /--idle-seconds=4321/);
    assert.equal(await box.act(runId, { say: 'Still here' }), 'Still here');
  });

  it('shuts a second update out, survives being killed, and is then finished by another', async () => {
    const box = await updatable();
    const before = await versionOf(box);
    const held = join(box.home, 'held');
    const hold = `if (said('serve') && !fs.existsSync('${held}')) { fs.writeFileSync('${held}', ''); await new Promise((go) => setTimeout(go, 600000)); }`;
    const tarball = release('9.1.0', hold);
    const first = box.start(['update', tarball]);
    await until('it is being tried', () => existsSync(held));
    assert.match(await box.refusal('update', tarball), /another update or rollback is in progress/);
    first.kill('SIGKILL');
    await once(first, 'close');
    assert.equal(await versionOf(box), before);
    assert.equal((await box.json('update', tarball)).to, '9.1.0');
    assert.deepEqual([await versionOf(box), box.staged()], ['crewd 9.1.0', ['9.1.0']]);
    assert.equal(execFileSync(join(box.bin, '9.1.0/crewd'), ['version'], { env: box.env }).toString(), 'crewd 9.1.0\n');

    box.write(join(box.paths.directory, 'repository'), box.repository);
    box.write(box.paths.database, 'A damaged journal, which holds up no update');
    await box.json('update', release('9.1.0', "if (said('version')) console.log('another build');"));
    assert.match(`${await versionOf(box)} ${box.staged().join()}`, /^another build\ncrewd 9.1.0 9.1.0,9.1.0\+\w{8}$/);
    const server = box.start(['mcp']);
    server.stdin.write('{"jsonrpc":"2.0","id":1,"method":"ping"}\n');
    await once(server.stdout, 'data');
    await box.json('rollback');
    assert.equal(box.staged().length, 2, 'the release of a running command is kept');
    server.stdin.end();
    await once(server, 'close');
  });

  it('keeps a release for as long as a keeper uses it, and does not go back to one that cannot read the records', async () => {
    const box = await updatable();
    box.useStandIn();
    const spoiled = join(box.home, 'spoiled');
    await box.json('update', release('9.2.0', `if (said('audit') && fs.existsSync('${spoiled}')) process.exit(1);`));
    await box.json('update', release('9.3.0'));
    const { runId } = await box.idleRun();
    box.write(spoiled, '');
    assert.match(await box.refusal('rollback'), /9.2.0 cannot read the records/);
    rmSync(spoiled);
    assert.deepEqual([(await box.json('rollback')).to, box.staged()], ['9.2.0', ['9.2.0', '9.3.0']]);
    assert.match(await box.act(runId, tool('crew_task')), /^coordination\/task: /);
    await box.json('finish', runId);
    await box.json('rollback');
    assert.deepEqual([await versionOf(box), box.staged()], [`crewd ${await daemonVersionOf(box)}`, []]);
  });

  it('finishes a rollback that was killed after its switch, and goes no further back', async () => {
    const box = await updatable();
    box.useStandIn();
    const [slow, held] = [join(box.home, 'slow'), join(box.home, 'held')];
    const hold = `if (process.env.CREW_SUCCEEDS && fs.existsSync('${slow}')) fs.writeFileSync('${held}', '');
      while (process.env.CREW_SUCCEEDS && fs.existsSync('${slow}')) await new Promise((go) => setTimeout(go, 20));`;
    await box.json('update', release('9.4.0', hold));
    await box.json('update', release('9.5.0'));
    const { runId } = await box.idleRun();
    box.write(slow, '');
    const first = box.start(['rollback']);
    await until('the daemon is being restarted', () => existsSync(held));
    first.kill('SIGKILL');
    await once(first, 'close');
    rmSync(slow);
    assert.equal((await box.json('rollback')).to, '9.4.0');
    assert.deepEqual(
      [await daemonVersionOf(box), await box.act(runId, { say: 'Still here' })],
      ['9.4.0', 'Still here'],
    );
  });

  describe('with the four real vendors in the middle of a turn', () => {
    requireVendors();

    it('loses no turn and changes no worker, and nor does the rollback', async function () {
      this.timeout(600_000);
      const box = await updatable({ vendors: VENDORS });
      const installed = await daemonVersionOf(box);
      const runIds = [];
      const runs = () => Promise.all(runIds.map((runId) => box.call('run/get', { runId })));
      async function midTurn(cue, begin, change) {
        const finish = gate();
        box.model.script = scriptOf({ [cue]: { text: `Done: ${cue}`, finishAfter: finish } });
        const asked = () =>
          box.model.requests.filter(({ prompt, body }) => prompt.includes(cue) && body.tools?.length).length;
        await begin();
        await until('all four have asked the model', () => asked() === 4, 200_000);
        await until('all four are at work', async () => (await runs()).every(({ state }) => state === 'working'));
        const { to, restarted } = await box.json(...change);
        assert.deepEqual(restarted, [{ repository: box.repository, version: to, activeRuns: 4 }]);
        finish.open();
        for (const runId of runIds) assert.equal((await box.json('wait', runId)).resultText, `Done: ${cue}`);
        assert.equal(asked(), 4);
        return to;
      }
      let pids;
      const start = async () => {
        for (const vendor of VENDORS) runIds.push((await box.json('run', vendor, 'First job', '--detach')).runId);
        pids = (await runs()).map(({ pid }) => pid);
      };
      const goOn = () => Promise.all(runIds.map((runId) => box.json('send', runId, 'Second job')));
      assert.equal(await midTurn('First job', start, ['update', release('9.4.0')]), '9.4.0');
      assert.equal(await midTurn('Second job', goOn, ['rollback']), installed);
      assert.deepEqual(
        (await runs()).map(({ pid, turns }) => [pid, isAlive(pid), turns]),
        pids.map((pid) => [pid, true, 2]),
      );
      assert.equal((await box.events(undefined, 'adapterTurnEvent')).length, 8);
    });
  });
});
