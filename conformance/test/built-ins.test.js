import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { SCENARIOS } from '@crewd/conformance';
import { requireVendors, ROOT, sandbox } from '../../host/test/support/sandbox.js';
import { ADAPTERS, checkProven } from './support.js';

describe('the built-in plugins', () => {
  it('show what each display can do, having tried tmux on a private server', async () => {
    const box = await sandbox();
    const reports = await box.json('displays');
    assert.deepEqual(
      reports.map(({ display, passed }) => [display, passed]),
      [
        ['herdr', false],
        ['tmux', true],
        ['terminal', false],
        ['hidden', true],
      ],
    );
    assert.match((await box.crewd(['displays'])).stdout, /^scenarios +unproven +9 of 9 pass +unproven +2 of 2 pass$/m);
  });

  describe('with the real vendors', () => {
    requireVendors();

    it('hold a conversation against the scripted model, at the versions that were recorded', async () => {
      const box = await sandbox();
      const scenarios = SCENARIOS.filter(({ name }) => ['probe', 'follow_up'].includes(name));
      const flags = ['--live', '--scripted', ...scenarios.map(({ name }) => `--scenario=${name}`)];
      const reports = [];
      // The last two are installed only for the slow tests.
      for (const name of ADAPTERS.slice(0, -2))
        reports.push(...checkProven(await box.crewd(['conformance', '--adapter', name, ...flags]), scenarios, [name]));
      for (const { adapter, version, model } of reports) {
        const probe = readFileSync(join(ROOT, 'fixtures/adapters', adapter.replace('-tui', ''), 'probe.jsonl'), 'utf8');
        assert.deepEqual([model, version], ['scripted', JSON.parse(probe).vendorVersion]);
      }
    });
  });
});
