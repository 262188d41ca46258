import assert from 'node:assert/strict';
import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, sandbox } from '../../../host/test/support/sandbox.js';

const KINDS = {
  Adapter: { table: './adapters.js', base: 'plugins/adapter-claude' },
  Display: { table: './displays.js', base: 'host/templates/display' },
};

export async function proveBroken(kind, name, flags) {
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

export async function checkCaught(kind, name, { fails, loses = {} }, flags = []) {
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
export const narrowedTo = ({ fails }) => ['--scenario', fails[0], '--scenario', 'follow_up'];
