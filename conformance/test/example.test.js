import assert from 'node:assert/strict';
import { join } from 'node:path';
import { SCENARIOS } from '@crewd/conformance';
import { requireVendors, ROOT, sandbox } from '../../host/test/support/sandbox.js';

const EXAMPLE = join(ROOT, 'docs/examples/gemini');

async function passed(flags) {
  const box = await sandbox();
  const { status, stdout, stderr } = await box.crewd(['conformance', '--plugin', EXAMPLE, '--strict', ...flags]);
  assert.equal(status, 0, stderr);
  return JSON.parse(stdout)[0].scenarios.map(({ name }) => name);
}

describe("the guide's adapter for Gemini CLI", () => {
  it('passes every scenario from its recordings', async () => {
    assert.equal((await passed([])).length, SCENARIOS.length);
  });

  describe('with the real vendor', () => {
    requireVendors();

    // Each scenario costs ten seconds of a core. `--live --scripted` alone runs them all.
    it('holds a conversation', async () => {
      assert.deepEqual(await passed(['--live', '--scripted', '--scenario', 'follow_up']), ['follow_up']);
    });
  });
});
