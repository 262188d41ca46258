import assert from 'node:assert/strict';
import { SCENARIOS } from '@crewd/conformance';
import { requireVendors, sandbox, VENDORS } from '../support/sandbox.js';

/** The way that is not the vendor's default. */
const OTHER_WAY = { claude: 'paste', codex: 'paste', copilot: 'channel' };

async function prove(box, vendor, ...flags) {
  const { status, stdout, stderr } = await box.crewd([
    'conformance',
    `--adapter=${vendor}`,
    '--live',
    '--scripted',
    '--strict',
    ...flags,
  ]);
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout)[0];
}

describe('against the scripted model', function () {
  this.timeout(3_600_000);
  requireVendors();

  for (const vendor of VENDORS) {
    it(`the real ${vendor} works, or is refused by name, in every set-up`, async () => {
      const { setups } = await prove(await sandbox(), vendor, '--setup=all');
      assert.ok(setups.length >= 10);
    });
  }

  for (const [vendor, delivery] of Object.entries(OTHER_WAY)) {
    it(`the real ${vendor} passes every scenario with delivery set to ${delivery}`, async () => {
      const box = await sandbox();
      box.configure({ adapters: { [vendor]: { delivery } } });
      const { scenarios } = await prove(box, vendor, ...SCENARIOS.map(({ name }) => `--scenario=${name}`));
      assert.equal(scenarios.length, SCENARIOS.length);
    });
  }
});
