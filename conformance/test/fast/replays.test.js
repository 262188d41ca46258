import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, sandbox } from '../../../host/test/support/sandbox.js';
import { checkProven } from '../support.js';

describe('the built-in adapters', () => {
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
        /(?<!\}\}|\.gemini)\/(tmp|root|work|Users)\/|[0-9a-f]{8}-[0-9a-f]{4}-|You are (Claude|Codex|a coding|an? (interactive|AI))/,
        file,
      );
    }
  });
});
