import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Jobs } from '../../dist/core/jobs.js';
import { inProcess, withManualClock } from '../support/in-process.js';
import { quota, withPlans } from '../support/plans.js';
import { until } from '../support/sandbox.js';

const ONE_PLACE = { limits: { maxConcurrentWorkers: 1 } };
const SECRET = 'a-very-private-value-0123456789';

describe('the queue', () => {
  let box;
  const runOf = (runId) => box.call('run/get', { runId });
  const queue = (prompt, params) => box.startStandIn(prompt, { queue: true, ...params });
  const fill = async () => box.runWhen(await box.startStandIn([{ until: 'go' }]), 'it works', ({ turns }) => turns > 0);
  const waitsFor = (runId, why) =>
    box.runWhen(runId, `it waits: ${why}`, ({ state, reason }) => state === 'queued' && why.test(reason));
  const answerOf = async (runId) => (await box.answerOf(runId)).resultText;

  beforeEach(() => (box = withPlans(inProcess(), ONE_PLACE)));

  it('starts runs in order as the place frees up, and says why they wait', async () => {
    await fill();
    await assert.rejects(box.startStandIn('refused'), /concurrency ceiling 1 reached/);
    const runIds = [await queue('one', { name: 'one' }), await queue('never'), await queue('two')];
    assert.match((await box.call('run/overview')).runs.at(-1).note, /waits for a free place/);
    await assert.rejects(box.send('one', 'more'), /still queued/);
    await box.call('run/cancel', { runId: runIds[1] });
    box.release('go');
    assert.equal(await answerOf(runIds[2]), 'echo: two');
    assert.deepEqual(box.logged('prompt').slice(1), ['one', 'two']);
    assert.equal(box.logged('env').at(-1).CREW_PORT, String((await runOf(runIds[2])).port));
  });

  it('gives the place of a worker that waits for a person to another, but only from the queue', async () => {
    await box.attention(await box.startStandIn([{ ask: 'may I' }]), 'approval');
    await assert.rejects(box.startStandIn('refused'), /concurrency ceiling/);
    assert.equal(await answerOf(await queue('next')), 'echo: next');
  });

  it('refuses at once what could never start', async () => {
    await assert.rejects(queue('x', { adapter: 'standin2' }), /no adapter named/);
    await assert.rejects(queue('x', { base: 'nowhere' }), /no commit "nowhere"/);
    const shared = await box.idleRun();
    await assert.rejects(queue('x', { afterRunIds: [shared.runId] }), /works in the checkout itself/);
    const { runId } = await box.work('touch a');
    await assert.rejects(queue('x', { afterRunIds: [runId], base: 'main' }), /on top of its work/);
    assert.equal((await box.call('run/list')).runs.length, 2);
  });

  it('stops an idle worker of its own when the live workers are at their limit', async () => {
    box.useStandIns({ limits: { maxConcurrentWorkers: 1, maxLiveSessions: 2 } });
    const own = await box.idleRun();
    const runIds = [await queue('one'), await queue('two'), await queue('three')];
    assert.equal(await answerOf(runIds[2]), 'echo: three');
    assert.notEqual((await runOf(own.runId)).attachSocket, null);
    await box.call('run/finish', { runId: runIds[2] });
    assert.equal(await box.act(runIds[0], { say: 'still here' }), 'still here');
  });

  it('continues a conversation when its turn comes', async () => {
    const first = await box.endedRun('first');
    await fill();
    const { runId } = await box.call('run/retry', {
      priorRunId: first.runId,
      resume: true,
      prompt: 'more',
      queue: true,
    });
    box.release('go');
    assert.deepEqual([await answerOf(runId), box.logged('env').at(-1).SESSION], ['echo: more', first.vendorSessionId]);
  });

  describe('with --after', () => {
    it('starts on top of the landed work, on whatever branch that is, and lands there', async () => {
      box.git('branch', 'side');
      const first = await queue([{ run: 'echo one > a' }], { workspaceMode: 'isolated', name: 'first' });
      const second = await queue([{ run: 'cp a b' }], { afterRunIds: ['first'] });
      await box.answerOf(first);
      await waitsFor(second, /work of run first to land/);
      await box.landed({ runId: first }, { onto: 'side' });
      await box.answerOf(second);
      assert.equal((await box.landed({ runId: second })).onto, 'side');
      assert.equal(box.onBranch('b', 'side'), 'one\n');
    });

    it('goes on after a run that changed nothing, and fails after one whose work is released', async () => {
      const [empty, dropped] = [await box.openWork('true'), await box.work('touch a')];
      const [next, never] = [
        await queue('next', { afterRunIds: [empty.runId] }),
        await queue('x', { afterRunIds: [dropped.runId] }),
      ];
      await box.call('run/finish', { runId: empty.runId });
      assert.equal(await answerOf(next), 'echo: next');
      await box.call('workspace/release', { leaseId: dropped.leaseId });
      assert.match(
        (await box.runWhen(never, 'it fails', ({ state }) => state === 'failed')).reason,
        /is gone, and did not land/,
      );
    });
  });

  describe('when the daemon has stopped', () => {
    it('holds its runs with one inbox item, and resumes them with their exact prompts', async () => {
      await fill();
      const callerEnv = { ...box.env, MY_TOKEN: SECRET };
      const runIds = [await queue(`use ${SECRET}`, { callerEnv }), await queue('two')];
      await box.stopDaemon();
      assert.deepEqual(
        (await box.inbox()).map(({ kind, commands }) => [kind, commands]),
        [['queue', ['crewd plan resume']]],
      );
      assert.equal((await box.call('queue/wait', { runId: runIds[0] })).isStopped, true);
      assert.equal((await box.service(Jobs)).isBusy, false);
      assert.ok(!readFileSync(box.paths.database, 'latin1').includes(SECRET));

      await box.call('queue/resume', { callerEnv });
      await box.answerOf(runIds[1]);
      assert.deepEqual(box.logged('prompt').slice(1), [`use ${SECRET}`, 'two']);
      assert.deepEqual([await box.inbox(), readdirSync(join(box.paths.directory, 'queue'))], [[], []]);
    });

    for (const [when, block] of [
      [
        'its workspace was being prepared',
        () => box.useStandIns({ workspace: { prepare: [{ name: 'wait', command: 'touch ~/begun; sleep 60' }] } }),
      ],
      ['its worker had not got the prompt', () => (box.faults.dialogAtStart = 'Do you agree?')],
    ]) {
      it(`keeps a run that was starting, if ${when}`, async () => {
        block();
        const runId = await queue('hello', { workspaceMode: 'isolated' });
        await until('it is under way', async () => (await runOf(runId)).pid ?? readdirSync(box.home).includes('begun'));
        await box.stopDaemon();
        box.faults = {};
        box.useStandIns();
        await waitsFor(runId, /was stopped/);
        await box.call('queue/resume');
        assert.deepEqual([await answerOf(runId), box.logged('prompt')], ['echo: hello', ['hello']]);
      });
    }
  });

  describe('with an adapter that is out of quota', () => {
    beforeEach(() => (box = withPlans(withManualClock(), ONE_PLACE)));

    it('waits for the reset, even through the machine sleeping, and keeps the daemon up', async () => {
      const { runId } = await box.endedRun([quota(box.clock.date() + 3_600_000)]);
      const [waiting, other] = [await queue('later'), await queue('now', { adapter: 'other' })];
      await box.answerOf(other);
      await box.call('run/finish', { runId: other });
      await waitsFor(waiting, new RegExp(`standIn is out of quota until ${(await runOf(runId)).quotaResetsAt}`));
      assert.equal((await box.service(Jobs)).isBusy, true);
      box.clock.suspend(3_600_000);
      await box.advance(30_000);
      assert.equal(await answerOf(waiting), 'echo: later');
    });

    it('holds the rest if no reset is known', async () => {
      const first = await box.startStandIn([{ until: 'go' }, quota()]);
      const runId = await queue('later');
      box.release('go');
      await box.answerOf(first);
      await waitsFor(runId, /no known reset/);
      await box.advance(1);
      await box.call('queue/resume');
      assert.equal(await answerOf(runId), 'echo: later');
    });
  });
});
