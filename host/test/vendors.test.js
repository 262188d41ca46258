import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scriptOf } from '@crewd/conformance';
import { gate, requireVendors, sandbox, until, VENDORS } from './support/sandbox.js';

const NEVER = new Promise(() => undefined);
const PIXEL = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==',
  'base64',
);
const usageOf = (inputTokens, outputTokens, cachedInputTokens = 0) => ({
  inputTokens,
  cachedInputTokens,
  outputTokens,
});
const tokensOf = ({ usage: { costUsd: _cost, ...tokens } }) => tokens;
const squeezed = (text) => text.replace(/\s+/g, ' ').trim();

for (const vendor of VENDORS) {
  describe(`a conversation with the real ${vendor}`, () => {
    requireVendors();
    let box;
    beforeEach(async () => (box = await sandbox({ vendors: [vendor] })));

    const play = (table) => (box.model.script = scriptOf(table));
    const start = async (prompt, ...flags) => (await box.json('run', vendor, '--detach', ...flags, '--', prompt)).runId;
    const ask = (runId, text, ...flags) => box.json('send', runId, '--wait', ...flags, '--', text);
    const answerOf = async (runId) => (await box.json('wait', runId)).resultText;
    const outcomes = async (runId) => (await box.payloads(runId, 'adapterTurnEvent')).map(({ outcome }) => outcome);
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

    it('answers, takes follow-ups in order, and counts their tokens', async () => {
      play({
        'Say one': { text: ['It is ', 'one.'], reasoning: 'a private thought', usage: usageOf(1000, 20, 300) },
        'Say two': { text: 'Two.', usage: usageOf(50, 5) },
        'Say three': { text: 'Three.', usage: usageOf(7, 1) },
      });
      const first = await box.json('run', vendor, 'Say one', '--keep');
      const { runId } = first;
      assert.deepEqual([first.resultText, tokensOf(first)], ['It is one.', usageOf(1000, 20, 300)]);
      await box.json('send', runId, 'Say two');
      const third = await ask(runId, 'Say three');
      assert.deepEqual([third.resultText, third.turn, tokensOf(third)], ['Three.', 3, usageOf(1057, 26, 300)]);
      assert.equal((await box.json('result', runId, '--turn', '2')).resultText, 'Two.');
      assert.deepEqual(lastRequest().prompts.map(squeezed), ['Say one', 'Say two', 'Say three']);

      const { messages } = await box.call('message/list', { runId });
      assert.deepEqual(
        messages.map(({ deliveryState, turn }) => `${deliveryState} ${turn}`),
        [1, 2, 3].map((turn) => `acknowledged ${turn}`),
      );
      assert.deepEqual(await box.payloads(runId, 'runResumed'), [
        { cause: 'followUpMessage' },
        { cause: 'followUpMessage' },
      ]);
      await box.json('finish', runId);
      assert.deepEqual(box.processes(), [box.daemonPid()]);
      assert.deepEqual(await outcomes(runId), ['normal', 'normal', 'normal']);
      assert.deepEqual(await box.payloads(runId, 'runAttentionEvent'), []);
      assert.doesNotMatch(JSON.stringify(await box.events()), /private thought/);
      assert.equal(box.git('status', '--porcelain', '--ignored'), '');
    });

    it('reaches a peer and the leader with its tools, even when read-only', async () => {
      play({ 'Stand by': { text: 'Ready.' }, 'The build is green': { text: 'Glad to hear it.' } });
      const { runId: peerId } = await box.json('run', vendor, 'Stand by', '--keep');
      const { workerId: recipientWorkerId } = await box.json('show', peerId);
      const send = (input) => ({ tool: box.tools.workerTool('crew_send', { kind: 'peerMessage', ...input }) });
      play({
        'Spread the news': [
          send({ payload: 'The build is green', recipientWorkerId }),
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
        peerId,
        '--permission',
        'readonly',
      ]);
      assert.match(stderr, /says: Told them/);
      assert.equal(await answerOf(peerId), 'Glad to hear it.');
      const { payload, deliveryState } = (await box.call('message/list', { runId: peerId })).messages[1];
      assert.deepEqual([payload, deliveryState], ['The build is green', 'acknowledged']);
      assert.match(JSON.stringify(box.model.requests[0].body), /crew_report_blocked/);
    });

    it('steers and interrupts, before any output and after some', async () => {
      play({
        'Think forever': { after: NEVER },
        'Talk forever': { text: 'Well, as I was saying.\n\n', finishAfter: NEVER },
        'Do this instead': { text: 'Steered.' },
      });
      const runId = await start('Think forever\nand\never');
      await asked('Think forever');
      assert.equal((await ask(runId, 'Do this instead', '--steer')).resultText, 'Steered.');
      assert.equal(squeezed(lastRequest().prompt), 'Do this instead');

      await box.json('send', runId, 'Talk forever');
      await asked('Talk forever');
      assert.equal((await box.json('cancel', runId, '--scope', 'turn')).state, 'waitingUser');
      const { status, stdout } = await box.crewd(['wait', runId]);
      assert.deepEqual([status, stdout], [1, '']);
      await ask(runId, 'Do this instead, again');
      assert.equal(squeezed(lastRequest().prompt), 'Do this instead, again');
      assert.deepEqual(await outcomes(runId), ['interrupted', 'normal', 'interrupted', 'normal']);
    });

    it('runs what is approved, also across a daemon crash, and not what is denied (P4)', async () => {
      play({
        'Make yes': [{ tool: box.tools.shell('touch yes') }, { text: 'Made it.' }],
        'Make no': [{ tool: box.tools.shell('touch no') }, { text: 'Left it.' }],
      });
      const runId = await start('Make yes');
      const first = await box.attention(runId, 'approval');
      assert.match(first.detail, /touch yes/);
      await box.json('send', runId, 'Make no');
      await box.killDaemon();
      const waiting = await box.runWhen(runId, 'it waits', ({ state }) => state === 'waitingUser');
      assert.deepEqual([waiting.attention, waiting.flags.turnSettled, exists('yes')], [first, false, false]);
      assert.equal((await box.call('message/list', { runId })).messages[1].deliveryState, 'recorded');
      assert.equal((await box.json('approve', first.approvalId)).outcome, 'decided');

      const second = await box.attention(runId, 'approval');
      assert.equal((await box.json('deny', second.approvalId, '--reason', 'Not on my watch')).outcome, 'decided');
      assert.equal(await answerOf(runId), 'Left it.');
      assert.match(lastRequest().toolResults[0], /Not on my watch/);
      assert.deepEqual([exists('yes'), exists('no')], [true, false]);
      const tools = (await box.payloads(runId, 'adapterToolEvent')).map(({ name, ok }) => [name, ok]);
      const { name } = box.tools.shell('');
      assert.deepEqual(tools, [
        [name, null],
        [name, true],
        [name, null],
        [name, false],
      ]);
      const kinds = (await box.payloads(runId, 'runAttentionEvent')).map(({ attention }) => attention?.kind);
      assert.deepEqual(kinds, ['approval', undefined, 'approval', undefined]);
    });

    it('relays decisions on parallel requests that look alike, and on one taller than the screen', async () => {
      const names = ['one', 'two', 'three'];
      const alike = names.map((name) => box.tools.shell(`cd ${box.repository}/../repo/../repo && touch ${name}`));
      const tall = box.tools.shell(
        `${Array.from({ length: 70 }, (_, line) => `echo line ${line}`).join('\n')}\ntouch tall`,
      );
      play({ 'Make them': [{ tool: alike }, { tool: tall }, { text: 'Made them.' }] });
      const runId = await start('Make them');
      await until('all are decided', async () => {
        const { approvals } = await box.call('approval/list', { pending: true });
        const decide = ({ approvalId, arguments: details }) =>
          box.call('approval/decide', { approvalId, decision: details.includes('touch two') ? 'deny' : 'approve' });
        await Promise.all(approvals.map(decide));
        return (await outcomes(runId)).length > 0;
      });
      assert.equal(await answerOf(runId), 'Made them.');
      assert.deepEqual([...names, 'tall'].map(exists), [true, false, true, true]);
    });

    it('stays resumable when the daemon is stopped during an approval', async () => {
      play({ 'Make no': { tool: box.tools.shell('touch no') }, 'Never mind': { text: 'Dropped.' } });
      const runId = await start('Make no');
      await box.runWhen(runId, 'it waits', ({ state }) => state === 'waitingUser');
      await box.crewd(['stop']);
      assert.equal((await ask(runId, 'Never mind')).resultText, 'Dropped.');
      assert.deepEqual([await outcomes(runId), exists('no')], [['interrupted', 'normal'], false]);
    });

    it('is steered while only a subagent is at work', async () => {
      const delegate = [{ tool: box.tools.subagent('Do the small job') }, { text: 'Waiting for it.' }];
      play({ 'Never mind': { text: 'Dropped.' }, 'Delegate it': delegate, 'small job': { after: NEVER } });
      const runId = await start('Delegate it');
      await asked('Do the small job');
      // omp's subagents run inside their tool call, so its main agent never gets that far.
      if (vendor !== 'omp') await until('the main agent is done', () => box.model.requests.length === 3);
      assert.equal((await ask(runId, 'Never mind', '--steer', '--timeout', '40')).resultText, 'Dropped.');
      assert.deepEqual(await outcomes(runId), ['interrupted', 'normal']);
    });

    it('closes an open approval when it is steered', async () => {
      play({ 'Make no': { tool: box.tools.shell('touch no') }, 'Never mind': { text: 'Dropped.' } });
      const runId = await start('Make no');
      const { approvalId } = await box.attention(runId, 'approval');
      assert.equal((await ask(runId, 'Never mind', '--steer')).resultText, 'Dropped.');
      assert.equal((await box.crewd(['approve', approvalId])).status, 1);
      assert.equal(exists('no'), false);
    });

    it('edits its workspace unasked by default, and not at all when read-only', async () => {
      const writes = (name) => [{ tool: box.tools.write(join(box.repository, name), 'text') }, { text: 'Tried.' }];
      play({ 'Write allowed': writes('allowed'), 'Write refused': writes('refused') });
      await Promise.all([
        box.json('run', vendor, 'Write allowed'),
        box.json('run', vendor, 'Write refused', '--permission', 'readonly'),
      ]);
      assert.deepEqual([exists('allowed'), exists('refused')], [true, false]);
    });

    it('S4: tells a quota error and an API error from an answer about rate limits', async () => {
      play({
        'Run dry': { failure: 'quota' },
        'Be refused': { failure: 'badRequest' },
        'Explain limits': { text: 'API Error: 429. You exceeded your quota; the rate limit resets soon.' },
      });
      const runId = await start('Run dry');
      const { status, stdout } = await box.crewd(['wait', runId, '--json']);
      const { outcome, attention, resultText } = JSON.parse(stdout);
      assert.deepEqual([status, outcome, attention.kind, resultText], [1, 'quota', 'quota', null]);
      assert.match(
        (await box.crewd(['send', runId, 'Be refused', '--wait'])).stderr,
        /API error: .*refused this request/,
      );
      assert.equal((await ask(runId, 'Explain limits')).attention, null);
      assert.deepEqual(await outcomes(runId), ['quota', 'apiError', 'normal']);
    });

    it("S2: reports a subagent, counts its tokens, and settles only at the parent's real end", async () => {
      const child = gate();
      const { tools } = box;
      box.model.script = ({ prompts, prompt, step }) => {
        if (!prompts.some((text) => text.includes('Delegate it'))) {
          return {
            text: 'Child here.',
            tool: tools.subagentResult?.('Child here.'),
            after: child,
            usage: usageOf(7000, 70),
          };
        }
        return prompt.includes('Delegate it') && step === 0
          ? { tool: tools.subagent('Do the small job') }
          : { text: 'Parent here.' };
      };
      const runId = await start('Delegate it');
      await asked('Do the small job');
      await box.runWhen(runId, 'the child is seen', ({ flags }) => flags.childrenActive);
      const { status } = await box.crewd(['wait', runId, '--timeout', '3']);
      assert.deepEqual([status, (await box.json('show', runId)).state], [124, 'working']);

      child.open();
      const result = await box.json('wait', runId);
      const parentCalls = box.model.requests.length - 1;
      assert.deepEqual(
        [result.resultText, tokensOf(result)],
        ['Parent here.', usageOf(7000 + 100 * parentCalls, 70 + 10 * parentCalls)],
      );
      await box.json('finish', runId);
      assert.equal(box.model.requests.length - 1, parentCalls);
      assert.deepEqual(await outcomes(runId), ['normal']);
      assert.equal((await box.payloads(runId, 'adapterNestedWorkerEvent')).length, 1);
    });

    it('P2: gets 100 KB whole as its first prompt, and 200 KB as a follow-up', async () => {
      box.model.script = () => ({ text: 'Got it.' });
      const textOf = (lines) =>
        `${Array.from({ length: lines }, (_, line) => `Строка ${line}: "quotes", 'more' and \`ticks\`.`).join('\n')};`;
      const [first, second] = [textOf(2100), textOf(4200)];
      assert.ok(Buffer.byteLength(first) > 100_000 && Buffer.byteLength(second) > 200_000);
      const { runId } = await box.json(
        'run',
        vendor,
        '--keep',
        '--prompt-file',
        box.write(join(box.root, 'first'), first),
      );
      assert.ok(received().trim() === first, received().slice(0, 300));
      await box.json('send', runId, '--wait', '--prompt-file', box.write(join(box.root, 'second'), second));
      assert.ok(received().trim() === second, received().slice(0, 300));
      assert.equal(box.model.requests.length, 2);
    });

    it('P5: gives the model command-like text as text', async () => {
      box.model.script = () => ({ text: 'Noted.' });
      const texts = [
        '!touch ran',
        '/clear',
        'exit',
        '-h',
        'ends in \\',
        'ends in @a',
        'one\ntwo\n',
        `Look at\n${box.write('a.png', PIXEL)}`,
        'one line\n!touch ran\n/exit',
        'a\x1b[201~\r!touch ran',
      ];
      const runId = await start(texts[0]);
      for (const [index, text] of texts.entries()) {
        assert.equal(index === 0 ? await answerOf(runId) : (await ask(runId, text)).resultText, 'Noted.');
        const got = squeezed(lastRequest().prompt)
          .replace(/^Task: /, '')
          .replace('␛', '\x1b');
        assert.equal(got, squeezed(text));
      }
      assert.deepEqual(
        [box.model.requests.length, lastRequest().prompts.length, exists('ran')],
        [texts.length, texts.length, false],
      );
    });

    it('resumes its session after a stop, and again in a new run, counting nothing twice (S5)', async () => {
      box.model.script = ({ prompts }) => ({ text: `I recall: ${prompts.map(squeezed).join(', ')}` });
      const { runId } = await box.json('run', vendor, 'First thing', '--keep');
      const before = await box.json('show', runId);
      await box.crewd(['stop']);
      const resumed = await ask(runId, 'Second thing');
      assert.deepEqual(
        [resumed.resultText, tokensOf(resumed)],
        ['I recall: First thing, Second thing', usageOf(200, 20)],
      );
      const after = await box.json('show', runId);
      assert.ok(after.pid !== before.pid && after.vendorSessionId === before.vendorSessionId);
      await box.json('finish', runId);

      const continued = await box.json('run', vendor, 'Third thing', '--continue', runId);
      assert.deepEqual(
        [continued.resultText, tokensOf(continued)],
        ['I recall: First thing, Second thing, Third thing', usageOf(100, 10)],
      );
      assert.deepEqual([await outcomes(runId), await outcomes(continued.runId)], [['normal', 'normal'], ['normal']]);
    });

    it('keeps its turn through a daemon crash, beside another worker in the same directory (S6)', async () => {
      const reply = gate();
      play({ 'Answer slowly': { text: 'Slow answer.', after: reply }, 'Answer quickly': { text: 'Quick answer.' } });
      const slow = await start('Answer slowly');
      await asked('Answer slowly');
      const quick = await start('Answer quickly');
      assert.equal(await answerOf(quick), 'Quick answer.');
      const { pid } = await box.json('show', slow);
      await box.killDaemon();
      reply.open();
      assert.equal(await answerOf(slow), 'Slow answer.');
      assert.deepEqual(
        [(await box.json('show', slow)).pid, await outcomes(slow), await outcomes(quick)],
        [pid, ['normal'], ['normal']],
      );
      assert.equal(box.model.requests.length, 2);
    });
  });
}
