import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inProcess, withManualClock } from '../support/in-process.js';
import { gate, until } from '../support/sandbox.js';

describe('cancelling a run as it starts', () => {
  let box;
  beforeEach(() => (box = inProcess()));

  /** Starts a run, cancels it once `reached` has resolved, and checks that its worker got no prompt. */
  async function cancelAt(reached, afterwards = () => undefined) {
    const newRunId = randomUUID();
    await box.call('runtime/status');
    const starting = box.startStandIn('do the job', { newRunId, workspaceMode: 'isolated' }).catch((error) => error);
    await reached?.();
    const cancelling = box.call('run/cancel', { runId: newRunId });
    await until('it has ended', async () => (await box.call('run/list')).runs[0]?.completedAt);
    afterwards();
    assert.equal((await cancelling).state, 'cancelled');
    const [outcome, { reason }] = [await starting, await box.call('run/get', { runId: newRunId })];
    assert.deepEqual([reason, box.logged('prompt')], ['cancelled by the operator', []]);
    return outcome;
  }

  const hasBegun = () => until('it has begun', () => existsSync(join(box.home, 'begun')));
  const blocking = () => `touch ${box.home}/begun; exec sleep 600`;

  it('holds before the run is stored', async () => {
    assert.equal((await cancelAt()).data.code, 'start_cancelled');
  });

  it('holds while git fills its workspace', async () => {
    box.write('.gitattributes', 'README.md filter=slow\n');
    box.git('add', '.');
    box.git('commit', '--message', 'Add a filter');
    box.git(
      'config',
      'filter.slow.smudge',
      `touch ${box.home}/begun; while [ -e ${box.home}/begun ]; do sleep 0.05; done`,
    );
    assert.equal((await cancelAt(hasBegun)).data.code, 'start_cancelled');
    assert.deepEqual(readdirSync(box.paths.workspaces), []);
  });

  it('holds during a prepare step', async () => {
    box.useStandIn({}, { workspace: { prepare: [{ name: 'slow', command: blocking() }] } });
    assert.equal((await cancelAt(hasBegun)).data.code, 'start_cancelled');
    assert.deepEqual(readdirSync(box.paths.workspaces), []);
  });

  it('holds while its keeper starts', async () => {
    const [reached, goOn] = [gate(), gate()];
    const spawn = box.keepers.spawn.bind(box.keepers);
    box.keepers.spawn = async (socket) => {
      reached.open();
      await goOn;
      return spawn(socket);
    };
    await cancelAt(() => reached, goOn.open);
  });

  it('refuses an id that is taken', async () => {
    const { runId: newRunId } = await box.idleRun();
    await assert.rejects(box.startStandIn('again', { newRunId }), ({ data }) => data.code === 'already_set');
  });
});

describe("a run's end", () => {
  let box;
  beforeEach(() => (box = withManualClock()));

  it('keeps the cause of a failed turn, with the way to go on', async () => {
    const quota = { type: 'turnEnded', outcome: 'quota', detail: 'no credit', resetsAt: Date.UTC(2031, 0, 1) };
    const runId = await box.startStandIn([{ emit: quota }]);
    await box.answerOf(runId);
    await box.call('run/finish', { runId, outcome: 'failed' });
    assert.match(
      (await box.call('run/get', { runId })).reason,
      /^the turn ended because a quota ran out, until 2031-01-01.*: no credit; `crewd run standIn --continue \w{8} TEXT`/,
    );
  });

  it('comes at once for an adapter that is misspelt, unless the run was submitted', async () => {
    const { remedy, data } = await box.call('run/start', { adapter: 'cluade', prompt: 'hi' }).catch((error) => error);
    assert.match(remedy, /^Did you mean claude\?/);
    assert.deepEqual((await box.call('run/list', { ended: false })).runs, []);
    await assert.rejects(box.send(data.runId, 'more'), /has ended/);
  });

  it('is not made twice, and the second try says so', async () => {
    const { runId, leaseId } = await box.endedRun('hello', { workspaceMode: 'isolated' });
    await box.call('workspace/release', { leaseId });
    for (const method of ['run/finish', 'run/cancel'])
      await assert.rejects(box.call(method, { runId }), { code: -32100, message: `run ${runId} has already finished` });
    await assert.rejects(box.call('run/cancel', { runId, scope: 'turn' }), /has ended/);
    await assert.rejects(box.call('workspace/release', { leaseId }), /was already released$/);
  });

  describe('when its adapter throws', () => {
    const resultOf = async (runId) => {
      const { outcome, resultText, reason } = await box.call('run/wait', { runId, timeoutMs: 1 });
      assert.deepEqual([outcome, resultText], ['unreadable', null]);
      assert.match(reason, /^plugin .* failed in interpret: the interpreter tripped/);
    };

    it('passes no earlier text off as the answer, names the plugin, and logs its stack', async () => {
      const runId = await box.startStandIn([{ say: 'Let me look.' }, { emit: 'throw' }]);
      await box.settle();
      await resultOf(runId);
      assert.match(readFileSync(box.paths.log, 'utf8'), /plugin_failed.*at .*stand-in\/adapter\.js:\d+/);
    });

    it('does not wait for ever for an end that it may have missed', async () => {
      const runId = await box.startStandIn([{ emit: 'throw' }, { until: 'never' }]);
      await box.advance(8_000);
      assert.equal((await box.call('run/get', { runId })).state, 'working');
      await box.advance(4_000);
      await resultOf(runId);
    });

    it('fails a run whose worker never got ready', async () => {
      box.faults.dialogAtStart = 'Loading';
      const runId = await box.startStandIn('hello');
      (await box.keeperOfRun(runId)).vendor.emit('throw');
      await box.settle();
      const { state, reason } = await box.call('run/get', { runId });
      assert.deepEqual([state, /^plugin .* failed in interpret/.test(reason)], ['failed', true]);
    });
  });
});
