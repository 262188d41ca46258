import assert from 'node:assert/strict';
import { sandbox, until } from './support/sandbox.js';

const runs = (command) => ({ ask: JSON.stringify({ reading: { command } }) });
const wants = (key) => ({ emit: { type: 'approvalWanted', key, action: 'act', arguments: key } });

describe('deciding from the command line', () => {
  let box;
  beforeEach(async () => (box = await sandbox()).useStandIn());

  it("takes a run's name for its only request, and lists them if it has several", async () => {
    const steps = [runs('npm test'), runs('npm test'), wants('one'), wants('two'), { until: 'never' }];
    const runId = await box.startStandIn(steps, { name: 'parser' });
    await box.attention(runId, 'approval');
    const { stdout } = await box.crewd(['approve', 'parser', '--always']);
    assert.equal(stdout, 'approved for the rest of the run: $ npm test\n');
    await until('two wait', async () => (await box.call('approval/list', { pending: true })).approvals.length === 2);
    assert.match(await box.refusal('deny', runId.slice(0, 8)), /fits 2 requests:\n +\w{8} +act one\n +\w{8} +act two/);
    await box.call('run/cancel', { runId });
    assert.match(await box.refusal('approve', 'parser'), /run parser has no open request/);
  });

  it('exits 1 and names the request with --on-approval fail', async () => {
    const told = await box.refusal('run', 'standIn', JSON.stringify([runs('rm -rf x')]), '--on-approval', 'fail');
    assert.match(told, /--on-approval is fail: \$ rm -rf x/);
  });
});
