import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { existsSync, mkdtempSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { scriptOf } from '@crewd/conformance';
import { buildFirstRelease } from '../support/released.js';
import { gate, requireVendors, sandbox, until, VENDORS } from '../support/sandbox.js';

describe('the first release', () => {
  let release;
  before(() => buildFirstRelease((release = mkdtempSync(join(tmpdir(), 'crew-release-')))));
  after(() => rmSync(release, { recursive: true, force: true }));

  for (const [name, recordings] of [...VENDORS.slice(0, 3).map((vendor) => [vendor, vendor]), ['omp', 'ompRpc']]) {
    it(`has an adapter for ${name} that still passes from its own recordings`, async () => {
      const box = await sandbox();
      const plugin = join(release, 'plugins', `adapter-${name}`);
      symlinkSync(join(release, 'fixtures/adapters', recordings), join(plugin, 'recordings'));
      const { status, stderr } = await box.crewd(['conformance', '--plugin', plugin, '--strict']);
      assert.equal(status, 0, stderr);
    });
  }

  describe('with the four real vendors in the middle of a turn', () => {
    requireVendors();

    for (const isReplaced of [false, true]) {
      it(`has them adopted and finished by this code, with ${isReplaced ? "today's adapters" : 'its own adapters'}`, async () => {
        const box = await sandbox({ vendors: VENDORS });
        const [reply, plugins] = [gate(), join(release, 'plugins')];
        box.model.script = (request) =>
          scriptOf({
            'First job': { text: 'Done first.', finishAfter: reply },
            'Think forever': { after: gate() },
            'Second job': [
              { tool: box.toolsOf(/job for (\w+)/.exec(request.prompt)?.[1] ?? 'omp').shell('true') },
              { text: 'Done second.' },
            ],
          })(request);
        // That release cannot read Copilot's frame for a truecolor terminal.
        const options = { cwd: box.repository, env: { ...box.env, COLORTERM: undefined } };
        const runIds = [];
        for (const vendor of VENDORS) {
          const args = [join(release, 'host/bin/crewd.js'), 'run', vendor, 'First job', '--detach'];
          runIds.push((await promisify(execFile)(process.execPath, args, options)).stdout.trim());
        }
        await until('all four have asked the model', () => box.model.requests.length === 4, 200_000);
        await box.killDaemon();
        if (isReplaced) renameSync(plugins, `${plugins}-gone`);
        try {
          const pids = [];
          for (const runId of runIds)
            pids.push((await box.runWhen(runId, 'it works', ({ state }) => state === 'working')).pid);
          reply.open();
          for (const [index, runId] of runIds.entries()) {
            assert.equal((await box.json('wait', runId)).resultText, 'Done first.');
            const asked = box.model.requests.length;
            await box.json('send', runId, 'Think forever');
            await until('the model is asked', () => box.model.requests.length > asked);
            await box.json('send', runId, `Second job for ${VENDORS[index]}`, '--steer');
            await box.json('approve', (await box.attention(runId, 'approval')).approvalId);
            assert.equal((await box.json('wait', runId)).resultText, 'Done second.');
            const { pid, turns, flags } = await box.json('show', runId);
            assert.deepEqual([pid, turns, flags.protocolUnhealthy], [pids[index], 3, false]);
          }
          await box.json('audit check', '--replay');
        } finally {
          if (!existsSync(plugins)) renameSync(`${plugins}-gone`, plugins);
        }
      });
    }
  });
});
