import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { scriptOf } from '@crewd/conformance';
import { gate, requireVendors, until } from '../support/sandbox.js';
import { crewdInTerminal } from '../support/terminal.js';
import { codexSandbox, echo, faultyCodex, processesLike, submit } from '../vendors/codex-support.js';

/** Longer than the host waits for a receipt. */
const PAST_RECEIPT_MS = 50_000;
const HOOKS_OFF = ['features.hooks = false'];
const MCP_SERVER = `
  const results = {
    initialize: { protocolVersion: '2025-06-18', capabilities: { tools: {} }, serverInfo: { name: 'mine', version: '1' } },
    'tools/list': { tools: [{ name: 'ping', inputSchema: { type: 'object' } }] },
    'tools/call': { content: [{ type: 'text', text: 'pong ' + process.env.MY_MCP_SETTING }] },
  };
  require('readline').createInterface({ input: process.stdin }).on('line', (line) => {
    const { id, method } = JSON.parse(line);
    const answer = results[method] ? { result: results[method] } : { error: { code: -32601, message: 'unknown' } };
    if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...answer }));
  });`;

const exists = (box, name) => existsSync(join(box.repository, name));
const ask = (box, runId, text) => box.json('send', runId, text, '--wait', '--timeout', '120');

for (const delivery of ['channel', 'paste']) {
  describe(`the real codex, by ${delivery}`, () => {
    requireVendors();
    const config = { delivery };

    it("resumes a session that began the other way, in the run's permission mode and model", async () => {
      const other = { delivery: delivery === 'paste' ? 'channel' : 'paste' };
      const box = await codexSandbox({ config: other, settings: ['sandbox_mode = "danger-full-access"'] });
      const first = await box.json('run', 'codex', 'Say one', '--permission', 'readonly', '--model', 'other');
      box.configure({ adapters: { codex: config } });
      box.model.script = scriptOf({
        Write: [{ tool: box.tools.write(join(box.repository, 'made'), 'x') }, { text: 'Tried.' }],
      });
      const { usage } = await box.json('run', 'codex', 'Write it', '--continue', first.runId);
      const { model, prompts } = box.model.requests.at(-1);
      assert.deepEqual([exists(box, 'made'), model, prompts[0].trim()], [false, 'other', 'Say one']);
      assert.equal(usage.outputTokens, 2 * first.usage.outputTokens);
    });

    it('waits for a compaction that comes before the receipt of a resumed session', async () => {
      const box = await codexSandbox({ config, settings: ['model_auto_compact_token_limit = 50000'] });
      box.model.script = () => ({
        text: 'Big.',
        usage: { inputTokens: 90_000, cachedInputTokens: 0, outputTokens: 1 },
      });
      const { runId } = await box.json('run', 'codex', 'Say one');
      const summary = gate();
      box.model.script = (request) =>
        /Say two/.test(request.prompt) ? echo(request) : { text: 'Summary.', after: summary };
      const second = box.json('run', 'codex', 'Say two', '--continue', runId);
      await until('it compacts', () => box.model.requests.length === 2);
      await sleep(PAST_RECEIPT_MS);
      summary.open();
      assert.equal((await second).resultText, 'Heard: Say two');
    });

    it('answers at the effort ultra of a model that it knows', async () => {
      const box = await codexSandbox({ config, settings: ['model_reasoning_effort = "ultra"'] });
      const { runId } = await box.json('run', 'codex', 'Say one', '--model', 'gpt-6.3-astra', '--keep');
      await crewdInTerminal(box, ['attach', runId]).shows(/^» /m);
      assert.equal((await ask(box, runId, 'Say two')).resultText, 'Heard: Say two');
    });

    it("fails a first prompt that the user's hook refuses, once they have reviewed that hook", async () => {
      const box = await codexSandbox({ config });
      const hooks = [{ type: 'command', command: 'echo Not today >&2; exit 2' }];
      box.write(join(box.home, '.codex/hooks.json'), JSON.stringify({ hooks: { UserPromptSubmit: [{ hooks }] } }));
      const { runId } = await box.json('run', 'codex', 'Say hello', '--detach');
      assert.match((await box.attention(runId, 'dialog')).detail, /a review of hooks/);
      const terminal = crewdInTerminal(box, ['attach', runId]);
      await terminal.shows(/1 hook is new/);
      terminal.type('\x1b[B');
      await terminal.shows(/› 2\. Trust all/);
      terminal.type('\r');
      assert.match((await box.attention(runId, 'refused')).detail, /Not today/);
      assert.deepEqual(box.model.requests, []);
    });

    it("gives the variables that the user's config names to their MCP server, whose tool asks first", async () => {
      const server = `{ command = "node", args = ["-e", ${JSON.stringify(MCP_SERVER)}], env_vars = ["MY_MCP_SETTING"], required = true }`;
      const settings = [`mcp_servers.mine = ${server}`, ...(delivery === 'channel' ? HOOKS_OFF : [])];
      const script = { Ping: [{ tool: { name: 'mcp__mine.ping', input: {} } }, { text: 'Pinged.' }] };
      const box = await codexSandbox({ config, settings, script });
      box.env.MY_MCP_SETTING = 'blue';
      const { runId } = await box.json('run', 'codex', 'Ping it', '--detach');
      const { approvalId, detail } = await box.attention(runId, 'approval');
      assert.match(detail, /mcp__mine__ping/);
      await box.json('approve', approvalId);
      await box.json('wait', runId);
      assert.match(box.model.requests.at(-1).toolResults[0], /pong blue/);
    });

    it("keeps to the user's exec rules", async () => {
      const box = await codexSandbox({ config: { ...config, permissionMode: 'max' } });
      box.write(
        join(box.home, '.codex/rules/mine.rules'),
        'prefix_rule(pattern = ["touch"], decision = "forbidden")\n',
      );
      const calls = ['touch no', 'mkdir yes'].map((command) => ({ tool: box.tools.shell(command, 'max') }));
      box.model.script = scriptOf({ Make: [...calls, { text: 'Tried.' }] });
      await box.json('run', 'codex', 'Make them');
      assert.deepEqual([exists(box, 'no'), exists(box, 'yes')], [false, true]);
    });

    it("holds a subagent to readonly, although its role's config has full access", async () => {
      const role = 'agents.wide = { description = "Has full access", config_file = "wide.toml" }';
      const box = await codexSandbox({ config, settings: [role] });
      box.write(join(box.home, '.codex/wide.toml'), 'sandbox_mode = "danger-full-access"\n');
      const { name, input } = box.tools.subagent('Do the small job');
      box.model.script = scriptOf({
        Delegate: [{ tool: { name, input: { ...input, agent_type: 'wide' } } }, { text: 'Waiting.' }],
        'small job': [{ tool: box.tools.write(join(box.repository, 'made'), 'x') }, { text: 'Tried.' }],
      });
      await box.json('run', 'codex', 'Delegate it', '--permission', 'readonly');
      const tried = box.model.requests.find(({ prompt, step }) => /small job/.test(prompt) && step === 1);
      assert.match(tried.toolResults[0], /Read-only file system|not permitted/);
      assert.equal(exists(box, 'made'), false);
    });
  });
}

