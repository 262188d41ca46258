import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { CREWD, requireVendors, sandbox, until } from './support/sandbox.js';

const SERVER = { command: CREWD[0], args: [CREWD[1], 'mcp'] };
const request = (id, method, params) => `${JSON.stringify({ jsonrpc: '2.0', id, method, params })}\n`;
const resultIn = (text) => JSON.parse(/\{.*\}/.exec(text)[0]);

describe('crewd mcp', () => {
  let box;
  beforeEach(async () => {
    box = await sandbox();
    box.useStandIn();
  });

  it("leaves a person's approval to the person, whatever the model claims, and outlives its daemon", async () => {
    const client = new Client({ name: 'test', version: '1' });
    await client.connect(new StdioClientTransport({ ...SERVER, env: box.env, cwd: box.repository }));
    const use = async (name, input) => (await client.callTool({ name, arguments: input })).content[0].text;
    try {
      assert.equal((await client.listTools()).tools.length, 13);
      assert.ok(resultIn(await use('crew_doctor', {})).checks.some(({ name }) => name === 'adapter_standIn_available'));
      assert.equal(existsSync(box.paths.database), false, 'no daemon is started until one is needed');

      const { runId } = resultIn(await use('crew_run', { op: 'start', adapter: 'standIn', prompt: '[{"ask":"it"}]' }));
      const { approvalId } = await box.attention(runId, 'approval');
      for (const claim of [{}, { decidedBy: 'human' }]) {
        const reply = await use('crew_approval', { op: 'decide', approvalId, decision: 'approve', ...claim });
        assert.match(reply, new RegExp(`must be decided by a person\n.*\`crewd approve ${approvalId}\``));
      }
      assert.equal((await box.json('approve', approvalId)).outcome, 'decided');
      await box.runWhen(runId, 'it has answered', ({ flags }) => flags.turnSettled);
      await box.killDaemon();
      assert.match(resultIn(await use('crew_run', { op: 'wait', runId })).resultText, /^decision: approve/);
    } finally {
      await client.close();
    }
  });

  it('ends with its input, even in the middle of a wait, and leaves the run going', async () => {
    const runId = await box.startStandIn([{ until: 'never' }]);
    const server = box.start(['mcp']);
    const call = (id, input) => request(id, 'tools/call', { name: 'crew_run', arguments: { runId, ...input } });
    server.stdin.write(call(1, { op: 'wait', timeoutMs: 600_000 }) + call(2, { op: 'get' }));
    await once(server.stdout, 'data');
    server.stdin.end();
    await until('it has exited', () => server.exitCode === 0, 10_000);
    assert.equal((await box.call('run/get', { runId })).completedAt, null);
  });

  it('has no tools inside a worker, even one whose vendor hides its variables from servers', async () => {
    const list = `printf %s '${request(1, 'tools/list')}' | $HIDE ${CREWD.join(' ')} mcp`;
    const script = `${list}; HIDE='env -u CREW_WORKER_SCOPE_TOKEN'; ${list}`;
    const { resultText } = await box.json('run', 'standIn', JSON.stringify([{ run: script }]));
    assert.deepEqual(
      resultText
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line).result.tools.length),
      [0, 0],
    );
  });
});

describe('the real claude, through crewd mcp', () => {
  requireVendors();

  it('starts a real codex, reads its answer and merges its work', async () => {
    const crew = (name, input) => ({ tool: { name: `mcp__crew__${name}`, input } });
    const lead = ({ step, toolResults }) => {
      const start = { op: 'start', adapter: 'codex', prompt: 'Write the note', workspaceMode: 'isolated' };
      if (step === 0) return crew('crew_run', start);
      const { runId } = resultIn(toolResults[0]);
      if (step === 1) return crew('crew_run', { op: 'wait', runId });
      if (step === 2) return crew('crew_run', { op: 'finish', runId });
      if (step === 3) return crew('crew_workspace', { op: 'merge', runId });
      return { text: `Codex says: ${resultIn(toolResults[1]).resultText}` };
    };
    const work = ({ step }) =>
      step === 0 ? { tool: box.toolsOf('codex').write('note.txt', 'hello\n') } : { text: 'It is written.' };
    const box = await sandbox({
      vendors: ['claude', 'codex'],
      script: (asked) => (asked.prompt.includes('Lead the crew') ? lead : work)(asked),
    });
    box.configure({ adapters: { codex: { permissionMode: 'max' } } });
    const claude = (...args) => {
      const running = promisify(execFile)('claude', args, { cwd: box.repository, env: box.env });
      running.child.stdin.end();
      return running;
    };
    await claude('mcp', 'add', 'crew', '--', ...CREWD, 'mcp');
    const { stdout } = await claude('--print', 'Lead the crew', '--allowedTools', 'mcp__crew');
    assert.equal(stdout, 'Codex says: It is written.\n');
    assert.match(box.model.requests.at(-1).toolResults[3], /^workspace\/merge: .*1 file changed/);
    assert.equal(readFileSync(join(box.repository, 'note.txt'), 'utf8'), 'hello\n');
    const [{ adapter, state }] = (await box.call('run/list')).runs;
    assert.deepEqual([adapter, state], ['codex', 'succeeded']);
  });
});
