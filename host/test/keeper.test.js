import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { isAlive, sandbox, until } from './support/sandbox.js';

describe('the keeper', () => {
  let box;
  beforeEach(async () => {
    box = await sandbox();
    box.useStandIn();
  });

  const working = (runId) => box.runWhen(runId, 'it works', ({ state }) => state === 'working');
  const leftovers = () => box.stateFiles().filter((name) => !/^(runtime\.|workers$|repository$)/.test(name));

  it('ends a child that ignores SIGTERM and one in its own session, and no bystander', async () => {
    const bystander = spawn('sleep', ['300']);
    const stubborn = `trap "" TERM HUP; echo $$ > $HOME/stubborn; while :; do sleep 1; done`;
    const daemonize = `import os, signal, time
if os.fork() == 0:
    os.setsid(); signal.signal(signal.SIGTERM, signal.SIG_IGN)
    open("${box.home}/escaped", "w").write(str(os.getpid())); time.sleep(300)`;
    const runId = await box.startStandIn([
      { spawn: stubborn },
      { spawn: `env -i python3 -c '${daemonize}'` },
      { until: 'never' },
    ]);
    const pidIn = (name) =>
      until(
        `${name} runs`,
        () => existsSync(join(box.home, name)) && Number(readFileSync(join(box.home, name), 'utf8')),
      );
    const children = [await pidIn('stubborn'), await pidIn('escaped')];
    assert.deepEqual(children.map(isAlive), [true, true]);

    assert.equal((await box.json('cancel', runId)).state, 'cancelled');
    assert.deepEqual([...children, bystander.pid].map(isAlive), [false, false, true]);
    assert.deepEqual(box.processes(), [box.daemonPid()]);
    assert.deepEqual(leftovers(), []);
    bystander.kill();
  });

  it("gives the worker the caller's environment, filtered", async () => {
    box.useStandIn({ env: ['WANTED', 'TMUX', 'HERDR_PANE_ID'] });
    await box.crewd(['runs'], { env: { STAND_IN_FROM: 'daemon', STAND_IN_OLD: 'daemon' } });
    const env = {
      STAND_IN_FROM: 'caller',
      WANTED: 'yes',
      UNRELATED: 'no',
      TMUX: 'no',
      HERDR_PANE_ID: 'no',
      TERM: 'screen',
    };
    await box.crewd(['run', 'standIn', 'hello'], { env });
    const [seen] = box.logged('env');
    const names = ['STAND_IN_FROM', 'STAND_IN_OLD', 'WANTED', 'UNRELATED', 'TMUX', 'HERDR_PANE_ID', 'TERM', 'HOME'];
    assert.deepEqual(
      names.map((name) => seen[name]),
      ['caller', undefined, 'yes', undefined, undefined, undefined, 'xterm-256color', box.home],
    );
  });

  it('relays hooks on a machine without curl', async () => {
    symlinkSync(process.execPath, join(box.home, 'node'));
    const runId = await box.startStandIn([{ ask: 'may I' }], { callerEnv: { ...box.env, PATH: box.home } });
    await box.json('approve', (await box.attention(runId, 'approval')).approvalId);
    assert.equal((await box.json('wait', runId)).resultText, 'decision: approve');
  });

  it('survives a flood of output', async () => {
    const runId = await box.startStandIn([{ flood: 20_000_000 }, { say: 'done' }]);
    assert.equal((await box.json('wait', runId)).resultText, 'done');
    assert.equal((await box.json('send', runId, 'again', '--wait')).resultText, 'echo: again');
  });

  it('holds an undelivered prompt through a crash, and it is delivered exactly and once', async () => {
    const runId = await box.startStandIn([{ until: 'go' }]);
    await working(runId);
    const secret = `use sk-${'a1'.repeat(12)}`;
    await box.json('send', runId, secret);
    await box.killDaemon();
    box.release('go');
    assert.equal((await box.json('wait', runId)).resultText, 'echo: use [REDACTED:api_key]');
    assert.deepEqual(box.logged('prompt').slice(1), [secret]);
  });

  it('holds the exit of a worker that ended while the daemon was away', async () => {
    const runId = await box.startStandIn([
      { until: 'go' },
      { say: 'last words', emit: { type: 'turnEnded', outcome: 'normal' }, exit: 0 },
    ]);
    const { pid } = await working(runId);
    await box.killDaemon();
    box.release('go');
    await until('the worker exits', () => !isAlive(pid));
    assert.equal((await box.json('wait', runId)).resultText, 'last words');
    await box.runWhen(runId, 'it succeeds', ({ state }) => state === 'succeeded');
  });

  it('lets a waiting `crewd run` ride out a crash', async () => {
    const running = box.crewd([
      'run',
      'standIn',
      JSON.stringify([{ sleep: 300, mark: 'busy', until: 'go' }, { say: 'made it' }]),
    ]);
    await until('it is busy', () => existsSync(join(box.home, 'busy')));
    await until('the command waits', async () => (await box.events(undefined, 'displayEvent')).length > 0);
    await box.killDaemon();
    box.release('go');
    assert.equal((await running).stdout, 'made it\n');
    assert.equal((await box.json('runs')).runs[0].state, 'succeeded');
  });

  it('leaves its run lost when it is killed, with nothing behind', async () => {
    const runId = await box.startStandIn([{ spawn: 'trap "" HUP; sleep 300; :' }, { until: 'never' }]);
    const { pid } = await working(runId);
    await until('the child runs', () => box.logged('child')[0]);
    process.kill(box.keeperOf(pid), 'SIGKILL');
    const { status, stderr } = await box.crewd(['wait', runId]);
    assert.equal(status, 1);
    assert.match(stderr, /state: lost.*keeper died/);
    await until('all is gone', () => box.processes().length === 1 && leftovers().length === 0);
  });

  it('stops its worker when no daemon comes within the grace', async () => {
    box.useStandIn({}, { limits: { orphanGraceSec: 1 } });
    const runId = await box.startStandIn([{ until: 'never' }]);
    await working(runId);
    await box.killDaemon();
    await until('everything ends', () => box.processes().length === 0);
    const run = await box.json('show', runId);
    assert.deepEqual([run.state, run.reason], ['failed', 'its worker was gone when the daemon started again']);
    assert.deepEqual(leftovers(), []);
  });

  it('is stopped with the daemon: queued and working runs fail, and a waiting one stays', async () => {
    const queued = await box.call('run/start', { adapter: 'fake', prompt: 'a' }).catch(({ data }) => data.runId);
    const busy = await box.startStandIn([{ until: 'never' }]);
    const { runId: waiting } = await box.json('run', 'standIn', 'hello', '--keep');
    await working(busy);
    await box.json('send', busy, 'never delivered');
    await box.crewd(['stop']);
    await until('everything ends', () => box.processes().length === 0);

    const { runs } = await box.json('runs');
    assert.deepEqual(
      runs.map(({ runId, state }) => [runId, state]),
      [
        [queued, 'failed'],
        [busy, 'failed'],
        [waiting, 'waitingUser'],
      ],
    );
    assert.equal((await box.call('message/list', { runId: busy })).messages[1].deliveryState, 'failed');
    assert.equal((await box.json('result', waiting)).resultText, 'echo: hello');
  });
});
