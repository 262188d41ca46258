import assert from 'node:assert/strict';
import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { ROOT, sandbox, until } from './support/sandbox.js';
import { crewdInTerminal } from './support/terminal.js';

const AGENT = fileURLToPath(new URL('support/acp-agent.js', import.meta.url));
const steps = (...list) => JSON.stringify(list);
const shell = (command) => ({ ask: { toolCallId: command, kind: 'execute', rawInput: { command } } });

describe('an ACP agent that config describes', () => {
  let box;
  const describeAgent = (more, layer) => {
    const modes = { readonly: { mode: 'plan' }, default: {} };
    const acp = {
      command: process.execPath,
      args: [AGENT],
      versionArgs: [AGENT, '--version'],
      title: 'Mine',
      modes,
      ...more,
    };
    box.configure({ adapters: { mine: { env: ['AGENT_*'], acp } }, ...layer });
    return acp;
  };
  const start = async (prompt, params) =>
    (await box.call('run/start', { adapter: 'mine', prompt, callerEnv: box.env, ...params })).runId;
  const answer = async (runId, payload) => {
    const sent = payload && (await box.call('message/send', { runId, kind: 'followUp', payload }));
    return box.call('run/wait', { runId, messageId: sent?.messageId });
  };

  beforeEach(async () => {
    box = await sandbox();
    describeAgent();
  });

  it('answers with the text after its last tool call, whatever else it sends, and reports no usage that it lacks', async () => {
    const odd = [
      { raw: 'Loading plugins...' },
      { raw: '{"jsonrpc":"2.0","method":"_mine/hello"}' },
      { request: 'fs/read_text_file' },
      { update: { sessionUpdate: 'agent_thought_chunk', content: { type: 'text', text: 'A private thought' } } },
      { update: { sessionUpdate: 'of_the_future' } },
      { update: { sessionUpdate: 'agent_message_chunk', content: null } },
      { say: 'Let me see.' },
      { update: { sessionUpdate: 'tool_call_update', toolCallId: 'a', status: 'completed' } },
      { update: { sessionUpdate: 'tool_call', toolCallId: 'a', title: 'Late' } },
      ...['It is ', '', 'done.'].map((say) => ({ say })),
      { reply: { result: { stopReason: 'end_turn', usage: { inputTokens: 5, outputTokens: 1 } } } },
    ];
    const { runId, resultText, usage } = await box.json('run', 'mine', steps(...odd));
    assert.deepEqual(
      [resultText, new Set(Object.values(usage)), box.logged('answer')],
      ['It is done.', new Set([null]), [-32_601]],
    );
    assert.deepEqual(
      (await box.payloads(runId, 'adapterToolEvent')).map(({ ok }) => ok),
      [null, true],
    );
    assert.deepEqual(
      (await box.payloads(runId, 'adapterMessageEvent')).map(({ text }) => text),
      ['Let me see.', 'It is done.'],
    );
    assert.equal((await box.json('run', 'mine', '--continue', runId, '/clear')).resultText, 'echo: Task: /clear');
    assert.match((await box.crewd(['doctor'])).stdout, /Mine 4\.5\.6 at/);
  });

  it('finds an error wherever it is put, and takes no turn that was cut short for an answer', async () => {
    describeAgent({ errorPattern: '^Error: \\d+' });
    const runId = await start('hello');
    await answer(runId);
    const endings = [
      [
        'apiError',
        /Internal error: no route/,
        { reply: { error: { code: -32_603, message: 'Internal error', data: { details: 'no route' } } } },
      ],
      ['quota', /slow down/, { reply: { error: { code: 429, message: 'slow down' } } }],
      [
        'quota',
        /billing_error/,
        { reply: { error: { code: -32_603, message: 'No', data: { errorKind: 'billing_error' } } } },
      ],
      ['apiError', /broke/, { reply: { result: { error: 'it broke' } } }],
      ['apiError', /Error: 400/, { say: 'Error: 400 bad' }],
      ['apiError', /max_tokens/, { reply: { result: { stopReason: 'max_tokens' } } }],
    ];
    for (const [outcome, reason, step] of endings) {
      const ended = await answer(runId, steps(step));
      assert.deepEqual([ended.outcome, reason.test(ended.reason)], [outcome, true], ended.reason);
    }
    assert.equal((await answer(runId, steps({ say: 'Half' }, { exit: 3 }))).state, 'failed');
  });

  it('counts tokens as described, and a cost once across a resume', async () => {
    describeAgent({ tokens: 'turn', tokensOmitCache: true });
    const spending = (amount) =>
      steps(
        { update: { sessionUpdate: 'usage_update', used: 9, size: 99, cost: { amount, currency: 'USD' } } },
        {
          reply: {
            result: { stopReason: 'end_turn', usage: { inputTokens: 10, cachedReadTokens: 5, outputTokens: 1 } },
          },
        },
      );
    const runId = await start(spending(1));
    await answer(runId);
    await box.stopDaemon();
    assert.deepEqual((await answer(runId, spending(3))).usage, {
      inputTokens: 30,
      cachedInputTokens: 10,
      outputTokens: 2,
      costUsd: 3,
    });
    await box.call('run/finish', { runId });
    assert.equal((await box.json('run', 'mine', '--continue', runId, spending(7))).usage.costUsd, 4);
  });

  it('keeps a turn and a request over a crash of the daemon, decides only once, and passes on why it was denied', async () => {
    describeAgent({}, { approvals: { allow: ['npm test'] } });
    const runId = await start(steps(shell('npm test'), shell('make'), shell('rm -r src')));
    await box.attention(runId, 'approval');
    await box.killDaemon();
    await box.json('approve', runId);
    const { attention } = await box.runWhen(runId, 'it asks again', (run) => run.attention?.detail.includes('rm -r'));
    await box.json('deny', attention.approvalId, '--reason', 'Keep that');
    await box.runWhen(runId, 'it has answered', ({ flags }) => flags.turnSettled);
    assert.match((await answer(runId)).resultText, /^echo: Your request "execute" was denied. Keep that/);
    assert.deepEqual(box.logged('answer'), ['id-allow_once', 'id-allow_once', 'id-reject_once']);
    assert.equal((await box.payloads(runId, 'adapterTurnEvent')).length, 1);
  });

  it('allows only plain edits in the workspace unasked, and none in readonly', async () => {
    symlinkSync(box.home, join(box.repository, 'out'));
    const edit = (path) => ({ ask: { toolCallId: path, kind: 'edit', locations: [{ path }] } });
    const patch = (text) => ({
      ask: { toolCallId: text, title: 'apply_patch', rawInput: { input: `*** Begin Patch\n${text}\n*** End Patch` } },
    });
    const allowed = [edit('src/a.js'), edit(join(box.repository, '.gitignore')), patch('*** Add File: b\n+b')];
    const asked = [
      ...['../a', 'out/a', '.git/config', '.git', '.mine/settings.json', '/etc/hosts', '~/a'].map(edit),
      patch('*** Update File: b\n*** Move to: ../b'),
      patch('*** Add File: b\n*** Link File: c'),
      { ask: { toolCallId: 'read', kind: 'read', locations: [{ path: '.env' }] } },
      { ask: { toolCallId: 'title', kind: 'execute', title: 'crew_worker_crew_send' } },
    ];
    const tool = { ask: { toolCallId: 'tool', title: 'mcp__crew_worker__crew_send' } };
    await box.json('run', 'mine', steps(...allowed, tool, ...asked), '--on-approval', 'deny');
    assert.deepEqual(box.logged('answer'), [
      ...[...allowed, tool].map(() => 'id-allow_once'),
      ...asked.map(() => 'id-reject_once'),
    ]);
    await box.json('run', 'mine', steps(allowed[0], shell('ls'), tool), '--permission', 'readonly');
    assert.deepEqual(
      [box.logged('mode'), box.logged('answer').slice(-3)],
      [['plan'], ['id-reject_once', 'id-reject_once', 'id-allow_once']],
    );
  });

  it('denies what it could only allow for ever, and what its description refuses', async () => {
    describeAgent({ refusePattern: '^spawn' });
    const always = { ask: { toolCallId: 'a', kind: 'execute', options: ['allow_always', 'reject_once'] } };
    await box.json(
      'run',
      'mine',
      steps(always, { ask: { toolCallId: 'b', title: 'spawn one' } }),
      '--on-approval',
      'fail',
    );
    assert.deepEqual(box.logged('answer'), ['id-reject_once', 'id-reject_once']);
  });

  it('shows in its pane what it prints before it is ready', async () => {
    describeAgent({
      args: ['-e', 'console.error("Sign in"); console.log("Accept? y/n"); setInterval(() => {}, 1000)'],
    });
    const runId = await start('hello');
    await box.runWhen(runId, 'it has a terminal', ({ attachSocket }) => attachSocket);
    const pane = crewdInTerminal(box, ['attach', runId]);
    for (const pattern of [/^Sign in/m, /^Accept\? y/m]) await pane.shows(pattern);
    await box.call('run/cancel', { runId });
    await pane.exited;
  });

  it("draws the conversation, and takes a person's prompts, pastes, decisions and Esc", async () => {
    const runId = await start(steps({ say: 'Red \u001b[31m text' }));
    await answer(runId);
    const pane = crewdInTerminal(box, ['attach', runId]);
    await pane.shows(/Mine, through ACP[^]*^Red \ufffd\[31m text\n>/m);
    pane.type('\x1b[200~two\rlines\x1b[201~');
    await pane.shows(/lines/);
    pane.type('\r');
    await pane.shows(/^echo: two\nlines/m);
    pane.type(`${steps(shell('make'), { until: 'never' })}\r`);
    await pane.shows(/Approve\? yes or no/);
    // The form takes keys only after a pause.
    await new Promise((resolve) => setTimeout(resolve, 1_000));
    pane.type('yes\r');
    await until('the agent has the decision', () => box.logged('answer').length > 0);
    await pane.shows(/Esc stops it/);
    pane.type('\x1b');
    await pane.shows(/^Stopped/m);
    await box.runWhen(runId, 'it has stopped', ({ flags }) => flags.turnSettled);
    assert.deepEqual(
      (await box.payloads(runId, 'adapterTurnEvent')).map(({ outcome }) => outcome),
      ['normal', 'normal', 'interrupted'],
    );
    pane.type('\x04');
    await pane.exited;
  });

  it('is not timed out while it streams, nor taken for a dialog while it is silent', async () => {
    describeAgent({}, { limits: { inactivityTimeoutSec: 4 } });
    const streaming = await start(steps(...Array.from({ length: 30 }, () => ({ say: 'word ', sleep: 200 }))));
    describeAgent();
    const silent = await start(steps({ sleep: 6_000 }, { say: 'Late.' }));
    for (const runId of [streaming, silent]) {
      assert.equal((await answer(runId)).outcome, 'normal');
      assert.deepEqual(
        [await box.payloads(runId, 'workerTimeout'), await box.payloads(runId, 'runAttentionEvent')],
        [[], []],
      );
    }
  });

  it('is refused with the cause if it is described badly, missing, signed out, or lacks a mode', async () => {
    const refusals = [
      [{ modes: { max: { arg: [] } } }, /adapters.mine.acp cannot be used: modes.max.arg is not a known key/],
      [{ args: '--acp' }, /args must be a list of texts/],
      [{ modes: {} }, /it describes no mode/],
      [{ modes: { max: {} } }, /has no permission mode default/],
      [{ command: 'no-such-agent' }, /Mine was not found[^]*Install it, or set/],
      [{ modes: { default: { mode: 'wild' } } }, /could not take the mode wild: No such mode/],
      [{ env: { AGENT_SIGNED_OUT: '1' } }, /Authentication required; run it by hand, and sign in/],
      [{ args: ['-e', 'console.error("No licence"); process.exit(2)'] }, /it exited with 2: No licence/],
    ];
    for (const [more, pattern] of refusals) {
      describeAgent(more);
      assert.match(await box.refusal('run', 'mine', 'hello'), pattern);
    }
    assert.deepEqual(box.logged('prompt'), []);
  });

  it("needs trust in a project's config, and keeps a key in its description out of the journal", async () => {
    const key = 'made-up-value-of-a-key';
    const acp = describeAgent({ env: { AGENT_API_KEY: key } });
    box.configure({});
    box.configure({ adapters: { mine: { acp } } }, '.omp/crew.json');
    assert.match(await box.refusal('run', 'mine', 'hello'), /adapters.mine.acp in .* is not trusted/);
    await box.crewd(['config', 'trust']);
    assert.equal((await box.json('run', 'mine', 'hello')).resultText, 'echo: hello');
    await box.stopDaemon();
    assert.equal(readFileSync(box.paths.database).includes(key), false);
  });

  it("takes the name of a built-in ACP adapter, as a person's own plugin does, but of no other", async () => {
    const acp = describeAgent();
    box.configure({ plugins: [join(ROOT, 'docs/examples/gemini')], adapters: { cline: { acp }, claude: { acp } } });
    const { plugins, problems } = await box.json('plugin list');
    const packageOf = (wanted) => plugins.filter(({ name }) => name === wanted).map((plugin) => plugin.package);
    assert.deepEqual(['gemini', 'cline', 'claude'].flatMap(packageOf), [
      'crew-adapter-gemini',
      '@crewd/adapter-acp',
      '@crewd/adapter-claude',
    ]);
    assert.deepEqual(problems, ['plugin claude was not loaded: its name is taken by @crewd/adapter-claude']);
  });
});
