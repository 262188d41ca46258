import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { scriptOf } from '@crewd/conformance';
import { requireVendors, until } from '../support/sandbox.js';
import { shareWorker } from '../support/shared-worker.js';
import { crewdInTerminal } from '../support/terminal.js';
import { codexSandbox, echo, faultyCodex, processesLike, submit } from './codex-support.js';

describe('the real codex on its app-server', () => {
  requireVendors();
  let box;
  let runId;
  let payloads;
  shareWorker('codex', (worker) => ({ box, runId, payloads } = worker));

  const ask = async (payload) => {
    const { messageId } = await box.call('message/send', { runId, kind: 'followUp', payload });
    return box.call('run/wait', { runId, messageId });
  };

  it("gets a prompt exactly, and leaves a person's draft to them", async () => {
    box.model.script = echo;
    const terminal = crewdInTerminal(box, ['attach', runId]);
    await terminal.shows(/Ready\./);
    terminal.type('\x1b[200~half a thought\x1b[201~');
    await terminal.shows(/half a thought/);
    const text = '  /clear\r\n\t!touch x \u2028 \x1b[201~ @a \n';
    await ask(text);
    terminal.type('\r');
    await box.runWhen(runId, 'their turn is over', ({ turns, flags }) => turns === 3 && flags.turnSettled);
    assert.deepEqual(
      box.model.requests.map(({ prompt }) => prompt),
      [text, 'half a thought'],
    );
    assert.deepEqual(await payloads('runResumed'), [{ cause: 'followUpMessage' }, { cause: 'realUserTurn' }]);
    terminal.type('\x1d');
    await terminal.exited;
  });

  it("ends the command of a turn that is interrupted, and not an earlier turn's", async () => {
    const sleep = (seconds, waitMs) => ({
      tool: { name: 'exec_command', input: { cmd: `sleep ${seconds}`, login: false, yield_time_ms: waitMs } },
    });
    box.model.script = scriptOf({ Serve: [sleep(701, 250), { text: 'Serving.' }], Build: sleep(702, 30_000) });
    await ask('Serve it');
    await box.json('send', runId, 'Build it');
    await until('the command runs', async () =>
      (await payloads('adapterToolEvent')).some(({ detail }) => /702/.test(detail)),
    );
    assert.equal(processesLike(box, /^sleep 702$/).length, 1);
    await box.json('cancel', runId, '--scope', 'turn');
    await until('the command has ended', () => processesLike(box, /^sleep 702$/).length === 0);
    assert.equal(processesLike(box, /^sleep 701$/).length, 1);
  });

  it('tells when a quota is renewed', async () => {
    const resetsAt = Date.UTC(2099, 0, 1);
    box.model.script = () => ({ failure: 'quota', resetsAt });
    const { outcome, quotaResetsAt } = await ask('Run dry');
    assert.deepEqual([outcome, quotaResetsAt], ['quota', new Date(resetsAt).toISOString()]);
  });

  // Last, because it ends the worker.
  it('succeeds when a person quits, and leaves no server', async () => {
    box.model.script = echo;
    await ask('Say bye');
    const terminal = crewdInTerminal(box, ['attach', runId]);
    await terminal.shows(/Heard: Say bye/);
    await submit(terminal, '/quit');
    await terminal.exited;
    const { state } = await box.runWhen(runId, 'it is over', (run) => run.state !== 'waitingUser');
    assert.deepEqual([state, processesLike(box, /app-server/)], ['succeeded', []]);
  });
});

describe('the real codex, when its channel is not as usual', () => {
  requireVendors();

  it("relays the server's own requests when hooks are off, and follows a person's answer", async () => {
    const box = await codexSandbox({ settings: ['features.hooks = false'] });
    box.model.script = scriptOf({
      'Make no': { tool: box.tools.shell('touch no') },
      'Not on my watch': [{ tool: box.tools.shell('touch yes') }, { text: 'Made one.' }],
    });
    const { runId } = await box.json('run', 'codex', 'Make no', '--detach');
    await box.json('deny', (await box.attention(runId, 'approval')).approvalId, '--reason', 'Not on my watch');
    await box.runWhen(runId, 'it asks again', ({ attention }) => /touch yes/.test(attention?.detail));
    const terminal = crewdInTerminal(box, ['attach', runId]);
    await terminal.shows(/Would you like to run[^]*touch yes/);
    terminal.type('y');
    await box.runWhen(runId, 'its turn is over', ({ flags }) => flags.turnSettled);
    const { approvals } = await box.call('approval/list');
    const { decision, decidedBy } = approvals.find((approval) => approval.arguments.includes('touch yes'));
    const made = ['no', 'yes'].filter((name) => existsSync(join(box.repository, name)));
    assert.deepEqual([decision, decidedBy, made], ['approve', 'human', ['yes']]);
  });

  it('is pasted into if its server does not start, and says why', async () => {
    const box = await codexSandbox();
    box.configure({
      adapters: { codex: { bin: faultyCodex(box, 'app-server*', 'echo no such command >&2; exit 2') } },
    });
    const { runId, resultText } = await box.json('run', 'codex', 'Say hello');
    const { via, reason } = (await box.json('show', runId)).delivery;
    assert.deepEqual([resultText, via], ['Heard: Say hello', 'paste']);
    assert.match(reason, /exited with status 2 \(no such command\)/);
  });

  it('fails with the cause when its server dies in a turn', async () => {
    const box = await codexSandbox({ script: () => ({ after: new Promise(() => undefined) }) });
    const { runId } = await box.json('run', 'codex', 'Think forever', '--detach');
    await until('the model is asked', () => box.model.requests.length > 0);
    process.kill(processesLike(box, /codex app-server/)[0], 'SIGKILL');
    await box.runWhen(runId, 'it has failed', ({ state }) => state === 'failed');
    const [{ detail }] = await box.payloads(runId, 'adapterProtocolHealthEvent');
    assert.match(detail, /app-server of Codex was ended by SIGKILL/);
  });
});
