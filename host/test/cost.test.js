import assert from 'node:assert/strict';
import { sandbox } from './support/sandbox.js';

describe('crewd cost', () => {
  it('marks estimates, and says how to price what is unknown, within 80 columns', async () => {
    const box = await sandbox();
    box.useStandIn();
    const usage = { inputTokens: 123_456_789, cachedInputTokens: 100_000_000, outputTokens: 1_234_567 };
    for (const model of ['gpt-5', 'house-model']) {
      const runId = await box.startStandIn([{ emit: { type: 'usage', key: 'a', usage, model } }]);
      await box.call('run/wait', { runId });
    }
    // The zone has no name, and is not the daemon's.
    box.env.TZ = 'ABC-14';
    const { stdout } = await box.crewd(['cost', '--since', '1h', '--by', 'task']);
    assert.match(stdout, /^total +2 +247M +200M +2\.47M +~\$54\.17\+$/m);
    assert.match(stdout, /1 run of standIn: no price for house-model\n.*\n.*"prices": \{ "house-model"/);
    assert.deepEqual(
      stdout.split('\n').filter((line) => line.length > 80),
      [],
    );
    const spentAt = Date.parse((await box.events(undefined, 'adapterUsageEvent')).at(-1).timestamp);
    const { groups } = await box.json('cost', '--by', 'day');
    assert.equal(groups[0].key, new Date(spentAt + 14 * 3_600_000).toISOString().slice(0, 10));
  });
});
