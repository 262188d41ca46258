import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { requireVendors, sandbox, until } from '../support/sandbox.js';
import { describeConversation } from './conversation.js';

describeConversation('omp');

describe('the real omp', () => {
  requireVendors();

  it('can be continued when it was stopped before its first reply, with no time to exit', async () => {
    const script = { 'Never mind': { text: 'Dropped.' }, 'Think forever': { after: new Promise(() => undefined) } };
    const box = await sandbox({ vendors: ['omp'], script });
    const { runId } = await box.json('run', 'omp', 'Think forever', '--detach');
    const { pid } = await box.runWhen(runId, 'it works', ({ state }) => state === 'working');
    const directory = join(box.home, '.omp/agent');
    const holdsPrompt = (name) =>
      name.endsWith('.jsonl') && readFileSync(join(directory, name), 'utf8').includes('Think forever');
    await until('its session is saved', () => readdirSync(directory, { recursive: true }).some(holdsPrompt));
    process.kill(pid, 'SIGSTOP');
    await box.crewd(['stop']);
    assert.equal((await box.json('run', 'omp', 'Never mind', '--continue', runId)).resultText, 'Dropped.');
    assert.match(JSON.stringify(box.model.requests.at(-1).body), /Think forever/);
  });
});
