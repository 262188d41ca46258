import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { connectOrSpawn, readIdentity, resolveRuntimePaths } from '@crewd/protocol';
import { readWorkerToolTable } from '../dist/features/worker-tools/tool-table.js';
import { Ajv } from 'ajv';
import { CREWD, isAlive, ROOT, sandbox, until } from './support/sandbox.js';

const modeOf = (path) => statSync(path).mode & 0o777;

describe('the daemon', () => {
  it('serves until stopped, in files that only its user can open', async () => {
    const box = await sandbox();
    const exited = once(box.start(['serve']), 'exit');
    const status = await box.json('status', '--wait-seconds', '30');
    assert.deepEqual(status.protocol, { major: 1, minor: 0 });
    assert.equal(status.projectId, box.paths.projectId);
    assert.equal(status.socketPath, join(box.paths.directory, 'runtime.sock'));
    assert.equal(modeOf(box.paths.directory), 0o700);
    for (const file of [status.socketPath, box.paths.database, `${box.paths.database}-wal`, box.paths.lock]) {
      assert.equal(modeOf(file), 0o600, file);
    }

    assert.deepEqual(await box.crewd(['stop']), { status: 0, stdout: 'runtime stopped\n', stderr: '' });
    assert.deepEqual(await exited, [0, null]);
    assert.equal(existsSync(status.socketPath), false);
    assert.equal(existsSync(box.paths.lock), true);
    const logged = readFileSync(box.paths.log, 'utf8').trim().split('\n');
    assert.deepEqual(
      logged.map((line) => JSON.parse(line).event),
      ['runtime_started', 'runtime_stopping', 'runtime_stopped'],
    );
    const types = (await box.events()).map(({ event }) => event.type);
    assert.deepEqual(types, ['runtimeStarted', 'runtimeStopping', 'runtimeStarted']);
  });

  it('logs to stderr with --foreground, and stops on SIGINT', async () => {
    const box = await sandbox();
    const serving = box.crewd(['serve', '--foreground']);
    await box.json('status', '--wait-seconds', '30');
    process.kill(box.daemonPid(), 'SIGINT');
    const { status, stderr } = await serving;
    assert.equal(status, 0);
    assert.match(stderr, /"event":"runtime_stopping","message":"SIGINT"/);
    assert.equal(existsSync(box.paths.log), false);
  });

  it("holds a real flock, and a second serve exits 73 with the holder's identity", async () => {
    const box = await sandbox();
    await box.connect();
    const { status, stdout } = await box.crewd(['serve']);
    assert.equal(status, 73);
    const holder = JSON.parse(stdout);
    const keys = 'pid instance_token runtime_version installation project_id socket_path';
    assert.deepEqual(Object.keys(holder), keys.split(' '));
    assert.equal(holder.pid, box.daemonPid());
    const tryLock = `import fcntl; fcntl.flock(open(${JSON.stringify(box.paths.lock)}), fcntl.LOCK_EX | fcntl.LOCK_NB)`;
    assert.match(spawnSync('python3', ['-c', tryLock]).stderr.toString(), /BlockingIOError/);
    await box.killDaemon();
    assert.equal(spawnSync('python3', ['-c', tryLock]).status, 0);
  });

  it('gives twenty clients that start at once one daemon', async () => {
    const box = await sandbox();
    const results = await Promise.all(Array.from({ length: 20 }, () => box.crewd(['rpc', 'runtime/status'])));
    assert.deepEqual(new Set(results.map(({ status, stderr }) => status + stderr)), new Set(['0']));
    assert.equal((await box.events(undefined, 'runtimeStarted')).length, 1);
    assert.deepEqual(box.processes(), [box.daemonPid()]);
  });

  describe('that a client spawns', () => {
    const credentials = { client: { name: 'test', version: '1' }, auth: { role: 'operator', instanceId: 'test' } };
    const spawnBy = (box, script) =>
      connectOrSpawn(box.paths, credentials, {
        crewd: ['sh', '-c', script, 'sh', ...CREWD],
        configLayers: [],
        env: box.env,
      });

    it('is spawned again if it was stopped before that client saw it listen', async () => {
      const box = await sandbox();
      const connecting = spawnBy(box, 'touch ~/spawned || exit 1; until [ -e ~/go ]; do sleep 0.02; done; exec "$@"');
      await until('it is spawned', () => existsSync(join(box.home, 'spawned')));
      // Synchronous, so that the client cannot look in between.
      box.release('go');
      for (const args of [['status', '--wait-seconds', '60'], ['stop']])
        execFileSync(CREWD[0], [CREWD[1], ...args], { cwd: box.repository, env: box.env });
      (await connecting).close();
      assert.equal((await box.events(undefined, 'runtimeStarted')).length, 2);
    });

    it('is not tried again if it never served, and the error says how it ended', async () => {
      const box = await sandbox();
      await box.connect();
      await box.killDaemon();
      await assert.rejects(spawnBy(box, 'exit 0'), /could not start: it ended with status 0 and no message/);
      await assert.rejects(spawnBy(box, 'kill -USR2 $$'), /could not start: it ended with SIGUSR2 and no message/);
    });
  });

  it('never signals the pid in a lock that nobody holds', async () => {
    const box = await sandbox();
    await box.connect();
    const identity = readIdentity(box.paths);
    await box.killDaemon();
    const bystander = box.start(['serve', '--state-dir', join(box.root, 'other')]);
    box.write(box.paths.lock, JSON.stringify({ ...identity, pid: bystander.pid }));
    const { status, stdout } = await box.crewd(['stop']);
    assert.deepEqual([status, stdout], [1, 'no runtime running for this repository\n']);
    await box.json('status', '--state-dir', join(box.root, 'other'), '--wait-seconds', '30');
    bystander.kill();
  });

  it('is not started by status', async () => {
    const box = await sandbox();
    const { status, stderr } = await box.crewd(['status']);
    assert.equal(status, 1);
    assert.match(stderr, /no runtime running/);
    assert.equal(existsSync(box.paths.directory), false);
  });

  it('exits when idle, but not with a client or a worker', async () => {
    const box = await sandbox();
    box.useStandIn();
    const daemon = box.start(['serve', '--idle-seconds', '2', '--config', join(box.home, '.omp/crew.json')]);
    await box.json('status', '--wait-seconds', '30');
    const runId = await box.startStandIn([{ sleep: 2500 }]);
    await until('the turn outlasts the idle time', () => box.logged('ended').length > 0);
    assert.ok(isAlive(daemon.pid));
    const client = await box.connect();
    await client.call('run/finish', { runId });
    const { uptimeSeconds } = await client.call('runtime/status', {});
    await until(
      'the client outlasts it',
      async () => (await client.call('runtime/status', {})).uptimeSeconds > uptimeSeconds + 2,
    );
    client.close();
    assert.deepEqual(await once(daemon, 'exit'), [0, null]);
  });

  it('refuses runtime/shutdown while it is in use, unless forced', async () => {
    const box = await sandbox();
    const [client, other] = [await box.connect(), await box.connect()];
    await assert.rejects(client.call('runtime/shutdown', {}), { code: -32602, message: /other connections: 1/ });
    const heard = [];
    await other.subscribe(0, ({ event }) => heard.push(event.type));
    assert.deepEqual(await client.call('runtime/shutdown', { force: true }), { stopping: true });
    await other.closed;
    assert.equal(heard.at(-1), 'runtimeStopping');
  });

  it('gives two repositories under a 150-byte state directory their own short sockets', async () => {
    const box = await sandbox();
    box.useStandIn();
    const stateDir = join(box.root, 's'.repeat(149 - box.root.length));
    assert.equal(stateDir.length, 150);
    const second = join(box.root, 'second');
    mkdirSync(second);
    const sockets = [];
    for (const repository of [box.repository, second]) {
      const place = ['--repo', repository, '--state-dir', stateDir];
      assert.equal((await box.json('run', 'standIn', 'hello', ...place)).resultText, 'echo: hello');
      const { socketPath, projectId } = await box.json('status', ...place);
      const paths = resolveRuntimePaths(stateDir, repository);
      assert.equal(projectId, paths.projectId);
      assert.equal(readIdentity(paths).socket_path, socketPath);
      assert.ok(Buffer.byteLength(socketPath) <= 103);
      assert.deepEqual([modeOf(socketPath), modeOf(dirname(socketPath))], [0o600, 0o700]);
      sockets.push(socketPath);
    }
    assert.notEqual(sockets[0], sockets[1]);
    for (const repository of [box.repository, second])
      await box.crewd(['stop', '--repo', repository, '--state-dir', stateDir]);
    assert.deepEqual(sockets.filter(existsSync), []);
  });

  it('prints its version and a valid schema from any directory', async () => {
    const box = await sandbox();
    const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
    for (const word of ['version', '--version']) {
      assert.equal((await box.crewd([word], { cwd: '/' })).stdout, `crewd ${version}\n`);
    }
    const schema = JSON.parse((await box.crewd(['schema'], { cwd: '/' })).stdout);
    assert.equal(new Ajv().validateSchema(schema), true);
    const { allowedMethods } = (await box.connect()).session;
    const described = Object.keys(schema.definitions).filter((name) => name.endsWith('.params'));
    assert.deepEqual(
      new Set(described.map((name) => schema.definitions[name].title)),
      new Set(['initialize', ...allowedMethods, ...readWorkerToolTable().map(({ method }) => method)]),
    );
  });
});
