import assert from 'node:assert/strict';
import { inProcess, withManualClock } from '../support/in-process.js';
import { until } from '../support/sandbox.js';

describe('a conversation', () => {
  let box;
  beforeEach(() => (box = inProcess()));

  const outcomes = async (runId) => (await box.payloads(runId, 'adapterTurnEvent')).map(({ outcome }) => outcome);

  it('takes a turn for interrupted when it learns only afterwards that a subagent alone was at work', async () => {
    box.faults.ignoresInterrupt = true;
    const runId = await box.startStandIn([{ emit: { type: 'subagentStarted', id: 'helper' } }, { until: 'never' }]);
    await box.runWhen(runId, 'its subagent works', ({ flags }) => flags.childrenActive);
    const messageId = await box.send(runId, 'Never mind', 'steer');
    const { actions, vendor } = await box.keeperOfRun(runId);
    await until('it is interrupted', () => actions.some(({ keys }) => keys === '\x03'));
    // As Copilot does: its main agent had just finished, so the interrupt shows only as the subagent's end.
    vendor.emit({ type: 'turnEnded', outcome: 'normal', afterSubagents: true });
    vendor.emit({ type: 'subagentEnded', id: 'helper' });
    await box.answerOf(runId, messageId);
    assert.deepEqual(await outcomes(runId), ['interrupted', 'normal']);
  });

  it('reports a dialog in a turn only if it stays, as one that a request is about to explain does not', async () => {
    box = withManualClock();
    const opens = { dialog: 'Do you agree?' };
    const runId = await box.startStandIn([opens, { sleep: 1_000 }, { dialog: null }, { say: 'done' }]);
    await box.advance(10_000);
    assert.equal((await box.answerOf(runId)).resultText, 'done');
    assert.deepEqual(await box.events(runId, 'runAttentionEvent'), []);
    await box.send(runId, [opens, { until: 'never' }]);
    await box.advance(10_000);
    assert.equal((await box.attention(runId, 'dialog')).detail, 'Stand-in shows a stand-in dialog');
  });

  it("gives each wait its own turn's answer: a quick turn, one long over, and a late one after a resume", async () => {
    box = withManualClock();
    const runId = await box.startStandIn([{ say: 'first' }]);
    const ids = [await box.send(runId, [{ say: 'second' }]), await box.send(runId, [{ say: 'third' }])];
    const answers = () =>
      Promise.all(ids.map(async (messageId) => (await box.call('run/wait', { runId, messageId })).resultText));
    assert.deepEqual(await answers(), ['second', 'third']);
    assert.deepEqual(await answers(), ['second', 'third']);

    await box.stopDaemon();
    box.faults.receiptAfter = 'late';
    const waiting = box.call('run/wait', { runId, messageId: await box.send(runId, 'fourth') });
    await box.advance(6_000);
    box.release('late');
    const late = await waiting;
    assert.deepEqual([late.resultText, late.turn, box.logged('prompt').length], ['echo: fourth', 4, 4]);
  });

  it('lets a steer overtake waiting messages to replace a turn, but never the prompt that it steers', async () => {
    box.faults.dialogAtStart = 'Do you agree?';
    const runId = await box.startStandIn([{ until: 'never' }]);
    const messageId = await box.send(runId, 'afterwards');
    await box.send(runId, 'instead', 'steer');
    (await box.keeperOfRun(runId)).type('y');
    await box.answerOf(runId, messageId);
    assert.deepEqual(box.logged('prompt').slice(1), ['instead', 'afterwards']);
    assert.deepEqual(await outcomes(runId), ['interrupted', 'normal', 'normal']);
  });

  it('resumes when the vendor starts a turn by itself', async () => {
    const ended = { emit: { type: 'turnEnded', outcome: 'normal' } };
    const runId = await box.startStandIn([
      { say: 'started a job' },
      ended,
      { emit: { type: 'turnStarted' }, say: 'the job ended' },
    ]);
    await box.runWhen(runId, 'both settle', ({ turns, flags }) => turns === 2 && flags.turnSettled);
    assert.deepEqual(await box.payloads(runId, 'runResumed'), [{ cause: 'vendorInitiated' }]);
    assert.equal((await box.answerOf(runId)).resultText, 'started a job');
    assert.equal((await box.call('run/result', { runId })).resultText, 'the job ended');
  });

  it('warns when a continued run keeps a wider permission mode than the config now has', async () => {
    box.useStandIn({ permissionMode: 'max' });
    const { runId } = await box.endedRun('hello');
    box.useStandIn({ permissionMode: 'readonly' });
    const { warnings } = await box.call('run/retry', { priorRunId: runId, prompt: 'more', resume: true });
    assert.deepEqual(warnings, ["it keeps the earlier run's permission mode, max; the config says readonly"]);
  });

  it('stores exactly one of two opposite decisions', async () => {
    const runId = await box.startStandIn([{ ask: 'may I' }]);
    const { approvalId } = await box.attention(runId, 'approval');
    const clients = [await box.connect(), await box.connect()];
    const decisions = ['approve', 'deny'];
    const results = await Promise.allSettled(
      decisions.map((decision, index) => clients[index].call('approval/decide', { approvalId, decision })),
    );
    assert.deepEqual(
      results.map(({ value, reason }) => value?.outcome ?? reason.code).toSorted((a, b) => String(a).localeCompare(b)),
      [-32602, 'decided'],
    );
    const decision = decisions[results.findIndex(({ value }) => value)];
    assert.equal((await box.answerOf(runId)).resultText, `decision: ${decision}`);
    assert.equal((await box.call('approval/decide', { approvalId, decision })).outcome, 'alreadyDecided');
    assert.deepEqual(
      (await box.payloads(runId, 'approvalEvent')).map((event) => event.decision),
      [null, decision],
    );
  });

  it('lets a model decide only when the config makes the leader the approver', async () => {
    const leader = await box.connect({ role: 'leader', instanceId: 'leader' });
    const decide = async () => {
      const { runId } = await leader.call('run/start', { adapter: 'standIn', prompt: '[{"ask":"may I"}]' });
      const { attention } = await leader.call('run/wait', { runId });
      assert.equal((await leader.call('run/wait', { runId, timeoutMs: 50 })).timedOut, true, 'it is told once');
      return leader.call('approval/decide', { approvalId: attention.approvalId, decision: 'approve' });
    };
    await assert.rejects(decide(), { code: -32602, message: /must be decided by a person/ });
    box.useStandIn({ approver: 'leader' });
    assert.equal((await decide()).outcome, 'decided');
    assert.deepEqual(
      (await box.call('approval/list')).approvals.map(({ decidedBy }) => decidedBy),
      [null, 'model'],
    );
  });
});
