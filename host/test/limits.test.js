import assert from 'node:assert/strict';
import { sandbox } from './support/sandbox.js';

describe("a run's limits", () => {
  let box;
  beforeEach(async () => (box = await sandbox()));

  it('interrupt and pause a run over its tokens, and hold its messages until it is extended', async () => {
    box.useStandIn({}, { limits: { maxTokensPerRun: 100 } });
    const usage = { type: 'usage', key: 'a', usage: { inputTokens: 120, outputTokens: 30 } };
    const { status, stderr } = await box.crewd(['run', 'standIn', JSON.stringify([{ emit: usage, until: 'never' }])]);
    const [{ runId }] = (await box.call('run/list')).runs;
    assert.equal(status, 1);
    assert.match(stderr, /interrupted: it has used 150 tokens, and its cap is 100/);
    assert.deepEqual(await box.payloads(runId, 'budgetExceeded'), [{ used: 150, limit: 100 }]);

    await box.json('send', runId, 'go on');
    await box.killDaemon();
    const { state, attention, deliveryState } = await box.call('run/wait', { runId });
    assert.deepEqual([state, attention.kind, deliveryState], ['paused', 'budget', 'recorded']);
    assert.equal((await box.call('run/extend', { runId, tokens: 50 })).tokenLimit, 200);
    const answer = await box.json('wait', runId);
    assert.deepEqual([answer.resultText, answer.state, answer.attention], ['echo: go on', 'waitingUser', null]);
  });
});
