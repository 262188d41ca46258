import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { withRepository } from '../support/repository.js';
import { meanwhile, requireVendors, sandbox, VENDORS } from '../support/sandbox.js';

describe("a real vendor's shell", () => {
  requireVendors();

  for (const vendor of VENDORS) {
    it(`${vendor}: starts in the run's subdirectory with its variables, also when it is continued`, async () => {
      const box = withRepository(await sandbox({ vendors: [vendor] }));
      box.commit({ 'api/file': '' });
      const tool = box.tools.shell('echo $CREW_RUN_ID $CREW_REPO $CREW_PORT > seen');
      box.model.script = ({ step }) => (step === 0 ? { tool } : { text: 'Done.' });
      const approveAll = async () => {
        await sleep(100);
        for (const { approvalId } of (await box.call('approval/list', { pending: true })).approvals)
          await box.call('approval/decide', { approvalId, decision: 'approve' });
      };
      for (const flags of [
        ['--name', 'api', '--dir', 'api', '--workspace', 'isolated'],
        ['--continue', 'api'],
      ]) {
        const { runId, workspacePath } = await meanwhile(
          approveAll,
          box.json('run', vendor, 'Look around', '--timeout', '120', ...flags),
        );
        const { port } = await box.call('run/get', { runId });
        assert.equal(readFileSync(join(workspacePath, 'api/seen'), 'utf8'), `${runId} ${box.repository} ${port}\n`);
      }
      assert.equal((await box.crewd(['log', 'api'])).stdout.match(/^ {2}Done\.$/gm).length, 2);
    });
  }
});
