import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { requireVendors, sandbox, until } from '../support/sandbox.js';
import { crewdInTerminal } from '../support/terminal.js';
import { codexSandbox, submit } from '../vendors/codex-support.js';

/** One scripted call has 1,500 fresh tokens, 22,500 from the cache and 180 of output. */
const prices = { scripted: { input: 1_000, cachedInput: 100, output: 10_000 } };
const CALL_USD = 5.55;

describe('the cost of a run on a real vendor', () => {
  requireVendors();
  const script = () => ({ text: 'Done.' });

  for (const [vendor, delivery, isEstimate] of [
    ['claude', 'channel', false],
    ['claude', 'paste', true],
    ['codex', 'channel', true],
    ['codex', 'paste', true],
    ['copilot', 'channel', true],
    ['copilot', 'paste', true],
    ['omp', 'auto', false],
  ]) {
    it(`is ${isEstimate ? 'estimated' : 'stated'} for ${vendor} with delivery ${delivery}`, async () => {
      const box = await sandbox({ vendors: [vendor], script });
      // Claude Code names its model only by an alias in the run, so the price must come from what it reports.
      const model = vendor === 'claude' && delivery === 'paste' ? 'haiku' : undefined;
      box.configure({ prices, limits: { maxCostPerRun: 100 }, adapters: { [vendor]: { delivery, model } } });
      const { state } = await box.json('run', vendor, 'Say done', '--keep');
      const { cost } = (await box.json('cost')).total;
      assert.deepEqual([state, cost?.isEstimate], ['waitingUser', isEstimate]);
      if (isEstimate && vendor !== 'claude') assert.equal(cost.usd, CALL_USD);
      else assert.ok(cost.usd > 0);
    });
  }

  it('is estimated for a model that omp has no price for', async () => {
    const box = await sandbox({ vendors: ['omp'], script });
    const file = join(box.home, '.omp/agent/models.yml');
    box.write(file, readFileSync(file, 'utf8').replace('"input":1,"output":2', '"input":0,"output":0'));
    box.configure({ prices });
    await box.json('run', 'omp', 'Say done');
    assert.deepEqual((await box.json('cost')).total.cost, { usd: CALL_USD, isEstimate: true });
  });

  it('follows a change of model in the pane of Codex', async () => {
    const box = await codexSandbox({ script });
    box.configure({ prices });
    const { runId } = await box.json('run', 'codex', 'Say done', '--keep');
    const terminal = crewdInTerminal(box, ['attach', runId]);
    await terminal.shows(/Done\./);
    await submit(terminal, '/model');
    await terminal.shows(/Select Model/);
    terminal.type('\r');
    await terminal.shows(/Select Reasoning/);
    terminal.type('\r');
    await terminal.shows(/Model changed/);
    await box.json('send', runId, 'Again');
    await until('the turn ends', async () => (await box.json('wait', runId)).outcome);
    const { model } = box.model.requests.at(-1);
    const { total, unpriced } = await box.json('cost');
    assert.equal(total.inputTokens, 48_000);
    // The other model is either in the table, at far lower prices, or unknown.
    assert.ok(total.cost ? total.cost.usd < CALL_USD + 1 : unpriced[0].model === model);
    terminal.type('\x1d');
    await terminal.exited;
  });
});
