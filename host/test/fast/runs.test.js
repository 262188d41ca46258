import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { RUN_STATES } from '@crewd/protocol';
import { canMove } from '../../dist/core/runs/state-machine.js';
import { inProcess, withManualClock } from '../support/in-process.js';

describe('runs', () => {
  let box;
  beforeEach(() => (box = inProcess()));

  it('move only as the protocol says', () => {
    const next = (from) => RUN_STATES.filter((to) => canMove(from, to)).join(' ');
    assert.equal(next('queued'), 'starting failed cancelled');
    assert.equal(next('starting'), 'working failed cancelled lost');
    assert.equal(next('working'), 'waitingUser waitingPeer paused succeeded failed cancelled lost');
    assert.equal(next('paused'), 'working waitingUser waitingPeer succeeded failed cancelled lost');
    assert.deepEqual(['succeeded', 'failed', 'cancelled', 'lost'].map(next), ['', '', '', '']);
  });

  it('stay queued on an adapter that is not installed, and hold no place', async () => {
    box.useStandIn({}, { limits: { maxConcurrentWorkers: 1 } });
    const { taskId } = await box.call('task/upsert');
    const { workerId } = await box.call('worker/create', { fingerprint: 'sha256:smoke', adapter: 'fake' });
    const error = await box.call('run/submit', { taskId, workerId, prompt: 'smoke test' }).catch((thrown) => thrown);
    assert.equal(error.code, -32005);
    assert.match(error.message, /^adapter_unavailable/);
    const { runs } = await box.call('run/list', { taskId });
    assert.deepEqual(
      runs.map(({ runId, state }) => [runId, state]),
      [[error.data.runId, 'queued']],
    );
    const { deliveryState } = await box.call('message/send', {
      runId: error.data.runId,
      kind: 'question',
      payload: 'Well?',
    });
    assert.equal(deliveryState, 'recorded');
    await assert.rejects(box.call('run/finish', { runId: error.data.runId }), { code: -32100 });

    assert.equal((await box.endedRun('hello')).state, 'succeeded');
  });

  it('need a profile for an installed adapter, and profiles are named by their content', async () => {
    await assert.rejects(box.call('worker/create', { fingerprint: 'f', adapter: 'standIn' }), { code: -32007 });
    const profile = await box.call('profile/register', { model: 'm', adapter: 'standIn' });
    assert.equal(
      profile.fingerprint,
      `sha256:${createHash('sha256').update('{"adapter":"standIn","model":"m"}').digest('hex')}`,
    );
    assert.equal((await box.call('profile/register', { adapter: 'standIn', model: 'm' })).profileId, profile.profileId);
    const { workerId } = await box.call('worker/create', { profileId: profile.profileId });
    assert.deepEqual((await box.call('worker/get', { workerId })).profileRef, {
      id: profile.profileId,
      fingerprint: profile.fingerprint,
      adapter: 'standIn',
      model: 'm',
    });
  });

  it('are listed in pages', async () => {
    const made = [];
    for (const prompt of ['a', 'b', 'c'])
      made.push(await box.call('run/start', { adapter: 'fake', prompt }).catch(({ data }) => data.runId));
    const first = await box.call('run/list', { limit: 2 });
    const second = await box.call('run/list', { limit: 2, cursor: first.nextCursor });
    assert.deepEqual(
      [...first.runs, ...second.runs].map(({ runId }) => runId),
      made,
    );
    assert.equal(second.nextCursor, null);
  });

  it('store nothing when they are refused', async () => {
    const before = await box.events();
    await assert.rejects(box.startStandIn('é'.repeat(600_000)), {
      code: -32602,
      message: /1200000 bytes, over the limit of 1048576/,
    });
    await assert.rejects(box.startStandIn(' \n'), { code: -32602, message: /is empty/ });
    await assert.rejects(box.startStandIn('a', { taskId: crypto.randomUUID() }), { code: -32602, message: /no task/ });
    assert.deepEqual(await box.events(), before);
  });

  it('are admitted up to the ceiling exactly, and a settled one frees its place', async () => {
    box.useStandIn({}, { limits: { maxConcurrentWorkers: 2, maxLiveSessions: 3 } });
    await box.connect();
    const tries = await Promise.allSettled(Array.from({ length: 6 }, () => box.startStandIn([{ until: 'go' }])));
    const admitted = tries.flatMap(({ value }) => value ?? []);
    assert.equal(admitted.length, 2);
    for (const { reason } of tries.filter(({ status }) => status === 'rejected')) {
      assert.deepEqual([reason.code, reason.message], [-32102, 'concurrency ceiling 2 reached; 2 active runs']);
    }
    assert.equal((await box.call('worker/list')).workers.length, 2);
    box.release('go');
    for (const runId of admitted) await box.call('run/wait', { runId });
    await box.startStandIn('third');
    await assert.rejects(box.startStandIn('fourth'), { code: -32102, message: /live session limit 3/ });
    assert.equal(await box.act(admitted[0], { say: 'more' }), 'more');
  });

  it('give a leader no more than the configured permission mode', async () => {
    const leader = await box.connect({ role: 'leader', instanceId: 'leader' });
    const refusal = { code: -32602, message: /may not ask for the permission mode max/ };
    const maxProfile = { adapter: 'standIn', permissionEnvelope: { mode: 'max' } };
    await assert.rejects(leader.call('run/start', { adapter: 'standIn', prompt: 'a', permissionMode: 'max' }), refusal);
    await assert.rejects(leader.call('profile/register', maxProfile), refusal);
    const { runId } = await box.endedRun('a', { permissionMode: 'max' });
    await assert.rejects(leader.call('run/retry', { priorRunId: runId }), refusal);
    const narrow = await leader.call('run/start', { adapter: 'standIn', prompt: 'a', permissionMode: 'readonly' });
    await leader.call('run/wait', { runId: narrow.runId });
    assert.deepEqual(
      box.logged('env').map(({ LAUNCH }) => JSON.parse(LAUNCH).permissionMode),
      ['max', 'readonly'],
    );
  });

  it('are retried on the same task, with the earlier prompt only if it was journaled whole', async () => {
    const first = { runId: await box.startStandIn('plain words') };
    await box.answerOf(first.runId);
    await assert.rejects(box.call('run/retry', { priorRunId: first.runId }), { code: -32100 });
    await box.call('run/cancel', { runId: first.runId });
    const retry = await box.call('run/retry', { priorRunId: first.runId });
    assert.equal(retry.taskId, (await box.call('run/get', { runId: first.runId })).taskId);
    assert.equal((await box.answerOf(retry.runId)).resultText, 'echo: plain words');
    const secret = await box.endedRun(`use sk-${'a1'.repeat(12)}`);
    await assert.rejects(box.call('run/retry', { priorRunId: secret.runId }), { code: -32602, message: /redacted/ });
  });

  it('wait for a first message when they are given no prompt', async () => {
    const { profileId } = await box.call('profile/register', { adapter: 'standIn' });
    const [{ workerId }, { taskId }] = [await box.call('worker/create', { profileId }), await box.call('task/upsert')];
    const { runId } = await box.call('run/submit', { taskId, workerId });
    await box.runWhen(runId, 'it waits', ({ state }) => state === 'waitingUser');
    assert.equal(await box.act(runId, { say: 'now' }), 'now');
  });

  const settled = (outcome) => ({ emit: { type: 'turnEnded', outcome } });
  for (const [when, steps, state, reason] of [
    ['cleanly after a turn', [settled('normal'), { exit: 0 }], 'succeeded', /cleanly/],
    ['cleanly in mid-turn', [{ exit: 0 }], 'failed', /middle of a turn/],
    ['cleanly after an error', [settled('quota'), { exit: 0 }], 'failed', /API error/],
  ]) {
    it(`are ${state} when the vendor exits ${when}`, async () => {
      const run = await box.runWhen(await box.startStandIn(steps), 'it ends', ({ completedAt }) => completedAt);
      assert.equal(run.state, state);
      assert.match(run.reason, reason);
    });
  }

  it('only journal a timeout, once, until the leader answers it', async () => {
    box = withManualClock();
    box.useStandIn({}, { limits: { inactivityTimeoutSec: 10, totalTimeoutSec: 20 } });
    const runId = await box.startStandIn([{ until: 'go' }]);
    const timeoutsAfter = async (ms) => {
      await box.advance(ms);
      return (await box.payloads(runId, 'workerTimeout')).map(({ kind }) => kind);
    };
    assert.deepEqual([await timeoutsAfter(9_000), await timeoutsAfter(41_000)], [[], ['inactivity', 'total']]);
    const { state, messageId } = await box.call('run/timeoutAck', { runId, decision: 'nudge' });
    assert.equal(state, 'working');
    assert.deepEqual((await timeoutsAfter(25_000)).slice(2), ['inactivity', 'total']);
    box.release('go');
    assert.match((await box.answerOf(runId, messageId)).resultText, /What is your status/);
    assert.equal((await box.answerOf(runId)).turn, 1);
    assert.equal((await box.call('run/timeoutAck', { runId, decision: 'abort' })).state, 'cancelled');
    await assert.rejects(box.call('run/timeoutAck', { runId, decision: 'extend' }), { code: -32100 });
  });

  it('are not timed out again by the next daemon, once the timeout has been dismissed', async () => {
    box = withManualClock();
    box.useStandIn({}, { limits: { inactivityTimeoutSec: 10 } });
    const runId = await box.startStandIn([{ until: 'never' }]);
    await box.advance(15_000);
    await box.leaveWorkers();
    await box.call('inbox/dismiss', { id: (await box.call('inbox/list')).items[0].id });
    await box.advance(30_000);
    assert.deepEqual(
      [(await box.events(runId, 'workerTimeout')).length, (await box.call('inbox/list')).items],
      [1, []],
    );
  });
});
