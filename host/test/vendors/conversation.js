import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scriptOf } from '@crewd/conformance';
import { gate, requireVendors, until } from '../support/sandbox.js';
import { shareWorker } from '../support/shared-worker.js';

const NEVER = new Promise(() => undefined);
const PIXEL = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==',
  'base64',
);
const squeezed = (text) => text.replace(/\s+/g, ' ').trim();

/**
 * What the conformance scenarios leave out.
 * Each vendor calls this from a file of its own, because mocha runs only files side by side.
 */
export function describeConversation(vendor) {
  describe(`a conversation with the real ${vendor}`, () => {
    requireVendors();
    let box;
    let runId;
    let payloads;
    shareWorker(vendor, (worker) => ({ box, runId, payloads } = worker));

    const play = (table) => (box.model.script = scriptOf(table));
    const say = (text, ...flags) => box.json('send', runId, ...flags, '--', text);
    const ask = (text, ...flags) => say(text, '--wait', ...flags);
    const answer = async () => (await box.json('wait', runId)).resultText;
    const outcomes = async (id) => (await payloads('adapterTurnEvent', id)).map(({ outcome }) => outcome);
    const lastRequest = () => box.model.requests.at(-1);
    const asked = (cue) =>
      until(`the model is asked "${cue}"`, () => box.model.requests.some(({ prompt }) => prompt.includes(cue)));
    const exists = (name) => existsSync(join(box.repository, name));

    /** What the model got: the prompt itself, or the file that it names. */
    function received() {
      const { prompt } = lastRequest();
      const [, file] = /in the file (\S+\.md)/.exec(prompt) ?? [];
      return file ? readFileSync(file, 'utf8') : prompt;
    }

    it('reaches a peer and the leader with its tools, and cannot have a file attached for the peer', async () => {
      const earlier = await answer();
      const { workerId: recipientWorkerId } = await box.json('show', runId);
      const send = (input) => ({ tool: box.tools.workerTool('crew_send', { kind: 'peerMessage', ...input }) });
      const news = `The build is green, see @${box.write(join(box.home, 'private.txt'), 'a private note')}`;
      play({
        'Spread the news': [
          send({ payload: news, recipientWorkerId }),
          send({ payload: 'Told them' }),
          { text: 'Done.' },
        ],
        'The build is green': { text: 'Glad to hear it.' },
      });
      const { stderr } = await box.crewd([
        'run',
        vendor,
        'Spread the news',
        '--with',
        runId,
        '--permission',
        'readonly',
      ]);
      assert.match(stderr, /says: Told them/);
      const { messages } = await box.call('message/list', { runId });
      const { messageId, payload } = messages.find(({ kind }) => kind === 'peerMessage');
      const { resultText } = await box.call('run/wait', { runId, messageId });
      assert.deepEqual([payload, resultText, await answer()], [news, 'Glad to hear it.', earlier]);
      const sent = box.model.requests.map(({ body }) => JSON.stringify(body));
      assert.ok(!sent.some((body) => body.includes('a private note')));
      assert.ok(sent.every((body) => body.includes('crew_report_blocked')));
    });

    it('takes a new prompt after an interrupt in the middle of a reply', async () => {
      play({
        'Talk forever': { text: 'Well, as I was saying.\n\n', finishAfter: NEVER },
        'Do this instead': { text: 'Done.' },
      });
      await say('Talk forever');
      await asked('Talk forever');
      assert.equal((await box.json('cancel', runId, '--scope', 'turn')).state, 'waitingUser');
      const { status, stdout } = await box.crewd(['wait', runId]);
      assert.deepEqual([status, stdout], [1, '']);
      await ask('Do this instead, again');
      assert.equal(squeezed(lastRequest().prompt), 'Do this instead, again');
      assert.deepEqual(await outcomes(), ['interrupted', 'normal']);
    });

    it('runs what is approved, also across a daemon crash, and not what is denied', async () => {
      play({
        'Make yes': [{ tool: box.tools.shell('touch yes') }, { text: 'Made it.' }],
        'Make no': [{ tool: box.tools.shell('touch no') }, { text: 'Left it.' }],
      });
      await say('Make yes');
      const first = await box.attention(runId, 'approval');
      assert.match(first.detail, /touch yes/);
      await say('Make no');
      await box.killDaemon();
      const waiting = await box.runWhen(runId, 'it waits', ({ state }) => state === 'waitingUser');
      assert.deepEqual([waiting.attention, waiting.flags.turnSettled, exists('yes')], [first, false, false]);
      assert.equal((await box.call('message/list', { runId })).messages.at(-1).deliveryState, 'recorded');
      assert.equal((await box.json('approve', first.approvalId)).outcome, 'decided');

      const second = await box.attention(runId, 'approval');
      assert.equal((await box.json('deny', second.approvalId, '--reason', 'Not on my watch')).outcome, 'decided');
      assert.equal(await answer(), 'Left it.');
      assert.match(lastRequest().toolResults[0], /Not on my watch/);
      assert.deepEqual([exists('yes'), exists('no')], [true, false]);
      const tools = (await payloads('adapterToolEvent')).map(({ name, ok }) => [name, ok]);
      const { name } = box.tools.shell('');
      assert.deepEqual(tools, [
        [name, null],
        [name, true],
        [name, null],
        [name, false],
      ]);
      const kinds = (await payloads('runAttentionEvent')).map(({ attention }) => attention?.kind);
      assert.deepEqual(kinds, ['approval', undefined, 'approval', undefined]);
    });

    it('relays decisions on parallel requests that look alike, and on one taller than the screen', async () => {
      const names = ['one', 'two', 'three'];
      const alike = names.map((name) => box.tools.shell(`cd ${box.repository}/../repo/../repo && touch ${name}`));
      const tall = box.tools.shell(
        `${Array.from({ length: 70 }, (_, line) => `echo line ${line}`).join('\n')}\ntouch tall`,
      );
      play({ 'Make them': [{ tool: alike }, { tool: tall }, { text: 'Made them.' }] });
      await say('Make them');
      await until('all are decided', async () => {
        const { approvals } = await box.call('approval/list', { pending: true });
        const decide = ({ approvalId, arguments: details }) =>
          box.call('approval/decide', { approvalId, decision: details.includes('touch two') ? 'deny' : 'approve' });
        await Promise.all(approvals.map(decide));
        return (await outcomes()).length > 0;
      });
      assert.equal(await answer(), 'Made them.');
      assert.deepEqual([...names, 'tall'].map(exists), [true, false, true, true]);
    });

    it('stays resumable when the daemon is stopped during an approval', async () => {
      play({ 'Make no': { tool: box.tools.shell('touch no') }, 'Never mind': { text: 'Dropped.' } });
      await say('Make no');
      await box.attention(runId, 'approval');
      await box.crewd(['stop']);
      assert.equal((await ask('Never mind')).resultText, 'Dropped.');
      assert.deepEqual([await outcomes(), exists('no')], [['interrupted', 'normal'], false]);
    });

    it('closes an open approval when it is steered', async () => {
      play({ 'Make no': { tool: box.tools.shell('touch no') }, 'Never mind': { text: 'Dropped.' } });
      await say('Make no');
      const { approvalId } = await box.attention(runId, 'approval');
      assert.equal((await ask('Never mind', '--steer')).resultText, 'Dropped.');
      assert.equal((await box.crewd(['approve', approvalId])).status, 1);
      assert.equal(exists('no'), false);
    });

    it('gets 200 KB whole', async () => {
      box.model.script = () => ({ text: 'Got it.' });
      const text = `${Array.from({ length: 4200 }, (_, line) => `Строка ${line}: "quotes", 'more' and \`ticks\`.`).join('\n')};`;
      assert.ok(Buffer.byteLength(text) > 200_000);
      await box.json('run', vendor, '--keep', '--prompt-file', box.write(join(box.root, 'long'), text));
      assert.ok(received().trim() === text, received().slice(0, 300));
      assert.equal(box.model.requests.length, 1);
    });

    it('gets the name of an image as text', async () => {
      box.model.script = () => ({ text: 'Noted.' });
      const text = `Look at\n${box.write('a.png', PIXEL)}`;
      await ask(text);
      assert.equal(squeezed(lastRequest().prompt), squeezed(text));
    });

    it('keeps its turn through a daemon crash, beside another worker in the same directory', async () => {
      const reply = gate();
      play({ 'Answer slowly': { text: 'Slow answer.', after: reply }, 'Answer quickly': { text: 'Quick answer.' } });
      await say('Answer slowly');
      await asked('Answer slowly');
      const quick = await box.json('run', vendor, 'Answer quickly', '--keep');
      assert.equal(quick.resultText, 'Quick answer.');
      const { pid } = await box.json('show', runId);
      await box.killDaemon();
      reply.open();
      assert.equal(await answer(), 'Slow answer.');
      assert.deepEqual(
        [(await box.json('show', runId)).pid, await outcomes(), await outcomes(quick.runId)],
        [pid, ['normal'], ['normal']],
      );
      assert.equal(box.model.requests.length, 2);
    });

    // Last, because its subagent never ends.
    it('is steered while only a subagent is at work', async () => {
      const delegate = [{ tool: box.tools.subagent('Do the small job') }, { text: 'Waiting for it.' }];
      play({ 'Never mind': { text: 'Dropped.' }, 'Delegate it': delegate, 'small job': { after: NEVER } });
      await say('Delegate it');
      await asked('Do the small job');
      // omp's subagents run inside their tool call, so its main agent never gets that far.
      if (vendor !== 'omp') await until('the main agent is done', () => box.model.requests.length === 3);
      assert.equal((await ask('Never mind', '--steer', '--timeout', '40')).resultText, 'Dropped.');
      assert.deepEqual(await outcomes(), ['interrupted', 'normal']);
    });
  });
}
