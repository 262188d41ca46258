import assert from 'node:assert/strict';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { until } from '../../../host/test/support/sandbox.js';
import { serve } from '../dist/extension.js';

describe("adapter-copilot's extension, after /clear", () => {
  let directory;
  beforeEach(() => (directory = mkdtempSync(join(tmpdir(), 'crew-handover-'))));
  afterEach(() => rmSync(directory, { recursive: true }));

  /** Starts the new extension, has the old one leave a prompt of this age, and gives what Copilot was sent. */
  async function handOver(ageMs) {
    const [sent, handover] = [[], join(directory, 'handover.json')];
    const session = { on() {}, send: async ({ prompt }) => sent.push(prompt), rpc: {} };
    await serve(
      async () => session,
      () => ({ send() {} }),
      { handover },
    );
    const order = { order: 'prompt', messageId: 'm', text: 'Go on' };
    writeFileSync(handover, JSON.stringify({ order, at: Date.now() - ageMs }));
    await until('the prompt is read', () => !existsSync(handover));
    return sent;
  }

  it('submits a prompt that the extension before it leaves late', async () => {
    assert.deepEqual(await handOver(0), ['Go on']);
  });

  it('drops a prompt that was left long ago', async () => {
    assert.deepEqual(await handOver(600_000), []);
  });
});
