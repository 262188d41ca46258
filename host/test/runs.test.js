import assert from 'node:assert/strict';
import { isAlive, sandbox } from './support/sandbox.js';

describe('runs', () => {
  let box;
  beforeEach(async () => {
    box = await sandbox();
    box.useStandIn();
  });

  it('fail on an adapter that is not installed, and the command lists those that are', async () => {
    const stderr = await box.refusal('run', 'cluade', 'hello');
    assert.match(stderr, /adapter_unavailable: no adapter named "cluade".*\nDid you mean claude\? Use one of claude/);
    assert.deepEqual(
      (await box.json('runs')).runs.map(({ state }) => state),
      ['failed'],
    );
  });

  it('name the install command of a vendor that is missing', async () => {
    const { stderr } = await box.crewd(['run', 'claude', 'hello'], { env: { PATH: '/nowhere' } });
    assert.match(stderr, /Claude Code was not found.*\nInstall it with `npm install -g @anthropic-ai\/claude-code`/);
  });

  it('have no result while working, and a wait that times out leaves them going', async () => {
    const runId = await box.startStandIn([{ say: 'partial' }, { until: 'go' }, { say: 'whole' }]);
    await box.runWhen(runId, 'it works', ({ state }) => state === 'working');
    await assert.rejects(box.call('run/result', { runId }), {
      code: -32602,
      message: `run ${runId} is not finished (state: working)`,
    });
    const { status, stdout } = await box.crewd(['wait', runId, '--timeout', '0.1', '--json']);
    assert.deepEqual([status, JSON.parse(stdout).timedOut, JSON.parse(stdout).resultText], [124, true, null]);
    box.release('go');
    assert.equal((await box.json('wait', runId)).resultText, 'whole');
    assert.equal((await box.crewd(['result', runId.slice(0, 6)])).stdout, 'whole\n');
  });

  it('end once', async () => {
    const { runId } = await box.json('run', 'standIn', 'hello', '--keep');
    const { pid } = await box.json('show', runId);
    assert.equal((await box.json('finish', runId, '--failed')).state, 'failed');
    assert.equal(isAlive(pid), false);
    await assert.rejects(box.call('run/cancel', { runId }), { code: -32100 });
    await assert.rejects(box.call('message/send', { runId, kind: 'followUp', payload: 'a' }), { message: /has ended/ });
    assert.equal((await box.json('result', runId)).resultText, 'echo: hello');
  });

  const settled = (outcome) => ({ emit: { type: 'turnEnded', outcome } });
  for (const [when, steps, state, reason] of [
    ['cleanly after a turn', [settled('normal'), { exit: 0 }], 'succeeded', /cleanly/],
    ['with a status', [settled('normal'), { exit: 7 }], 'failed', /status 7/],
    ['by a signal', [{ spawn: 'kill -9 $PPID' }, { until: 'never' }], 'failed', /SIGKILL/],
  ]) {
    it(`are ${state} when the vendor exits ${when}`, async () => {
      const run = await box.runWhen(await box.startStandIn(steps), 'it ends', ({ completedAt }) => completedAt);
      assert.equal(run.state, state);
      assert.match(run.reason, reason);
    });
  }

  it("fail with the vendor's own words when it exits at start, even with status 0", async () => {
    box.useStandIn({ extraArgs: ['--exit-at-start=0'] });
    const { status, stderr } = await box.crewd(['run', 'standIn', 'hello']);
    assert.equal(status, 1);
    assert.match(stderr, /before it received a prompt: stand-in: something is badly wrong/);
  });
});
