import assert from 'node:assert/strict';
import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { SCENARIOS } from '@crewd/conformance';
import { requireVendors, ROOT, sandbox } from '../../host/test/support/sandbox.js';
import { FLAWS as ADAPTER_FLAWS, SETUP_FLAWS } from './broken/adapters.js';
import { FLAWS as DISPLAY_FLAWS } from './broken/displays.js';

const KINDS = {
  Adapter: { table: 'broken/adapters.js', base: 'plugins/adapter-claude' },
  Display: { table: 'broken/displays.js', base: 'host/templates/display' },
};

async function proveBroken(kind, name, flags) {
  const box = await sandbox();
  const { crew } = JSON.parse(readFileSync(join(ROOT, KINDS[kind].base, 'package.json'), 'utf8'));
  box.write(
    'broken/package.json',
    JSON.stringify({ name: 'broken', type: 'module', crew: { ...crew, entry: 'index.js' } }),
  );
  const table = new URL(KINDS[kind].table, import.meta.url);
  box.write(
    'broken/index.js',
    `import { broken${kind} } from '${table}'; export default broken${kind}(${JSON.stringify(name)});`,
  );
  symlinkSync(join(ROOT, 'fixtures/adapters/claude'), join(box.repository, 'broken/recordings'));

  const { status, stdout, stderr } = await box.crewd(['conformance', '--plugin', 'broken', ...flags]);
  return { status, stderr, ...JSON.parse(stdout)[0] };
}

async function checkCaught(kind, name, { fails, loses = {} }, flags = []) {
  const { status, stderr, scenarios, declaredCapabilities, effectiveCapabilities } = await proveBroken(
    kind,
    name,
    flags,
  );
  const failed = scenarios.filter(({ outcome }) => outcome === 'fail');
  assert.deepEqual([status, failed.map((scenario) => scenario.name)], [1, fails], stderr);
  assert.deepEqual(effectiveCapabilities, { ...declaredCapabilities, ...loses });
  assert.equal(failed[0].core, Object.keys(loses).length === 0);
}

/** The scenario that must catch a flaw, and a control. */
const narrowedTo = ({ fails }) => ['--scenario', fails[0], '--scenario', 'follow_up'];

describe('conformance catches', () => {
  const flaws = Object.entries(ADAPTER_FLAWS);

  it('a broken adapter in every scenario', () => {
    assert.deepEqual(new Set(flaws.map(([, { fails }]) => fails[0])), new Set(SCENARIOS.map(({ name }) => name)));
  });

  for (const [name, flaw] of flaws.filter(([, { live }]) => !live)) {
    // A core fail refuses the whole adapter. Any other must cost it nothing more, which takes every scenario to show.
    it(`an adapter that ${name}`, () => checkCaught('Adapter', name, flaw, flaw.loses ? [] : narrowedTo(flaw)));
  }

  for (const [name, flaw] of Object.entries(DISPLAY_FLAWS)) {
    it(`a display that ${name}`, () => checkCaught('Display', name, flaw));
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
