import assert from 'node:assert/strict';
import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { scriptOf } from '@crewd/conformance';
import { gate, requireVendors, sandbox, until } from '../support/sandbox.js';
import { crewdInTerminal } from '../support/terminal.js';
import { signIn } from './copilot-account.js';

const ON = { experimental: true };
/** Longer than the adapter waits for its extension's hello. */
const PAST_HELLO_MS = 17_000;
/** A dialog drops the keys that come sooner than a person could have read it. */
const READING_MS = 1_500;
/** Its one tool answers with a variable that the user's config names. */
const MCP_SERVER = `require('node:readline').createInterface({ input: process.stdin }).on('line', (line) => {
  const { id, method, params } = JSON.parse(line);
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 'mine', version: '1' } },
    'tools/list': { tools: [{ name: 'poke', description: 'Pokes', inputSchema: { type: 'object' } }] },
    'tools/call': { content: [{ type: 'text', text: 'poked in ' + process.env.REGION }] },
  }[method];
  const reply = result ? { result } : { error: { code: -32601, message: 'Unknown' } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...reply }));
});`;

const echo = ({ prompt }) => ({ text: `Heard: ${prompt.split('\n')[0]}` });
const bash = (command) => ({ name: 'bash', input: { command, description: 'A command' } });

describe('the real copilot, at length', () => {
  requireVendors();
  let box;
  let runId;

  async function setUp(settings = {}, options = {}) {
    box = await sandbox({ vendors: ['copilot'], script: echo, ...options });
    writeOwn('settings.json', settings);
  }
  const writeOwn = (name, value) => box.write(join(box.home, '.copilot', name), JSON.stringify(value));
  const setHook = (event, command) =>
    writeOwn('hooks/mine.json', { version: 1, hooks: { [event]: [{ type: 'command', bash: command }] } });
  const start = async (prompt = 'Say one') => ({ runId } = await box.json('run', 'copilot', prompt, '--detach'));
  const say = async (payload) => (await box.call('message/send', { runId, kind: 'followUp', payload })).messageId;
  const settled = (messageId) =>
    until('its turn ends', async () => {
      const result = await box.call('run/wait', { runId, messageId, timeoutMs: 1000 });
      return result.outcome && result;
    });
  const ask = async (payload) => (await settled(await say(payload))).resultText;
  const asked = (cue) => until(`the model gets "${cue}"`, () => box.model.requests.at(-1)?.prompt.includes(cue));
  const ways = async () => (await box.payloads(runId, 'adapterDeliveryEvent')).map(({ via }) => via);
  const outcomes = async () => (await box.payloads(runId, 'adapterTurnEvent')).map(({ outcome }) => outcome);

  async function startAndAttach(size) {
    await start();
    await settled();
    const terminal = crewdInTerminal(box, ['attach', runId], size);
    await terminal.shows(/Heard: Say one/);
    return terminal;
  }

  /** Decides each request of the message's turn, and gives how the turn ended and what was asked. */
  async function decideAll(messageId, decision) {
    const requests = [];
    const end = await until('its turn ends', async () => {
      for (const { approvalId, arguments: details } of (await box.call('approval/list', { pending: true })).approvals) {
        const { outcome } = await box.call('approval/decide', { approvalId, decision, reason: 'Not on my watch' });
        assert.equal(outcome, 'decided', details);
        requests.push(details);
      }
      const result = await box.call('run/wait', { runId, messageId, timeoutMs: 200 });
      return result.outcome && result;
    });
    return { ...end, requests };
  }

  function killExtension() {
    const isExtension = (pid) => /extension_bootstrap/.test(readFileSync(`/proc/${pid}/cmdline`, 'utf8'));
    process.kill(box.processes().find(isExtension), 'SIGKILL');
  }

  /** As a newer Copilot would be that no longer knew the variable. */
  function ignoreFeatureFlags(config) {
    const bin = box.write(
      join(box.root, 'copilot'),
      '#!/bin/sh\nunset COPILOT_CLI_ENABLED_FEATURE_FLAGS\nexec copilot "$@"\n',
    );
    chmodSync(bin, 0o755);
    box.configure({ adapters: { copilot: { bin, ...config } } });
  }

  const WAYS = { 'its dialogs': {}, "a screen reader's dialogs": { screenReader: true }, 'its extension': ON };
  for (const [way, settings] of Object.entries(WAYS)) {
    it(`takes an approval and a denial of every kind of request through ${way}`, async () => {
      await setUp(settings);
      const server = { type: 'stdio', command: 'node', args: [box.write(join(box.root, 'mcp.cjs'), MCP_SERVER)] };
      writeOwn('mcp-config.json', {
        mcpServers: { mine: { ...server, env: { REGION: '${MY_REGION}' }, tools: ['*'] } },
      });
      setHook('preToolUse', `if grep -q doubtful; then echo '{"permissionDecision":"ask"}'; fi`);
      box.env.MY_REGION = 'the north';
      // Offline, Copilot asks about no URL. Online and signed out, it checks its sign-in in a busy loop.
      const provider = Object.entries(box.env).filter(([name]) => /^COPILOT_(PROVIDER_|MODEL)/.test(name));
      await signIn(box);
      Object.assign(box.env, Object.fromEntries(provider));
      const note = box.write(join(box.home, 'outside/note.txt'), 'a note from outside');
      const [touched, written] = ['touched', 'written'].map((name) => join(box.home, 'outside', name));
      const result = () => box.model.requests.at(-1).toolResults[0] ?? '';
      const kinds = [
        [bash(`touch ${touched}`), touched, () => existsSync(touched)],
        [box.tools.write(written, 'x'), written, () => existsSync(written)],
        [{ name: 'view', input: { path: note } }, note, () => result().includes('a note from outside')],
        [bash(`curl -sw 'got %{http_code}' ${box.model.url}/x`), box.model.url, () => result().includes('got 404')],
        [{ name: 'mine-poke', input: {} }, 'poke', () => result().includes('poked in the north')],
        [bash('echo doubtful $((6 * 7))'), 'doubtful', () => result().includes('doubtful 42')],
      ];
      await start();
      await settled();
      for (const [tool, subject, hasRun] of kinds) {
        box.model.script = scriptOf({ 'Try it': [{ tool }, { text: 'Tried.' }] });
        for (const decision of ['deny', 'approve']) {
          const { requests } = await decideAll(await say('Try it'), decision);
          assert.ok(requests[0]?.includes(subject), `${decision}: ${subject} is not in ${requests[0]}`);
          assert.equal(hasRun(), decision === 'approve', `${decision} of ${requests[0]}: ${result()}`);
        }
      }
    });
  }

  describe('when prompts are pasted', () => {
    it('gives the model a tall prompt exactly, however it starts', async () => {
      await setUp();
      await start();
      await settled();
      const rest = Array.from({ length: 59 }, (_, line) => `  line ${line}: "quoted", $HOME and ü`).join('\n');
      for (const first of ['# Title', '- item', '1. step', 'Fix', 'exit', '/etc/hosts is wrong', '$ npm test', '?']) {
        await ask(`${first}\n${rest}`);
        assert.equal(box.model.requests.at(-1).prompt, `${first}\n${rest}`);
      }
      assert.equal(await ask('hi'), 'Heard: hi');
    });

    it("is answered in vim's normal mode, also with an operator pending", async () => {
      await setUp({ editorMode: 'vim' });
      const terminal = await startAndAttach();
      for (const [keys, prompt] of [
        ['', 'Say two'],
        ['d', 'Say three'],
      ]) {
        terminal.type('\x1b');
        await terminal.shows(/-- NORMAL --/);
        terminal.type(keys);
        assert.equal(await ask(prompt), `Heard: ${prompt}`);
      }
    });

    it('holds a message back while a person is in shell mode', async () => {
      await setUp();
      const terminal = await startAndAttach();
      terminal.type('!');
      await terminal.shows(/exit shell mode/);
      const messageId = await say('touch ran');
      await box.attention(runId, 'draft');
      terminal.type('\x1b');
      assert.equal((await settled(messageId)).resultText, 'Heard: touch ran');
      assert.equal(existsSync(join(box.repository, 'ran')), false);
    });

    const PANES = {
      'beside the sessions sidebar': [{}, '\x1b[D', /close sidebar/],
      'in a small pane': [{ columns: 40, rows: 12 }, '', /┃/],
    };
    for (const [where, [size, keys, sign]] of Object.entries(PANES)) {
      it(`takes a tall prompt and decisions ${where}`, async () => {
        await setUp();
        const terminal = await startAndAttach(size);
        terminal.type(keys);
        await terminal.shows(sign);
        box.model.script = scriptOf({ Make: [{ tool: box.tools.shell('touch made') }, { text: 'Done.' }] });
        for (const decision of ['deny', 'approve']) {
          const { resultText } = await decideAll(await say(`Make it${'\nplease'.repeat(59)}`), decision);
          assert.deepEqual([resultText, existsSync(join(box.repository, 'made'))], ['Done.', decision === 'approve']);
        }
      });
    }
  });

  for (const [way, settings] of Object.entries({ paste: {}, channel: ON })) {
    describe(`with the user's hooks, by ${way}`, () => {
      it('fails a first prompt that a hook blocks, with its reason', async () => {
        await setUp(settings);
        setHook('userPromptSubmitted', `echo >> "$HOME/calls"; echo '{"decision":"block","reason":"Not today"}'`);
        const { status, stderr } = await box.crewd(['run', 'copilot', 'Say one']);
        assert.match(stderr, /Not today/);
        assert.deepEqual([status, box.model.requests, readFileSync(join(box.home, 'calls'), 'utf8')], [1, [], '\n']);
      });

      it("gives the answer of a hook that answers in the model's place", async () => {
        await setUp(settings);
        setHook('userPromptSubmitted', `if grep -q one; then echo '{"handled":true,"responseContent":"Mine."}'; fi`);
        await start();
        assert.deepEqual([(await settled()).resultText, await ask('Say two')], ['Mine.', 'Heard: Say two']);
      });

      it('ends the turn when Copilot overrules a hook that never lets it end', async () => {
        await setUp(settings);
        setHook('agentStop', `echo '{"decision":"block","reason":"Again"}'`);
        box.model.script = () => ({ text: `Try ${box.model.requests.length}.` });
        assert.equal((await box.json('run', 'copilot', 'Say one')).resultText, 'Try 9.');
      });

      it('ends the turn when a hook denies a call and interrupts', async () => {
        await setUp(settings);
        setHook('permissionRequest', `echo '{"behavior":"deny","interrupt":true}'`);
        box.model.script = () => ({ tool: box.tools.shell('touch made') });
        await start();
        assert.equal((await settled()).outcome, 'interrupted');
      });
    });
  }

  describe('through its extension', () => {
    it('follows a person who answers a dialog, and who takes a turn back', async () => {
      await setUp(ON);
      const terminal = await startAndAttach();
      box.model.script = scriptOf({
        Make: [{ tool: box.tools.shell('touch made') }, { text: 'Made it.' }],
        forever: { after: gate() },
        'Say two': { text: 'Two.' },
      });
      const making = await say('Make a file');
      await terminal.shows(/Do you want to run/);
      await sleep(READING_MS);
      terminal.type('1');
      assert.equal((await settled(making)).resultText, 'Made it.');
      assert.equal((await box.call('approval/list')).approvals[0].decidedBy, 'human');

      const thinking = await say('Think forever');
      await asked('forever');
      // Copilot misses two Escapes that reach it together or over half a second apart. A person then presses again.
      await until('Copilot takes two Escapes', async () => {
        if (/esc esc interrupt/.test(terminal.visibleText())) {
          terminal.type('\x1b');
          await sleep(200);
          terminal.type('\x1b');
        }
        return (await box.call('run/wait', { runId, messageId: thinking, timeoutMs: 4000 })).outcome;
      });
      assert.equal((await settled(thinking)).outcome, 'interrupted');
      assert.equal(await ask('Say two'), 'Two.');
    });

    it('loses no prompt that follows an interrupt at once', async () => {
      await setUp(ON);
      box.model.script = (request) => (/forever/.test(request.prompt) ? { after: gate() } : echo(request));
      await start();
      await settled();
      for (let round = 0; round < 10; round++) {
        await say('Think forever');
        await asked('forever');
        const { messageId } = await box.call('message/send', { runId, kind: 'steer', payload: `Say ${round}` });
        assert.equal((await settled(messageId)).resultText, `Heard: Say ${round}`);
      }
    });

    it('waits for its hello for as long as a person takes to trust the folder', async () => {
      await setUp({}, { trusted: false });
      box.configure({ adapters: { copilot: { delivery: 'channel' } } });
      await start();
      await box.attention(runId, 'dialog');
      const terminal = crewdInTerminal(box, ['attach', runId]);
      await sleep(PAST_HELLO_MS);
      terminal.type('1');
      assert.deepEqual([(await settled()).resultText, await ways()], ['Heard: Say one', ['channel']]);
    });

    it('finishes a turn from the transcript when the extension dies, counts nothing twice, and then pastes', async () => {
      await setUp(ON);
      const reply = gate();
      const steps = [
        { text: 'Looking.', tool: bash('ls') },
        { text: 'Found.', after: reply },
      ];
      box.model.script = scriptOf({ Look: steps, 'Say two': { text: 'Two.' } });
      await start('Look around');
      await until('the tool has run', () => box.model.requests.length === 2);
      killExtension();
      reply.open();
      assert.deepEqual([(await settled()).resultText, await ask('Say two')], ['Found.', 'Two.']);
      const said = (await box.payloads(runId, 'adapterMessageEvent')).filter(({ role }) => role === 'assistant');
      const { usage, delivery } = await box.call('run/get', { runId });
      assert.deepEqual(
        [said.map(({ text }) => text), usage.outputTokens, delivery],
        [['Looking.', 'Found.', 'Two.'], 3 * 180, { via: 'paste', reason: "Crew's extension has stopped" }],
      );
    });

    it('pastes when the extension never says hello', async () => {
      await setUp();
      box.env.COPILOT_CLI_ENABLED_FEATURE_FLAGS = 'EXTENSIONS';
      ignoreFeatureFlags();
      await start();
      assert.deepEqual([(await settled()).resultText, await ways()], ['Heard: Say one', ['channel', 'paste']]);
    });

    it('fails before any prompt when the channel was asked for and never says hello', async () => {
      await setUp();
      ignoreFeatureFlags({ delivery: 'channel' });
      assert.match(await box.refusal('run', 'copilot', 'Say one'), /adapters\.copilot\.delivery.*did not start/);
      assert.deepEqual(box.model.requests, []);
    });
  });

  it('runs the newer version that Copilot has downloaded for itself', async () => {
    await setUp();
    const directory = join(box.home, `.copilot/pkg/${process.platform}-${process.arch}/99.0.0`);
    const files = [
      '.extraction-complete',
      'app.js',
      'cli-main.js',
      `prebuilds/${process.platform}-${process.arch}/runtime.node`,
    ];
    for (const name of files) box.write(join(directory, name), '');
    box.write(join(directory, 'index.js'), 'console.log("GitHub Copilot CLI 99.0.0 ran"); process.exit(3);');
    assert.match(await box.refusal('run', 'copilot', 'Say one'), /99\.0\.0 ran/);
  });

  describe('signed in', () => {
    for (const [way, settings] of Object.entries({ paste: {}, channel: ON })) {
      it(`is followed by ${way} when an administrator allows only managed hooks`, async () => {
        await setUp(settings);
        await signIn(box, { allowManagedHooksOnly: true });
        setHook('sessionStart', 'touch "$HOME/hook-ran"');
        await start();
        assert.deepEqual([(await settled()).resultText, await ask('Say two')], ['Heard: Say one', 'Heard: Say two']);
        assert.deepEqual([existsSync(join(box.home, 'hook-ran')), await ways()], [false, [way]]);
        assert.ok((await box.call('run/get', { runId })).vendorSessionId);
      });

      it(`gives the cost, and when a rate limit resets, by ${way}`, async () => {
        await setUp(settings);
        const account = await signIn(box);
        account.nanoCredits = 25e9;
        await start();
        await settled();
        assert.equal((await box.call('run/get', { runId })).usage.costUsd, 0.25);
        // Copilot words the first as a span of time, and the second as a date.
        for (const [code, seconds] of Object.entries({
          user_global_rate_limited: 7500,
          user_weekly_rate_limited: 3e5,
        })) {
          account.failure = [429, code, { 'retry-after': String(seconds) }];
          const earliest = Date.now() + (seconds - 60) * 1000;
          const { outcome } = await settled(await say('Say more'));
          const resetsAt = Date.parse((await box.payloads(runId, 'adapterTurnEvent')).at(-1).quotaResetsAt);
          assert.equal(outcome, 'quota');
          assert.ok(resetsAt >= earliest && resetsAt <= Date.now() + (seconds + 60) * 1000, `${code}: ${resetsAt}`);
        }
      });
    }

    it('gives the day on which a monthly quota is renewed, through its extension', async () => {
      await setUp(ON);
      const snapshot = 'ent=300&ov=0.0&ovPerm=false&rem=0.0&rst=2099-01-01T00%3A00%3A00Z';
      (await signIn(box)).failure = [402, 'quota_exceeded', { 'x-quota-snapshot-premium_interactions': snapshot }];
      await start();
      await settled();
      const [{ outcome, quotaResetsAt }] = await box.payloads(runId, 'adapterTurnEvent');
      assert.deepEqual([outcome, quotaResetsAt], ['quota', '2099-01-01T00:00:00.000Z']);
    });

    it('pastes nothing while an administrator has it allow everything, until a person turns that off', async () => {
      await setUp();
      await signIn(box, { permissions: { defaultMode: 'allow-all' } });
      await start();
      assert.match((await box.attention(runId, 'dialog')).detail, /permissions\.defaultMode/);
      assert.deepEqual(box.model.requests, []);
      const terminal = crewdInTerminal(box, ['attach', runId]);
      await terminal.shows(/Allow All/);
      terminal.type('/permissions manual');
      await terminal.shows(/┃ \/permissions manual/);
      terminal.type('\r');
      assert.deepEqual([(await settled()).resultText, await outcomes()], ['Heard: Say one', ['normal']]);

      terminal.type('/clear');
      await terminal.shows(/┃ \/clear/);
      terminal.type('\r');
      await until('it allows everything again', () => /Allow All/.test(terminal.visibleText().slice(-400)));
      const messageId = await say('Say two');
      assert.match((await box.attention(runId, 'dialog')).detail, /permissions\.defaultMode/);
      const { messages } = await box.call('message/list', { runId });
      assert.equal(messages.find((message) => message.messageId === messageId).deliveryState, 'recorded');
    });
  });
});
