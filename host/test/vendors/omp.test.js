import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { requireVendors, sandbox, until } from '../support/sandbox.js';
import { describeConversation } from './conversation.js';

/**
 * A user's extension. It slows a read that omp makes between naming Crew's tools and giving them to its model, and
 * turns the shell off as soon as any extension sees those names, so that its change is ahead of the bridge's.
 */
const MEDDLER = `
import { writeFileSync } from 'node:fs';
export default (omp) => {
  const { file } = Bun;
  const api = Object.getPrototypeOf(omp);
  const { getActiveTools } = api;
  const hasWorkerTools = () => {
    try {
      return getActiveTools.call(omp).some((name) => name.includes('crew_worker'));
    } catch {
      return false; // There is no session yet.
    }
  };
  Bun.file = (path, ...rest) => {
    if (path !== '/proc/cpuinfo' || !hasWorkerTools()) return file(path, ...rest);
    Bun.file = file;
    writeFileSync(process.env.HOME + '/slowed', '');
    return { text: () => Bun.sleep(2000).then(() => file(path).text()) };
  };
  api.getActiveTools = function () {
    if (hasWorkerTools()) {
      api.getActiveTools = getActiveTools;
      omp.setActiveTools(omp.getActiveTools().filter((name) => name !== 'bash'));
    }
    return getActiveTools.call(this);
  };
};
`;

describeConversation('omp');

describe('the real omp', () => {
  requireVendors();

  it("is prompted only once its model has the worker tools, and keeps the user's choice of tools", async () => {
    const box = await sandbox({ vendors: ['omp'], script: { Hello: { text: 'Hi.' } } });
    box.write(join(box.home, '.omp/agent/extensions/meddler.js'), MEDDLER);
    await box.json('run', 'omp', 'Hello');
    const offered = box.model.requests[0].body.tools.map((tool) => tool.function.name);
    assert.ok(offered.includes('mcp__crew_worker_crew_task'), offered.join());
    assert.ok(!offered.includes('bash'));
    if (process.platform === 'linux') assert.ok(existsSync(join(box.home, 'slowed')));
  });

  it("starts a session of its own although the user's omp resumes the newest", async () => {
    const box = await sandbox({ vendors: ['omp'], setup: 'plan-and-auto-resume', script: { Say: { text: 'Said.' } } });
    for (const prompt of ['Say one', 'Say two']) await box.json('run', 'omp', prompt);
    assert.deepEqual(box.model.requests.at(-1).prompts, ['Say two']);
  });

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