describe('the wrapper of the real codex', () => {
  requireVendors();

  it('lets a person trust the whole repository from an isolated workspace, and then asks no more', async () => {
    const box = await codexSandbox({ trusted: false });
    const { runId } = await box.json('run', 'codex', 'Say one', '--workspace', 'isolated', '--detach');
    await box.runWhen(runId, 'it asks', ({ attention, delivery }) => attention && delivery.via === 'paste');
    const terminal = crewdInTerminal(box, ['attach', runId]);
    await terminal.shows(/Trust this folder/);
    terminal.type('\r');
    await terminal.shows(/Heard: Say one/);
    const second = await box.json('run', 'codex', 'Say two', '--workspace', 'isolated', '--timeout', '60');
    assert.equal((await box.json('show', second.runId)).delivery.via, 'channel');
    const trusted = readFileSync(join(box.home, '.codex/config.toml'), 'utf8').match(/(?<=\[projects\.").*(?="\])/g);
    assert.deepEqual(trusted, [box.repository]);
  });

  it('follows a person into /new and back with /resume, in the same permission mode', async () => {
    const box = await codexSandbox({ settings: ['sandbox_mode = "danger-full-access"'] });
    const { runId } = await box.json('run', 'codex', 'Say one', '--keep', '--permission', 'readonly');
    const { vendorSessionId: first } = await box.json('show', runId);
    const terminal = crewdInTerminal(box, ['attach', runId]);
    await terminal.shows(/Heard: Say one/);
    box.model.script = scriptOf({
      Write: [{ tool: box.tools.write(join(box.repository, 'made'), 'x') }, { text: 'Tried.' }],
    });
    for (const command of ['/new', `/resume ${first}`]) {
      const isBack = command !== '/new';
      await submit(terminal, command);
      await until(command, () => /Heard: Say one/.test(terminal.visibleText()) === isBack);
      await ask(box, runId, 'Write it');
      assert.equal((await box.json('show', runId)).vendorSessionId === first, isBack);
      await terminal.shows(/Tried/);
      assert.deepEqual([box.model.requests.at(-1).prompts.includes('Say one'), exists(box, 'made')], [isBack, false]);
    }
  });

  it('resumes the conversation that has the work, when a person has left it for an empty one', async () => {
    const box = await codexSandbox();
    const { runId } = await box.json('run', 'codex', 'Say one', '--keep');
    const terminal = crewdInTerminal(box, ['attach', runId]);
    await terminal.shows(/Heard: Say one/);
    await submit(terminal, '/new');
    await until('the conversation is new', () => !/Heard: Say one/.test(terminal.visibleText()));
    await box.stopDaemon();
    await ask(box, runId, 'Say two');
    assert.ok(box.model.requests.at(-1).prompts.includes('Say one'));
  });

  it('lets a person pick a conversation from the list of /resume', async () => {
    const box = await codexSandbox();
    await box.json('run', 'codex', 'Say earlier');
    const { runId } = await box.json('run', 'codex', 'Say one', '--keep');
    const terminal = crewdInTerminal(box, ['attach', runId]);
    await terminal.shows(/Heard: Say one/);
    await submit(terminal, '/resume');
    await terminal.shows(/Say earlier/);
  });

  it("holds a message back, and says why, while a person's own command runs", async () => {
    const box = await codexSandbox();
    const { runId } = await box.json('run', 'codex', 'Say one', '--keep');
    const terminal = crewdInTerminal(box, ['attach', runId]);
    await terminal.shows(/Heard: Say one/);
    terminal.type('\x1b[200~!touch begun; until test -e go; do sleep 0.1; done\x1b[201~');
    await terminal.shows(/until test -e go/);
    terminal.type('\r');
    await until('the command runs', () => exists(box, 'begun'));
    assert.match((await box.attention(runId, 'dialog')).detail, /a command that a person began/);
    assert.equal((await box.json('send', runId, 'Say two')).deliveryState, 'recorded');
    box.write(join(box.repository, 'go'), '');
    assert.equal((await box.json('wait', runId, '--timeout', '60')).resultText, 'Heard: Say two');
  });

  it("relays a subagent's request and a patch's with hooks off, and leaves no dialog behind", async () => {
    const box = await codexSandbox({ settings: HOOKS_OFF });
    const patch = `apply_patch <<'END'\n*** Begin Patch\n*** Add File: .git/patched\n+x\n*** End Patch\nEND`;
    box.model.script = scriptOf({
      Delegate: [{ tool: box.tools.subagent('Do the small job') }, { text: 'Waiting.' }],
      'small job': [{ tool: box.tools.shell('touch made') }, { text: 'Made.' }],
      Patch: [{ tool: { name: 'exec_command', input: { cmd: patch } } }, { text: 'Patched.' }],
    });
    const { runId } = await box.json('run', 'codex', 'Delegate it', '--detach');
    await box.json('approve', (await box.attention(runId, 'approval')).approvalId);
    await box.json('send', runId, 'Patch it');
    const { attention } = await box.runWhen(runId, 'it asks', (run) => /\.git\/patched/.test(run.attention?.detail));
    await box.json('approve', attention.approvalId);
    await box.json('wait', runId);
    assert.deepEqual([exists(box, 'made'), exists(box, '.git/patched')], [true, true]);
  });

  for (const [fault, pattern, instead, cause] of [
    ['its server never answers', 'app-server*', 'exec sleep 600', /did not answer/],
    ['its TUI knows no --remote', '*--remote*', 'exit 2', /did not connect/],
  ]) {
    it(`falls back to pasting when ${fault}`, async () => {
      const box = await codexSandbox();
      box.configure({ adapters: { codex: { bin: faultyCodex(box, pattern, instead) } } });
      const { runId } = await box.json('run', 'codex', 'Say hello', '--keep');
      assert.match((await box.json('show', runId)).delivery.reason, cause);
      assert.deepEqual(processesLike(box, /codex app-server|^sleep 600/), []);
    });
  }

  for (const [setting, settings, delivery] of [
    ['adapters.codex.delivery', [], 'channel'],
    ['features.hooks', HOOKS_OFF, 'auto'],
  ]) {
    it(`does not fall back against ${setting}, and names it`, async () => {
      const box = await codexSandbox({ settings });
      box.configure({ adapters: { codex: { delivery, bin: faultyCodex(box, 'app-server*', 'exit 2') } } });
      assert.match(await box.refusal('run', 'codex', 'Say hello'), new RegExp(`status 2.*${setting}`));
      assert.deepEqual(box.model.requests, []);
    });
  }

  it('takes the server and the TUI with it when it is killed', async () => {
    const box = await codexSandbox();
    const { runId } = await box.json('run', 'codex', 'Say hello', '--keep');
    assert.notDeepEqual(processesLike(box, /codex app-server/), []);
    process.kill((await box.json('show', runId)).pid, 'SIGKILL');
    await box.runWhen(runId, 'it has failed', ({ state }) => state === 'failed');
    assert.deepEqual(processesLike(box, /codex app-server|--remote=/), []);
  });
});
