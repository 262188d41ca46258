import assert from 'node:assert/strict';
import { withManualClock } from '../support/in-process.js';

/** The stand-in's own limit. */
const RECEIPT_MS = 8_000;

describe('a session', () => {
  let box;
  let runId;
  let keeper;
  beforeEach(() => (box = withManualClock()));

  async function start(prompt) {
    runId = await box.startStandIn(prompt);
    keeper = await box.keeperOfRun(runId);
    await box.settle();
  }
  async function send(prompt, kind = 'followUp') {
    const payload = typeof prompt === 'string' ? prompt : JSON.stringify(prompt);
    const { messageId } = await box.call('message/send', { runId, kind, payload });
    await box.settle();
    return messageId;
  }
  const run = () => box.call('run/get', { runId });
  const messages = async () => (await box.call('message/list', { runId })).messages;
  const deliveries = async () => (await messages()).map(({ deliveryState }) => deliveryState);
  const outcomes = async () => (await box.payloads(runId, 'adapterTurnEvent')).map(({ outcome }) => outcome);
  const presses = (key) => keeper.actions.filter(({ keys }) => keys === key).length;

  describe('sending a prompt', () => {
    it('pastes it once, and presses Enter once', async () => {
      await start('one\ntwo');
      await box.advance(60_000);
      assert.deepEqual(
        [box.logged('prompt'), keeper.actions.length, await deliveries()],
        [['one\ntwo'], 2, ['acknowledged']],
      );
    });

    it('presses Enter again after a pause, while the prompt still stands in the composer', async () => {
      box.faults.ignoredEnters = 2;
      await start('hello');
      await box.advance(600);
      assert.equal(presses('\r'), 1);
      await box.advance(60_000);
      assert.deepEqual([presses('\r'), box.logged('prompt')], [3, ['hello']]);
    });

    it('stops pressing Enter, and calls a person, when the vendor never takes the prompt', async () => {
      box.faults.ignoredEnters = Infinity;
      await start('hello');
      await box.advance(120_000);
      assert.deepEqual([presses('\r'), (await run()).attention.kind], [6, 'draft']);
    });

    it('presses no Enter once a person has added to the prompt', async () => {
      box.faults.ignoredEnters = 1;
      await start('hello');
      keeper.type(' and more');
      await box.advance(60_000);
      assert.deepEqual([presses('\r'), box.logged('prompt')], [1, []]);
    });

    it('presses no Enter once the vendor says that its hooks have the prompt', async () => {
      box.faults.ignoredEnters = 1;
      await start('hello');
      keeper.vendor.emit({ type: 'promptSubmitted' });
      await box.advance(60_000);
      assert.deepEqual([presses('\r'), await deliveries()], [1, ['sent']]);
    });

    it('holds it while a turn is open, and keeps the order', async () => {
      await start([{ until: 'go' }]);
      await send('second');
      await send('third');
      await box.advance(30_000);
      assert.deepEqual(await deliveries(), ['acknowledged', 'recorded', 'recorded']);
      box.release('go');
      await box.settle();
      assert.deepEqual(box.logged('prompt').slice(1), ['second', 'third']);
    });

    it("holds it while the composer has a person's draft, and says so", async () => {
      await start('hello');
      keeper.type('my draft');
      await send('later');
      await box.advance(5_000);
      assert.deepEqual([keeper.vendor.composer, (await run()).attention.kind], ['my draft', 'draft']);
      keeper.type('\x15');
      await box.advance(1_000);
      assert.deepEqual([box.logged('prompt'), (await run()).attention], [['hello', 'later'], null]);
    });

    it('neither loses nor repeats it when another daemon takes over between the paste and the Enter', async () => {
      box.faults.ignoredEnters = 1;
      await start('hello');
      await box.leaveWorkers();
      await run();
      await box.advance(5_000);
      assert.deepEqual([box.logged('prompt'), await deliveries()], [['hello'], ['acknowledged']]);
    });
  });

  describe('waiting for a receipt', () => {
    it('reports the delivery as unknown at the limit, and never sends the message again', async () => {
      box.faults.swallowsPrompts = true;
      await start('hello');
      await box.advance(RECEIPT_MS - 500);
      assert.deepEqual(await deliveries(), ['sent']);
      await box.advance(60_000);
      assert.deepEqual([await deliveries(), box.logged('prompt')], [['unknown'], ['hello']]);
    });

    it('takes one that comes after the limit', async () => {
      box.faults.receiptAfter = 'late';
      await start('hello');
      await box.advance(2 * RECEIPT_MS);
      box.release('late');
      await box.settle();
      assert.deepEqual([await deliveries(), await outcomes()], [['acknowledged'], ['normal']]);
    });

    it('does not count the time in which the machine slept', async () => {
      box.faults.swallowsPrompts = true;
      await start('hello');
      box.clock.suspend(3_600_000);
      await box.advance(1_000);
      assert.deepEqual(await deliveries(), ['sent']);
    });

    it("does not take a person's own prompt for one", async () => {
      box.faults.swallowsPrompts = true;
      await start('hello');
      box.faults.swallowsPrompts = false;
      keeper.type('something else\r');
      await box.settle();
      assert.deepEqual([await deliveries(), (await run()).turns], [['sent'], 1]);
    });

    for (const text of ['?', 'ok']) {
      it(`does not take a person's prompt for the receipt of "${text}", but takes its own`, async () => {
        box.faults.swallowsPrompts = true;
        await start(text);
        box.faults.swallowsPrompts = false;
        keeper.type('look at the parser?\r');
        await box.settle();
        assert.deepEqual(await deliveries(), ['sent']);
        keeper.vendor.emit({ type: 'promptReceived', text: `${text}\n` });
        await box.settle();
        assert.deepEqual(await deliveries(), ['acknowledged']);
      });
    }

    it('fails a message that the vendor refuses, with its reason', async () => {
      box.faults.swallowsPrompts = true;
      await start('hello');
      keeper.vendor.emit({ type: 'promptRefused', detail: 'a hook said no' });
      await box.advance(60_000);
      const [{ deliveryState, reason }] = await messages();
      assert.deepEqual([deliveryState, reason, box.logged('prompt')], ['failed', 'a hook said no', ['hello']]);
    });
  });

  describe('interrupting', () => {
    it('tries twice, well apart, and then lets a steer join the turn', async () => {
      box.faults.ignoresInterrupt = true;
      await start([{ until: 'never' }]);
      await send('instead', 'steer');
      await box.advance(3_500);
      assert.equal(presses('\x03'), 1);
      await box.advance(3_500);
      assert.deepEqual([presses('\x03'), box.logged('prompt').length], [2, 1]);
      await box.advance(2_000);
      assert.deepEqual([presses('\x03'), box.logged('prompt')[1]], [2, 'instead']);
    });

    it('ends a turn that only a subagent keeps open', async () => {
      box.faults.ignoresInterrupt = true;
      const held = [
        { type: 'subagentStarted', id: 'a' },
        { type: 'turnEnded', outcome: 'normal', afterSubagents: true },
      ];
      await start([...held.map((emit) => ({ emit })), { until: 'never' }]);
      await box.advance(10_000);
      assert.deepEqual(await outcomes(), []);
      const cancelling = box.call('run/cancel', { runId, scope: 'turn' });
      await box.advance(500);
      await cancelling;
      assert.deepEqual(await outcomes(), ['interrupted']);
    });
  });

  describe('watching the screen', () => {
    it('names an unknown screen by its last lines, and marks it as unknown', async () => {
      box.faults.dialogAtStart = 'Version 9 is out.\nInstall it?';
      await start('hello');
      await box.advance(3_000);
      assert.equal((await run()).attention, null);
      await box.advance(4_000);
      const { kind, detail, unknownScreen } = (await run()).attention;
      assert.deepEqual([kind, unknownScreen, keeper.actions], ['dialog', true, []]);
      assert.match(detail, /Version 9 is out. Install it\?$/);
    });

    it('reports a turn whose screen has been still for a minute', async () => {
      await start([{ until: 'never' }]);
      await box.advance(55_000);
      assert.equal((await run()).attention, null);
      await box.advance(10_000);
      assert.equal((await run()).attention.kind, 'stalled');
    });
  });

  describe('with a request for approval', () => {
    for (const decision of ['approve', 'deny']) {
      it(`tells the vendor nothing until it is decided, and then "${decision}"`, async () => {
        await start([{ ask: 'may I' }]);
        await box.advance(60_000);
        const { approvalId } = (await run()).attention;
        assert.deepEqual([box.logged('answer'), keeper.question.id], [[], approvalId]);
        await box.call('approval/decide', { approvalId, decision, reason: 'I say so' });
        await box.advance(60_000);
        assert.deepEqual([box.logged('answer'), keeper.question], [[`${decision} I say so`], null]);
      });
    }

    it("takes a person's answer in the pane", async () => {
      await start([{ ask: 'may I' }]);
      keeper.addFact({ kind: 'answer', questionId: keeper.question.id, isYes: false });
      await box.settle();
      const [{ decision, decidedBy }] = (await box.call('approval/list')).approvals;
      assert.deepEqual(
        [decision, decidedBy, box.logged('answer')],
        ['deny', 'human', ['deny The supervisor denied this action.']],
      );
    });
  });

  it('reports a run as lost when its keeper dies', async () => {
    await start([{ until: 'never' }]);
    keeper.die();
    await box.settle();
    assert.equal((await run()).state, 'lost');
  });
});
