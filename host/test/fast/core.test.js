import assert from 'node:assert/strict';
import { CORE } from '../../dist/core/index.js';
import { Jobs } from '../../dist/core/jobs.js';
import { Journal } from '../../dist/core/journal/journal.js';
import { Records } from '../../dist/core/journal/records.js';
import { Database } from '../../dist/core/journal/database.js';
import { ALL_FEATURES } from '../../dist/daemon/features.js';
import { inProcess } from '../support/in-process.js';
import { gate } from '../support/sandbox.js';

const hasCode = (code) => (error) => (assert.equal(error.data?.code, code, error.message), true);

describe('core', () => {
  it('runs a real worker with no feature: a prompt, an approval, a restart, a follow-up and the end', async () => {
    const box = inProcess({ features: [CORE], hasRealKeepers: true });
    const runId = await box.startStandIn([{ ask: 'may I' }], { workspaceMode: 'isolated' });
    const { approvalId } = await box.attention(runId, 'approval');
    await box.leaveWorkers();
    await box.call('approval/decide', { approvalId, decision: 'approve' });
    assert.equal(await box.act(runId, { say: 'still here' }), 'still here');
    assert.equal((await box.call('run/result', { runId, turn: 1 })).resultText, 'decision: approve');
    assert.equal(await box.act(runId, { run: 'printf %s "$TOOLS"' }), 'null');
    assert.equal((await box.call('run/finish', { runId })).state, 'succeeded');
    await assert.rejects(box.call('inbox/list'), hasCode('method_not_found'));
  });

  it('starts the services in order, and stops them in reverse', async () => {
    const steps = [];
    const serviceNamed = (name) =>
      class {
        start = () => void steps.push(`start ${name}`);
        stop = () => void steps.push(`stop ${name}`);
        drain = async () => void steps.push(`drain ${name}`);
        close = () => void steps.push(`close ${name}`);
      };
    const box = inProcess({ features: [CORE, { name: 'mine', services: ['a', 'b'].map(serviceNamed) }] });
    await box.call('runtime/status');
    await box.stopDaemon();
    assert.deepEqual(steps, ['start a', 'start b', 'stop b', 'stop a', 'drain a', 'drain b', 'close b', 'close a']);
  });

  it('journals its stop last, although a notice fails after the workers have stopped', async () => {
    const box = inProcess();
    box.useStandIn({}, { notify: { command: 'sleep 0.2; exit 1' } });
    await box.startStandIn([{ until: 'never' }]);
    await box.stopDaemon();
    const types = (await box.events()).map(({ event }) => event.type);
    assert.deepEqual(types.slice(-3), ['diagnostic', 'runtimeStopping', 'runtimeStarted']);
  });

  it('answers a change although a listener throws', async () => {
    const box = inProcess();
    (await box.service(Journal)).onCommit(() => assert.fail('a listener has tripped'));
    const { taskId } = await box.call('task/upsert');
    assert.equal((await box.call('task/get', { taskId })).taskId, taskId);
  });

  it('has a feature that claims each table, so that retention misses none', () => {
    const database = Database.scratch();
    const sql = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT IN ('events', 'sqlite_sequence')";
    const claimed = ALL_FEATURES.flatMap(({ tables = [] }) => tables.map(({ name }) => name));
    assert.deepEqual(new Set(claimed), new Set(database.statement(sql).pluck().all()));
  });

  it('refuses a query that lacks a value, which would match every record', () => {
    assert.throws(() => new Records(Database.scratch()).pendingMessages(undefined), /has no value for run_id/);
  });

  describe('starting a worker', () => {
    it('resumes only one of three stopped runs under a limit of one live worker', async () => {
      const box = inProcess();
      const runs = [await box.idleRun(), await box.idleRun(), await box.idleRun()];
      await box.stopDaemon();
      box.useStandIn({}, { limits: { maxConcurrentWorkers: 1, maxLiveSessions: 1 } });
      const sent = await Promise.allSettled(runs.map(({ runId }) => box.send(runId, 'more')));
      assert.deepEqual(
        sent.flatMap(({ reason }) => reason?.code ?? []),
        [-32102, -32102],
      );
      assert.equal((await box.call('runtime/status')).activeRuns, 1);
    });

    it('counts a resumed worker against the limits, and stores nothing when it refuses one', async () => {
      const box = inProcess();
      box.useStandIn({}, { limits: { maxConcurrentWorkers: 1, maxLiveSessions: 1 } });
      const { runId } = await box.idleRun();
      await box.stopDaemon();
      const other = await box.startStandIn([{ until: 'go' }]);
      const resume = () => box.call('message/send', { runId, kind: 'followUp', payload: 'more' });
      await assert.rejects(resume(), hasCode('too_many_workers'));
      box.release('go');
      await box.call('run/wait', { runId: other });
      await assert.rejects(resume(), hasCode('too_many_sessions'));
      assert.equal((await box.call('message/list', { runId })).messages.length, 1);
      await box.call('run/finish', { runId: other });
      assert.equal(await box.act(runId, { say: 'back' }), 'back');
    });
  });

  it('gives each kind of refusal its own code, under the released number and reason', async () => {
    const box = inProcess();
    const [owner, rival] = await Promise.all(
      ['a', 'b'].map((instanceId) => box.connect({ role: 'leader', instanceId })),
    );
    const { runId } = await owner.call('run/start', { adapter: 'standIn', prompt: '[{"until":"never"}]' });
    const refusalOf = (call) => call.then(assert.fail, ({ code, data }) => [code, data.reason, data.code]);
    const refusals = [
      await refusalOf(box.call('run/get', { runId: crypto.randomUUID() })),
      await refusalOf(box.call('run/result', { runId })),
      await refusalOf(rival.call('run/cancel', { runId })),
      await refusalOf(box.call('run/get', {})),
    ];
    box.configure({ limits: 'none' });
    refusals.push(await refusalOf(box.startStandIn('hello')));
    const codes = ['not_found', 'run_busy', 'not_owner', 'bad_params', 'bad_config'];
    assert.deepEqual(
      refusals,
      codes.map((code) => [-32602, 'invalid_params', code]),
    );
  });
});

describe('jobs', () => {
  it('take turns by key, also after one has failed', async () => {
    const [jobs, order, first] = [new Jobs(), [], gate()];
    const failing = jobs.exclusively('run:a', () => first.then(() => Promise.reject(new Error('no'))));
    const next = jobs.exclusively('run:a', async () => order.push('same key'));
    await jobs.exclusively('run:b', async () => order.push('other key'));
    first.open();
    await Promise.all([assert.rejects(failing), next]);
    assert.deepEqual(order, ['other key', 'same key']);
  });

  it('keep the daemon busy until the last has ended', async () => {
    const [jobs, work] = [new Jobs(), gate()];
    const [letGo, job] = [jobs.hold(), jobs.cancellable('run:a', () => work)];
    letGo();
    assert.equal(jobs.isBusy, true);
    work.open();
    await job;
    assert.equal(jobs.isBusy, false);
  });

  it('are cancelled and awaited at a stop, after which none begins', async () => {
    const jobs = new Jobs();
    let hasEnded = false;
    const untilAborted = (signal) =>
      new Promise((resolve) => (signal.aborted ? resolve() : signal.addEventListener('abort', resolve)));
    void jobs.exclusively('run:a', () => jobs.cancellable('run:a', untilAborted).then(() => (hasEnded = true)));
    await jobs.stop();
    assert.equal(hasEnded, true);
    await assert.rejects(jobs.exclusively('run:b', assert.fail), hasCode('daemon_stopping'));
  });
});
