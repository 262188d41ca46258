import assert from 'node:assert/strict';
import { SCENARIOS } from '@crewd/conformance';
import { FLAWS as ADAPTER_FLAWS } from './broken/adapters.js';
import { FLAWS as DISPLAY_FLAWS } from './broken/displays.js';
import { checkCaught, narrowedTo } from './broken/prove.js';

describe('conformance catches', () => {
  const flaws = Object.entries(ADAPTER_FLAWS);

  it('a broken adapter in every scenario', () => {
    assert.deepEqual(new Set(flaws.map(([, { fails }]) => fails[0])), new Set(SCENARIOS.map(({ name }) => name)));
  });

  for (const [name, flaw] of flaws.filter(([, { live }]) => !live)) {
    it(`an adapter that ${name}`, () =>
      checkCaught('Adapter', name, { ...flaw, fails: flaw.fails.slice(0, 1) }, narrowedTo(flaw)));
  }

  for (const [name, flaw] of Object.entries(DISPLAY_FLAWS)) {
    it(`a display that ${name}`, () => checkCaught('Display', name, flaw));
  }
});
