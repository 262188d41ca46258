import assert from 'node:assert/strict';
import { requireVendors, sandbox, VENDORS } from '../../host/test/support/sandbox.js';

describe('the demo', () => {
  requireVendors();

  it("has every vendor work, one of them from a peer's workspace, and merges it all", async () => {
    const { status, stdout, stderr } = await (await sandbox()).crewd(['demo']);
    assert.equal(status, 0, stdout + stderr);
    for (const vendor of VENDORS)
      assert.match(stdout, new RegExp(`^${vendor} .*\\n +\\d+ tokens in, .*1 file changed`, 'm'));
    assert.match(stdout, /calls \S*crew_peer_workspace[^]*greet works[^]*I read my peer's greet\(name\)/);
  });
});
