import assert from 'node:assert/strict';
import { requireVendors } from '../../../host/test/support/sandbox.js';
import { FLAWS, SETUP_FLAWS } from '../broken/adapters.js';
import { checkCaught, narrowedTo, proveBroken } from '../broken/prove.js';

describe('conformance catches', () => {
  const flaws = Object.entries(FLAWS);

  // A failed core scenario refuses the whole adapter. Any other must cost it one capability and nothing more.
  for (const [name, flaw] of flaws.filter(([, { live, loses }]) => !live && loses)) {
    it(`an adapter that ${name}, in that scenario alone`, () => checkCaught('Adapter', name, flaw));
  }

  describe('with the real vendor', () => {
    requireVendors();
    for (const [name, flaw] of flaws.filter(([, { live }]) => live)) {
      const flags = ['--live', '--scripted', ...narrowedTo(flaw)];
      it(`an adapter that ${name}`, () => checkCaught('Adapter', name, flaw, flags));
    }

    for (const [name, { setup, complaint }] of Object.entries(SETUP_FLAWS)) {
      it(`an adapter that ${name}, in a set-up`, async () => {
        const report = await proveBroken('Adapter', name, ['--live', '--scripted', '--setup', setup]);
        assert.deepEqual(
          [report.status, report.passed, report.effectiveCapabilities],
          [1, false, report.declaredCapabilities],
        );
        assert.match(report.setups[0].detail, complaint);
      });
    }
  });
});
