import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scriptOf } from '@crewd/conformance';
import { gate, lastingSandbox, remove, requireVendors, until } from '../support/sandbox.js';
import { crewdInTerminal } from '../support/terminal.js';

const SETTINGS = '{ "experimental": false }';

describe('the real copilot, through its extension', () => {
  requireVendors();
  let box;
  let runId;
  let terminal;

  const play = (table) => (box.model.script = scriptOf(table));
  const say = async (payload) => (await box.call('message/send', { runId, kind: 'followUp', payload })).messageId;
  const answerTo = async (messageId) => {
    const settled = async () => {
      const result = await box.call('run/wait', { runId, messageId });
      return result.outcome && result;
    };
    return (await until('its turn ends', settled)).resultText;
  };
  const asked = (cue) => until(`the model gets "${cue}"`, () => box.model.requests.at(-1).prompt.includes(cue));
  const exists = (name) => existsSync(join(box.repository, name));

  before(async () => {
    box = await lastingSandbox({ vendors: ['copilot'], script: { 'Stand by': { text: 'Ready.' } } });
    box.write(join(box.home, '.copilot/settings.json'), SETTINGS);
    box.configure({ adapters: { copilot: { delivery: 'channel', extraArgs: ['--deny-tool=shell(mkdir)'] } } });
    ({ runId } = await box.json('run', 'copilot', 'Stand by', '--keep'));
    terminal = crewdInTerminal(box, ['attach', runId]);
    await terminal.shows(/Ready\./);
  });

  after(async () => {
    terminal?.pty.kill();
    assert.deepEqual(box ? await remove(box) : [], [], 'processes were left behind');
  });

  it("takes an exact prompt, an interrupt and decisions around a person's draft, which stays theirs", async () => {
    const exact = '/clear\n\tindented  twice\n!touch ran';
    play({
      '/clear': { text: 'Noted.' },
      'Talk forever': { after: gate() },
      'Make two': [
        { tool: box.tools.shell('touch yes') },
        { tool: box.tools.shell('touch no') },
        { text: 'Made one.' },
      ],
      'please fix': { text: 'Fixed.' },
    });
    terminal.type('please fix th');
    await terminal.shows(/┃ please fix th/);

    assert.equal(await answerTo(await say(exact)), 'Noted.');
    assert.equal(box.model.requests.at(-1).prompt, exact);
    await say('Talk forever');
    await asked('Talk forever');
    await box.call('run/cancel', { runId, scope: 'turn' });
    const messageId = await say('Make two');
    for (const [name, decision] of Object.entries({ yes: 'approve', no: 'deny' })) {
      const isAsked = ({ attention }) => attention?.detail.includes(`touch ${name}`);
      const { approvalId } = (await box.runWhen(runId, `it asks to touch ${name}`, isAsked)).attention;
      await box.call('approval/decide', { approvalId, decision, reason: 'Not on my watch' });
    }
    assert.equal(await answerTo(messageId), 'Made one.');
    assert.deepEqual(['yes', 'no'].map(exists), [true, false]);
    assert.match(box.model.requests.at(-1).toolResults[1], /Not on my watch/);

    await terminal.shows(/Made one[^]*┃ please fix th/);
    terminal.type('is');
    await terminal.shows(/┃ please fix this/);
    terminal.type('\r');
    await terminal.shows(/Fixed\./);
    assert.equal(box.model.requests.at(-1).prompt, 'please fix this');
    await until("the person's turn is journaled", async () =>
      (await box.payloads(runId, 'runResumed')).some(({ cause }) => cause === 'realUserTurn'),
    );
  });

  it("keeps the user's deny rule", async () => {
    play({ Make: [{ tool: { name: 'bash', input: { command: 'mkdir made', description: 'd' } } }, { text: 'No.' }] });
    assert.equal(await answerTo(await say('Make a directory')), 'No.');
    assert.match(box.model.requests.at(-1).toolResults[0], /denied/i);
    assert.equal(exists('made'), false);
  });

  it('keeps its turn through a daemon crash', async () => {
    const reply = gate();
    play({ 'Answer slowly': { text: 'Slow answer.', after: reply } });
    const messageId = await say('Answer slowly');
    await asked('Answer slowly');
    await box.killDaemon();
    reply.open();
    await terminal.shows(/Slow answer/);
    assert.equal(await answerTo(messageId), 'Slow answer.');
  });

  it('follows a person into a new session without leaving the channel, and saves no setting', async () => {
    play({ 'Say two': { text: 'Two.' } });
    const { vendorSessionId } = await box.call('run/get', { runId });
    terminal.type('/clear');
    await terminal.shows(/┃ \/clear/);
    terminal.type('\r');
    await until('the screen is cleared', () => !/Slow answer/.test(terminal.visibleText()));
    assert.equal(await answerTo(await say('Say two')), 'Two.');
    assert.deepEqual(box.model.requests.at(-1).prompts, ['Say two']);
    assert.notEqual((await box.call('run/get', { runId })).vendorSessionId, vendorSessionId);
    assert.deepEqual(await box.payloads(runId, 'adapterDeliveryEvent'), [
      { via: 'channel', reason: 'adapters.copilot.delivery is "channel"' },
    ]);
    assert.equal(readFileSync(join(box.home, '.copilot/settings.json'), 'utf8'), SETTINGS);
  });
});
