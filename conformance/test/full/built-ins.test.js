import { SCENARIOS } from '@crewd/conformance';
import { requireVendors, sandbox } from '../../../host/test/support/sandbox.js';
import { checkProven } from '../support.js';

describe('the built-in adapters, with the real vendors', () => {
  requireVendors({ withAgents: true });

  it('pass every scenario against the scripted model', async function () {
    // A bound on hangs. Beside the other slow suites, two cores need nearly half an hour.
    this.timeout(3_600_000);
    const box = await sandbox();
    const scenarios = SCENARIOS.map(({ name }) => `--scenario=${name}`);
    checkProven(await box.crewd(['conformance', '--adapter=all', '--live', '--scripted', ...scenarios]));
  });
});
