import assert from 'node:assert/strict';
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inProcess, withManualClock } from '../support/in-process.js';
import { STAND_IN } from '../support/sandbox.js';

const DAY_MS = 86_400_000;
/** At this price, a call of `use` costs a dollar for each million tokens. */
const PRICES = { own: { input: 1, output: 1 } };

const emit = (key, usage, rest) => ({ emit: { type: 'usage', key, usage, ...rest } });
const use = (key, millions, model = 'own') => emit(key, { inputTokens: millions * 1e6 }, { model });

describe('cost', () => {
  let box;
  const configure = (layer) => box.useStandIn({}, { prices: PRICES, ...layer });
  const runOf = (runId) => box.call('run/get', { runId });
  const report = (params) => box.call('cost/report', params);
  const answered = async (steps) => {
    const runId = await box.startStandIn(steps);
    await box.answerOf(runId);
    return runId;
  };

  describe('an estimate', () => {
    beforeEach(() => {
      box = inProcess();
      configure();
    });

    it('prices each call at its own tier, with reads and writes of the cache at their rates', async () => {
      const usage = { inputTokens: 150_000, cachedInputTokens: 100_000, outputTokens: 1_000 };
      const call = (key) => emit(key, usage, { model: 'anthropic/claude-sonnet-4-5', cacheWriteTokens: 40_000 });
      // 10,000 at $3, 100,000 at $0.30, 40,000 at $3.75 and 1,000 at $15. Over 200,000 in a call, the rates rise.
      const run = await box.endedRun([call('a'), call('b'), call('b')]);
      assert.deepEqual([run.estimatedUsd, run.usage.costUsd], [2 * 0.225, null]);
    });

    it("prefers the config to the table, and falls back to the run's model", async () => {
      box.useStandIn({ model: 'gpt-5' }, { prices: { 'gpt-5': { input: 10, cachedInput: 1, output: 100 } } });
      const usage = { inputTokens: 3e6, cachedInputTokens: 2e6, outputTokens: 1e6 };
      assert.equal((await box.endedRun([emit('a', usage, { cacheWriteTokens: 5e5 })])).estimatedUsd, 112);
    });

    it('keeps the price that a call was made at, and outlives a broken config', async () => {
      const runId = await answered([use('a', 1)]);
      configure({ prices: { own: { input: 5, output: 5 } } });
      await box.act(runId, use('b', 1));
      const messageId = await box.send(runId, [{ until: 'broken' }, use('c', 1)]);
      configure({ prices: 'none' });
      box.release('broken');
      await box.answerOf(runId, messageId);
      assert.equal((await runOf(runId)).estimatedUsd, 11);
    });

    it('is unknown if any call has no price, until the config gives one', async () => {
      const run = await box.endedRun([use('a', 1), use('b', 2, 'constructor')]);
      await box.endedRun('reports nothing');
      assert.equal(run.estimatedUsd, undefined);
      const { total, unpriced } = await report();
      assert.deepEqual([total.cost, total.unknownRuns], [null, 2]);
      assert.deepEqual(
        unpriced.map(({ model }) => model),
        ['constructor', null],
      );
      configure({ prices: { constructor: { input: 2, output: 2 } } });
      const { cost, unknownRuns } = (await report()).total;
      assert.deepEqual([cost, unknownRuns], [{ usd: 5, isEstimate: true }, 1]);
    });
  });

  describe('a report', () => {
    const byDay = async (params) =>
      (await report({ by: 'day', timeZone: 'UTC', ...params })).groups.map(({ cost }) => cost?.usd);
    /** Sets the time of day to the next noon in UTC. */
    const nextNoon = () => box.clock.suspend(DAY_MS - ((box.clock.date() - DAY_MS / 2) % DAY_MS));
    const twoDays = async (first, second) => {
      nextNoon();
      const runId = await box.startStandIn([first, { until: 'later' }, second]);
      for (let step = 0; !(await runOf(runId)).usage.inputTokens && step < 100; step++) await box.advance(100);
      nextNoon();
      box.release('later');
      await box.answerOf(runId);
    };
    beforeEach(() => {
      box = withManualClock();
      configure();
    });

    it("counts what was spent in the period, by the caller's days", async () => {
      await twoDays(use('a', 1), use('b', 2));
      const { total } = await report({ since: new Date(box.clock.date() - DAY_MS / 2).toISOString() });
      assert.deepEqual([total.runs, total.inputTokens, total.cost], [1, 2e6, { usd: 2, isEstimate: true }]);
      assert.equal((await report({ since: new Date(box.clock.date() + 1).toISOString() })).total.runs, 0);
      assert.deepEqual(await byDay(), [2, 1]);
      const dateIn = async (timeZone) => (await report({ by: 'day', timeZone })).groups[0].key;
      assert.equal(await dateIn('UTC'), new Date(box.clock.date()).toISOString().slice(0, 10));
      assert.equal(await dateIn('Pacific/Kiritimati'), new Date(box.clock.date() + DAY_MS).toISOString().slice(0, 10));
      await assert.rejects(dateIn('Nowhere'), /no time zone "Nowhere"/);
    });

    it('adds up to a stated cost that is lower than the estimate before it', async () => {
      await twoDays(use('a', 4), emit('b', { inputTokens: 1, costUsd: 3 }));
      assert.deepEqual(await byDay(), [0, 3]);
      assert.deepEqual((await report()).total.cost, { usd: 3, isEstimate: false });
    });

    it('divides a cost that was priced afterwards by the tokens of each day', async () => {
      await twoDays(use('a', 1, 'new'), use('b', 3, 'new'));
      configure({ prices: { new: { input: 2, output: 2 } } });
      assert.deepEqual(await byDay(), [6, 2]);
    });
  });

  describe('its limit', () => {
    const hintOf = async (runId) => {
      const { commands } = (await box.call('inbox/list')).items.find((item) => item.runId === runId);
      return JSON.parse(/^crewd rpc run\/extend '(.*)'$/.exec(commands[0])[1]);
    };
    beforeEach(() => {
      box = inProcess();
      configure({ limits: { maxCostPerRun: 2 } });
    });

    for (const [kind, step, words] of [
      ['an estimated', use('a', 3), '~$3.00'],
      ['a stated', emit('a', { costUsd: 3 }), '$3.00'],
    ]) {
      it(`interrupts a run at ${kind} cost above it, until the command in the inbox extends it`, async () => {
        const runId = await answered([step, { until: 'never' }]);
        const { state, attention } = await runOf(runId);
        assert.deepEqual([state, attention.detail], ['paused', `it has cost ${words}, and its cap is $2.00`]);
        assert.deepEqual(await box.payloads(runId, 'costLimitExceeded'), [{ usedUsd: 3, limitUsd: 2 }]);
        await assert.rejects(box.call('run/extend', { runId, tokens: 5 }), /no token cap/);
        await assert.rejects(box.call('run/extend', { runId }), /nothing to add/);
        assert.equal((await box.call('run/extend', await hintOf(runId))).costLimitUsd, 4);
        assert.equal(await box.act(runId, { say: 'Going on.' }), 'Going on.');
      });
    }

    it('keeps a run that is over both limits paused until both are extended', async () => {
      configure({ limits: { maxCostPerRun: 2, maxTokensPerRun: 100 } });
      const runId = await answered([use('a', 3)]);
      assert.equal((await box.call('run/extend', await hintOf(runId))).state, 'paused');
      assert.equal((await box.call('run/extend', await hintOf(runId))).state, 'waitingUser');
    });

    it('pauses a run whose cost is unknown, at its second report or at the end of its turn', async () => {
      const runId = await answered([use('a', 0.1, 'new')]);
      assert.match((await runOf(runId)).attention.detail, /maxCostPerRun needs a price/);

      const busy = await box.startStandIn([
        use('a', 0.1, 'new'),
        { until: 'next' },
        use('b', 0.1, 'new'),
        { until: 'never' },
      ]);
      assert.equal((await box.runWhen(busy, 'it has used tokens', ({ usage }) => usage.inputTokens)).state, 'working');
      box.release('next');
      assert.equal((await box.answerOf(busy)).outcome, 'interrupted');

      configure({ prices: { new: PRICES.own } });
      await box.call('run/extend', await hintOf(runId));
      await box.act(runId, use('b', 0.1, 'new'));
      const { state, estimatedUsd } = await runOf(runId);
      assert.deepEqual([state, estimatedUsd], ['waitingUser', 0.2]);
    });

    it('refuses an adapter that does not report usage as it goes', async () => {
      const plugin = join(box.root, 'plugin');
      cpSync(STAND_IN, plugin, { recursive: true });
      const manifest = join(plugin, 'package.json');
      box.write(manifest, readFileSync(manifest, 'utf8').replace('perTurn', 'aggregate'));
      configure({ plugins: [plugin], limits: { maxCostPerRun: 2 } });
      await assert.rejects(box.startStandIn('hello'), /keep limits\.maxCostPerRun/);
    });
  });
});
