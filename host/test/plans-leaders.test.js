import assert from 'node:assert/strict';
import { inProcess } from './support/in-process.js';
import { play, task, verdict, withPlans } from './support/plans.js';
import { tool } from './support/sandbox.js';

describe("a leader's plan", () => {
  let box;
  beforeEach(() => {
    box = withPlans(inProcess());
    play(box);
  });

  let leader;
  const submit = (tasks, more) =>
    leader.call('plan/submit', { name: 'units', defaults: { adapter: 'standIn' }, tasks, ...more });
  beforeEach(async () => (leader = await box.connect({ role: 'leader', instanceId: 'leader' })));

  it('lands on a branch of its own, and may ask for no more than the leader could', async () => {
    await assert.rejects(submit([task('a')], { onto: 'main' }), /may not land on main/);
    await assert.rejects(submit([task('a', { permission: 'max' })]), {
      data: {
        code: 'not_allowed',
        reason: 'invalid_params',
        path: '$.tasks[0].permission',
        remedy: "A person can raise the adapter's permissionMode in crew.json, or start the run with crewd.",
      },
    });
    box.git('branch', 'crew/mine');
    await assert.rejects(submit([task('a')], { name: 'mine' }), /may not land on crew\/mine/);
    await submit([task('a')]);
    assert.equal((await leader.call('plan/wait', { name: 'units' })).state, 'done');
  });

  it("cannot take over a person's plan", async () => {
    await box.runPlan([task('a', { candidates: ['standIn', 'other'] })], { onto: 'main' });
    const calls = [
      submit([task('b')]),
      leader.call('plan/resume', { name: 'units' }),
      leader.call('plan/cancel', { name: 'units' }),
      leader.call('task/pick', { runId: 'a.other' }),
    ];
    await Promise.all(calls.map((call) => assert.rejects(call, /is a person's/)));
  });

  it("cannot rewrite, message or land a task of a person's plan", async () => {
    box.useStandIns({ verify: { command: 'true' }, land: { leaderBranches: ['crew/*'] } });
    play(box, [/^Review/, [verdict('reject', 'No')]]);
    const {
      tasks: [a, b],
    } = await box.runPlan([task('a', { review: 'other', attempts: 1 }), task('b', { after: ['a'] })]);
    const calls = [
      leader.call('brief/revise', { taskId: b.taskId, text: 'Write mine' }),
      leader.call('task/upsert', { taskId: b.taskId, brief: 'Write mine' }),
      leader.call('run/retry', { priorRunId: a.runIds[0], prompt: 'Write mine', resume: true }),
      leader.call('landing/start', { runIds: [a.runIds[0]] }),
    ];
    await Promise.all(calls.map((call) => assert.rejects(call, /is a person's/)));
  });

  it('lands nothing once a person has checked its branch out', async () => {
    play(box, [/^Write a/, [{ until: 'go' }, { run: 'touch a' }]]);
    await submit([task('a')]);
    box.git('switch', '--quiet', 'crew/units');
    box.release('go');
    assert.match((await box.settled()).tasks[0].reason, /may not land on crew\/units/);
    await assert.rejects(submit([task('a')]), /may not land on crew\/units/);
  });

  for (const end of ['done', 'cancelled'])
    it(`can be ${end} after another leader has answered its worker`, async () => {
      play(
        box,
        [/^Write/, [tool('crew_ask_policy', { question: 'Why?' })]],
        [/because/, [{ until: 'go' }, { run: 'touch a' }]],
      );
      await submit([task('a')]);
      await box.planWhen({ a: 'needsYou' });
      leader.close();
      const other = await box.connect({ role: 'leader', instanceId: 'other' });
      const [{ id, runId }] = await box.inbox();
      await other.call('message/send', { runId, kind: 'answer', payload: 'because', replyTo: id });
      await box.planWhen({ a: 'running' });
      if (end === 'done') box.release('go');
      else await box.call('plan/cancel', { name: 'units' });
      assert.equal((await box.settled()).state, end);
    });
});
