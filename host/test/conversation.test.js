import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { sandbox, STAND_IN, until } from './support/sandbox.js';
import { crewdInTerminal } from './support/terminal.js';

describe('a conversation', () => {
  let box;
  beforeEach(async () => {
    box = await sandbox();
    box.useStandIn();
  });

  const send = async (runId, prompt, kind = 'followUp') => {
    const payload = typeof prompt === 'string' ? prompt : JSON.stringify(prompt);
    return (await box.call('message/send', { runId, kind, payload })).messageId;
  };
  const deliveries = async (runId) =>
    (await box.call('message/list', { runId })).messages.map(({ deliveryState }) => deliveryState);
  const outcomes = async (runId) => (await box.payloads(runId, 'adapterTurnEvent')).map(({ outcome }) => outcome);

  /** Installs the stand-in with some of its adapter replaced. `members` is source text, which can use `base`. */
  function useVariant(members) {
    box.write('variant/package.json', readFileSync(join(STAND_IN, 'package.json')));
    box.write(
      'variant/adapter.js',
      `import standIn from ${JSON.stringify(join(STAND_IN, 'adapter.js'))};
      export default (host) => { const base = standIn(host); return { ...base, ${members} }; };`,
    );
    box.useStandIn({}, { plugins: [join(box.repository, 'variant')] });
  }

  /** Has the stand-in run `handler` for each Enter. It is source text, which can use `presses` and `enter()`. */
  function useEnterHandler(handler) {
    const preload = box.write(
      'handle-enter.cjs',
      `const emit = process.stdin.emit.bind(process.stdin);
      const enter = () => emit('data', '\\r');
      let presses = 0;
      process.stdin.emit = (name, keys) => {
        if (keys !== '\\r') return emit(name, keys);
        presses++;
        ${handler};
      };`,
    );
    useVariant(`launch(request) {
      const launch = base.launch(request);
      return { ...launch, args: ['--require', ${JSON.stringify(preload)}, ...launch.args] };
    }`);
  }

  it('does not take a vendor that is slow to start for one that is asking', async () => {
    box.useStandIn({ extraArgs: ['--compute-at-start-ms', '6500'] });
    const { runId } = await box.json('run', 'standIn', 'hello');
    assert.deepEqual(await box.payloads(runId, 'runAttentionEvent'), []);
  });

  it('submits two lines as one turn to a vendor that ignores Enter after a paste', async () => {
    box.useStandIn({ extraArgs: ['--ignore-enter-ms=400'] });
    const runId = await box.startStandIn('one\ntwo\n');
    assert.equal((await box.call('run/wait', { runId })).resultText, 'echo: one\ntwo\n');
    assert.deepEqual(box.logged('prompt'), ['one\ntwo\n']);
    const types = (await box.events(runId)).map(({ event }) => event.payload.kind ?? event.type);
    assert.ok(types.indexOf('messageAcknowledged') > types.indexOf('adapterVendorSessionEvent'), 'only on the receipt');
  });

  it('goes on pressing Enter after a long paste, when all the usual presses were lost', async () => {
    // Each leaves a mark, as a line break does. A composer that stood still would be given 35 s for them.
    useEnterHandler(`presses <= 6 ? process.stdout.write('.') : enter()`);
    const text = 'word '.repeat(20_000);
    const { outcome } = await box.call('run/wait', { runId: await box.startStandIn(text) });
    assert.equal(outcome, 'normal');
    assert.deepEqual(
      box.logged('prompt').map((prompt) => prompt === text),
      [true],
    );
  });

  it("lets no repeated Enter submit a person's keys", async () => {
    // As a starved Copilot does, it gets to the follow-up's first Enter only as the second comes, and to that later.
    useEnterHandler(`const has = (name) => require('node:fs').existsSync(process.env.HOME + '/' + name);
      if (!has('starved')) return enter();
      globalThis.firstLost ??= presses;
      if (presses === globalThis.firstLost || !has('typed')) return;
      enter();
      setTimeout(() => {
        enter();
        require('node:fs').writeFileSync(process.env.HOME + '/caught-up', '');
      }, 500)`);
    const runId = await box.startStandIn('one');
    await box.call('run/wait', { runId });
    const terminal = crewdInTerminal(box, ['attach', runId]);
    await terminal.shows(/^>/m);
    box.release('starved');
    const messageId = await send(runId, 'two');
    await terminal.shows(/> two/);
    terminal.type('X');
    box.release('typed');
    await box.call('run/wait', { runId, messageId });
    await terminal.shows(/> X/);
    await until('it has read the second Enter', () => existsSync(join(box.home, 'caught-up')));
    assert.deepEqual(box.logged('prompt'), ['one', 'two']);
  });

  it('delivers a message of 1 MiB whole, and refuses one byte more', async () => {
    const text = 'я'.repeat(512 * 1024);
    const runId = await box.startStandIn('hello');
    await assert.rejects(send(runId, `${text};`), { code: -32602, message: /over the limit of 1048576/ });
    await box.call('run/wait', { runId, messageId: await send(runId, text) });
    assert.ok(box.logged('prompt')[1] === text);
  });

  it('presses no Enter on a dialog that opens between the paste and the Enter', async () => {
    box.useStandIn({ extraArgs: ['--dialog-after-paste'] });
    const runId = await box.startStandIn('hello');
    assert.equal((await box.attention(runId, 'dialog')).detail, 'Stand-in shows a stand-in dialog');
    assert.deepEqual([box.logged('dialogKey'), await deliveries(runId)], [[], ['sent']]);

    // Once a person has typed, what stands in the composer is theirs to send.
    const terminal = crewdInTerminal(box, ['attach', runId]);
    await terminal.shows(/Do you agree/);
    terminal.type('y');
    await box.attention(runId, 'draft');
    terminal.type('\r');
    assert.equal((await box.json('wait', runId)).resultText, 'echo: hello');
    assert.deepEqual(box.logged('dialogKey'), ['y']);
  });

  it('reports a screen that it does not know, presses nothing, and sends its prompt once afterwards', async () => {
    box.useStandIn({ extraArgs: ['--dialog-at-start=Version 9 is out. Install it?'] });
    const runId = await box.startStandIn('hello');
    assert.match((await box.attention(runId, 'dialog')).detail, /a screen that Crew does not know/);
    const terminal = crewdInTerminal(box, ['attach', runId]);
    await terminal.shows(/Version 9/);
    terminal.type('y');
    const { resultText, attention } = await box.json('wait', runId);
    assert.deepEqual(
      [resultText, attention, box.logged('dialogKey'), box.logged('prompt')],
      ['echo: hello', null, ['y'], ['hello']],
    );
  });

  it("does not take a stray line of the vendor's for a person's draft", async () => {
    box.useStandIn({ extraArgs: ['--stray-line=at-once'] });
    assert.equal((await box.json('run', 'standIn', 'hello', '--timeout', '30')).resultText, 'echo: hello');
  });

  it('gets past a stray line that comes between the choice to deliver and the paste', async () => {
    const wait = `touch ${box.home}/chosen; until [ -e ${box.home}/strayed ]; do sleep 0.01; done; sleep 0.2`;
    useVariant(`
      launch: (request) => base.launch({ ...request, extraArgs: ['--stray-line=chosen'] }),
      deliver(...args) {
        process.getBuiltinModule('node:child_process').execSync(${JSON.stringify(wait)});
        return base.deliver(...args);
      }`);
    assert.equal((await box.json('run', 'standIn', 'hello', '--timeout', '30')).resultText, 'echo: hello');
  });

  it('marks a message unknown when no receipt comes, says so, and never sends it again', async () => {
    box.useStandIn({ extraArgs: ['--swallow-prompts'] });
    const { status, stderr } = await box.crewd(['run', 'standIn', 'hello', '--keep']);
    assert.equal(status, 1);
    assert.match(stderr, /Stand-in did not confirm the message/);
    await box.killDaemon();
    const [run] = (await box.json('runs')).runs;
    assert.deepEqual(
      [run.flags.protocolUnhealthy, await deliveries(run.runId), box.logged('prompt')],
      [true, ['unknown'], ['hello']],
    );
    assert.equal((await box.json('status')).protocolHealthy, false);
  });

  it('counts a message on three lines once, also across a daemon crash', async () => {
    const line = (outputTokens) => ({ emit: { type: 'usage', key: 'm', usage: { inputTokens: 100, outputTokens } } });
    const runId = await box.startStandIn([line(1), line(1), { until: 'go' }, line(40)]);
    await box.runWhen(runId, 'some is counted', ({ usage }) => usage.inputTokens);
    await box.killDaemon();
    box.release('go');
    const expected = { inputTokens: 100, cachedInputTokens: null, outputTokens: 40, costUsd: null };
    assert.deepEqual((await box.json('wait', runId)).usage, expected);
    await box.crewd(['stop']);
    assert.deepEqual((await box.json('send', runId, 'more', '--wait')).usage, expected);
  });

  it('reads through unknown, broken and 20 MB lines, and a replaced file, with each turn once', async () => {
    const runId = await box.startStandIn([{ raw: '{"kind":"new"}\nnull\nnot json\n', junk: 20_000_000, say: 'first' }]);
    assert.equal((await box.json('wait', runId)).resultText, 'first');
    await box.call('run/wait', { runId, messageId: await send(runId, [{ say: 'second', replace: 'a title' }]) });
    await box.json('send', runId, 'third', '--wait');
    const said = (await box.payloads(runId, 'adapterMessageEvent')).map(({ text }) => text);
    assert.deepEqual(
      [said, await outcomes(runId)],
      [
        ['first', 'second', 'echo: third'],
        ['normal', 'normal', 'normal'],
      ],
    );
    assert.equal((await box.payloads(runId, 'adapterProtocolHealthEvent'))[0].detail, 'a transcript line is not JSON');
  });

  it('continues an ended run with its settings, in one run at a time', async () => {
    box.useStandIn({ permissionMode: 'readonly', model: 'old' });
    const { runId } = await box.json('run', 'standIn', 'hello');
    box.useStandIn({ model: 'new' });
    await box.json('run', 'standIn', 'more', '--continue', runId, '--keep');
    assert.equal(box.logged('env')[1].LAUNCH, box.logged('env')[0].LAUNCH);
    assert.match((await box.crewd(['run', 'standIn', 'other', '--continue', runId])).stderr, /already being continued/);
    assert.match(
      (await box.crewd(['run', 'claude', 'other', '--continue', runId])).stderr,
      /is on the adapter standIn/,
    );
  });

  describe('with approvals', () => {
    it('allows nothing that is asked while the daemon is away, and asks once it is back', async () => {
      const runId = await box.startStandIn([{ until: 'go', mark: 'asking', ask: 'may I' }]);
      await box.runWhen(runId, 'it works', ({ state }) => state === 'working');
      await box.killDaemon();
      box.release('go');
      await until('it asks', () => existsSync(join(box.home, 'asking')));
      const { approvalId } = await box.attention(runId, 'approval');
      assert.deepEqual(box.logged('ended'), []);
      const reason = `use sk-${'a1'.repeat(12)}`;
      await box.json('deny', approvalId, '--reason', reason);
      await box.json('wait', runId);
      assert.deepEqual(box.logged('answer'), [`deny ${reason}`]);
      assert.equal((await box.call('approval/list')).approvals[0].reason, 'use [REDACTED:api_key]');
    });

    it('closes an open one when the daemon is stopped, and the run can be resumed', async () => {
      const running = box.crewd(['run', 'standIn', '[{"ask":"may I"}]']);
      const { runId } = await until(
        'it asks',
        async () => existsSync(box.paths.log) && (await box.call('approval/list')).approvals[0],
      );
      await box.crewd(['stop']);
      assert.match((await running).stderr, /interrupted: the daemon was stopped/);
      const [{ decision, decidedBy }] = (await box.call('approval/list', { runId })).approvals;
      assert.deepEqual([decision, decidedBy], [null, 'vendor']);
    });
  });
});
