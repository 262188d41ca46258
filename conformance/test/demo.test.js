import assert from 'node:assert/strict';
import { requireVendors, sandbox, VENDORS } from '../../host/test/support/sandbox.js';

describe('the demo', () => {
  requireVendors();

  it('has every vendor work through a plan, with a review, a failed check and a quota', async () => {
    const { status, stdout, stderr } = await (await sandbox()).crewd(['demo']);
    assert.equal(status, 0, stdout + stderr);
    for (const vendor of VENDORS)
      assert.match(stdout, new RegExp(`^\\w+: (running|reviewing): ${vendor}\\w* in run`, 'm'));
    assert.match(stdout, /^fortnight: waiting: its reviewer rejected it: The new unit has no test/m);
    assert.match(stdout, /^parser: waiting: it is sent back: its check failed/m);
    assert.match(stdout, /^docs: waiting: codex ran out of quota/m);
    assert.match(stdout, /3 of 3 tasks landed on crew\/units[^]*Document both\n CHANGELOG.md .*\n USAGE.md .*\n.*\n$/);
  });
});
