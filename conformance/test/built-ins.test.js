import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { SCENARIOS } from '@crewd/conformance';
import { findProblem } from '@crewd/protocol/validate';
import { requireVendors, ROOT, sandbox } from '../../host/test/support/sandbox.js';

const ADAPTERS = ['claude-tui', 'codex-tui', 'copilot-tui', 'ompRpc-tui'];

function checkProven({ status, stdout, stderr }) {
  assert.equal(status, 0, stderr);
  const reports = JSON.parse(stdout);
  assert.deepEqual(
    reports.map(({ adapter }) => adapter),
    ADAPTERS,
  );
  for (const report of reports) {
    assert.equal(findProblem('AdapterReport', report), undefined);
    assert.deepEqual(
      report.scenarios.map(({ name, outcome }) => [name, outcome]),
      SCENARIOS.map(({ name }) => [name, 'pass']),
      stderr,
    );
    assert.deepEqual([report.passed, report.effectiveCapabilities], [true, report.declaredCapabilities]);
  }
  return reports;
}

describe('the built-in plugins', () => {
  it('pass every scenario from their recordings, with no vendor on the PATH', async () => {
    const box = await sandbox();
    checkProven(await box.crewd(['adapters', '--json'], { cwd: box.home }));
  });

  it("have recordings with no path or id of the machine that made them, and no vendor's long text", () => {
    const directory = join(ROOT, 'fixtures/adapters');
    for (const file of readdirSync(directory, { recursive: true }).filter((name) => name.endsWith('.jsonl'))) {
      const text = readFileSync(join(directory, file), 'utf8');
      assert.doesNotMatch(
        text,
        /(?<!\}\})\/(tmp|root|work|Users)\/|[0-9a-f]{8}-[0-9a-f]{4}-|You are (Claude|Codex|a coding|an? (interactive|AI))/,
        file,
      );
    }
  });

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

    it('pass every scenario against the scripted model, at the versions that were recorded', async function () {
      this.timeout(1_800_000);
      const box = await sandbox();
      const reports = checkProven(
        await box.crewd([
          'conformance',
          '--adapter=all',
          '--live',
          '--scripted',
          ...SCENARIOS.map(({ name }) => `--scenario=${name}`),
        ]),
      );
      for (const { adapter, version, model } of reports) {
        const probe = readFileSync(join(ROOT, 'fixtures/adapters', adapter.replace('-tui', ''), 'probe.jsonl'), 'utf8');
        assert.deepEqual([model, version], ['scripted', JSON.parse(probe).vendorVersion]);
      }
    });
  });
});
