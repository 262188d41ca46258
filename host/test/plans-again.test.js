import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { Work } from '../dist/features/landing/index.js';
import { TaskDriver } from '../dist/features/plans/task-driver.js';
import { inProcess } from './support/in-process.js';
import { play, quota, spend, statesOf, task, verdict, withPlans } from './support/plans.js';
import { gate, until } from './support/sandbox.js';

describe('a plan that is run again', () => {
  let box;
  const prompts = (pattern = /^/) => box.logged('prompt').filter((prompt) => pattern.test(prompt));
  const resume = async (params) => (await box.call('plan/resume', { name: 'units', ...params }), box.settled());
  const landed = () => box.subjects('main..crew/units');

  beforeEach(() => {
    box = withPlans(inProcess());
    play(box);
  });

  it('does only what is new, also after the branch was squashed', async () => {
    await box.runPlan([task('a'), task('b')]);
    box.sh('git merge -q --squash crew/units; git commit -qm Squashed; git branch -qD crew/units');
    const { warnings } = await box.submit([task('a', { prompt: 'Write A' }), task('b'), task('c', { after: ['a'] })]);
    assert.match(warnings.join(), /new prompts are not used.*: a/);
    assert.deepEqual(
      [(await box.settled()).state, prompts().length, box.subjects('main..crew/units')],
      ['done', 3, ['Write c']],
    );
  });

  it('does again what the branch no longer has', async () => {
    await box.runPlan([task('a')]);
    box.git('branch', '--delete', '--force', 'crew/units');
    assert.match((await box.submit([task('a')])).warnings.join(), /done again: a/);
    assert.deepEqual([(await box.settled()).state, box.onBranch('a')], ['done', 'a\n']);
  });

  it('gives a failed task its new prompt in the same workspace, and forgets one that is taken out', async () => {
    play(box, [/^Write/, [{ run: 'echo half > a' }, { exit: 1 }]], [/^Better/, [{ run: 'echo rest >> a' }]]);
    await box.runPlan([task('a'), task('b', { after: ['a'] })]);
    const plan = await box.runPlan([{ id: 'a', prompt: 'Better' }]);
    assert.deepEqual([plan.state, statesOf(plan), box.onBranch('a')], ['done', { a: 'landed' }, 'half\nrest\n']);
  });

  it('leaves a task at work as it is, and refuses to lose it', async () => {
    play(box, [/^Write a/, [{ until: 'go' }, { run: 'touch a' }]]);
    await box.submit([task('a')]);
    await box.planWhen({ a: 'running' });
    await assert.rejects(box.submit([task('b')]), /task a is at work, and the plan no longer has it/);
    await assert.rejects(box.submit([task('a')], { onto: 'main' }), /so the branch cannot change/);
    await box.submit([task('a')]);
    box.release('go');
    assert.deepEqual([(await box.settled()).state, prompts().length], ['done', 1]);
  });

  it('leaves a task done whose lines were changed after a squash', async () => {
    play(box, [/^Add/, [{ run: 'echo week >> units' }]], [/^Rename/, [{ run: 'sed -i s/week/Week/ units' }]]);
    const tasks = [{ id: 'a', prompt: 'Add' }, { id: 'b', prompt: 'Rename', after: ['a'] }, task('c')];
    await box.runPlan(tasks);
    box.sh('git merge -q --squash crew/units; git commit -qm Squashed; git branch -qD crew/units');
    box.sh('git rm -q c; git commit -qm "No c"');
    assert.match((await box.submit(tasks)).warnings.join(), /these stay done.*: a, c/);
    assert.deepEqual([(await box.settled()).state, prompts().length, box.tip('crew/units')], ['done', 3, box.tip()]);
  });

  it('does again a task of a deleted branch, although one of its files has changed since', async () => {
    play(box, [/^Write a/, [{ run: 'touch a; echo a >> README.md' }]]);
    await box.runPlan([task('a')]);
    box.sh('git branch -qD crew/units; echo mine >> README.md; git commit -qam Mine');
    assert.deepEqual([(await box.runPlan([task('a')])).state, landed()], ['done', ['Write a']]);
  });

  it('knows its tasks by their commits where the journal does not, also those that a worker committed', async () => {
    play(box, [/^Write b/, [{ run: 'touch b; git add b; git commit -qm Mine' }]]);
    await box.runPlan([task('a'), task('b'), task('c')]);
    const branch = box.tip('crew/units');
    const other = withPlans(inProcess());
    play(other);
    other.sh(`git fetch -q '${box.repository}' ${branch}:crew/units`);
    const plan = await other.runPlan([task('a'), task('b'), { id: 'c', prompt: 'Write other', after: ['a'] }]);
    assert.deepEqual([plan.state, other.subjects(`${branch}..crew/units`)], ['done', ['Write other']]);
  });

  it('does not do again what a person landed on the branch that it is moved to', async () => {
    play(box, [/^Review/, [verdict('reject', 'No')]]);
    const tasks = [task('a', { review: 'other', attempts: 1 })];
    const { runIds } = (await box.runPlan(tasks)).tasks[0];
    await box.landed({ runId: runIds[0] }, { onto: 'main' });
    assert.deepEqual(
      [(await box.runPlan(tasks, { onto: 'refs/heads/main' })).state, box.onBranch('a', 'main')],
      ['done', 'a\n'],
    );
  });

  it('does not do again a task that lands meanwhile', async () => {
    play(box, [/^Write a/, [{ until: 'go' }, { run: 'echo a >> a' }]]);
    await box.submit([task('a')]);
    await box.planWhen({ a: 'running' });
    const [work, reached, landing] = [await box.service(Work), gate(), gate()];
    work.requireIdentity = async () => {
      delete work.requireIdentity;
      reached.open();
      await landing;
    };
    const again = box.submit([task('a')]);
    await reached;
    box.release('go');
    await box.planWhen({ a: 'landed' });
    landing.open();
    await again;
    assert.deepEqual([(await box.settled()).state, landed()], ['done', ['Write a']]);
  });

  it('learns of a landing by hand after it had ended, also if the daemon dies first', async () => {
    box.useStandIns({ verify: { command: '[ -e ~/mended ]' } });
    const plan = await box.runPlan([task('a', { attempts: 1 }), task('b', { after: ['a'] })]);
    box.write(join(box.home, 'mended'), '');
    (await box.service(TaskDriver)).advance = async () => {};
    await box.landed({ runId: plan.tasks[0].runIds[0] });
    await box.stopDaemon();
    await box.planWhen({ a: 'landed', b: 'waiting' });
    assert.match((await box.settled()).reason, /^it had ended/);
    assert.deepEqual([(await resume()).state, landed()], ['done', ['Write a', 'Write b']]);
  });

  it('starts nothing on a branch that has lost what it is after, and mends that when resumed', async () => {
    play(box, [/^Write b/, [{ until: 'go' }, { run: 'touch b' }]], [/^Copy/, [{ run: 'cp a c' }]]);
    await box.submit([task('a'), task('b'), { id: 'c', prompt: 'Copy', after: ['a', 'b'] }]);
    await box.planWhen({ a: 'landed' });
    box.git('branch', '--force', 'crew/units', 'main');
    box.release('go');
    assert.match((await box.settled()).tasks[2].reason, /no longer has the work of a/);
    assert.deepEqual([(await resume()).state, box.onBranch('c')], ['done', 'a\n']);
  });

  it('starts a task afresh whose workspace has been deleted', async () => {
    play(box, [/^Write a/, [{ exit: 1 }], [{ run: 'touch a' }]]);
    await box.runPlan([task('a')]);
    rmSync((await box.call('run/get', { runId: 'a' })).workspacePath, { recursive: true });
    assert.equal((await resume()).state, 'done');
  });

  for (const [stage, held] of [
    ['running', /^Write a/],
    ['reviewing', /^Review/],
  ])
    it(`gives its new prompt to a task that is ${stage}`, async () => {
      play(box, [held, [{ until: 'go' }, { run: 'touch a' }, verdict('approve')], [verdict('approve')]]);
      await box.submit([task('a', { review: 'other' })]);
      await until('it has begun', () => prompts(held).length > 0);
      await box.submit([{ id: 'a', prompt: 'Write b', review: 'other' }]);
      box.release('go');
      assert.deepEqual([(await box.settled()).state, landed(), box.onBranch('b')], ['done', ['Write b'], 'b\n']);
    });

  it('has the work for a new prompt reviewed, whatever was approved before', async () => {
    box.useStandIns({ verify: { command: '[ -e other ]' } });
    play(box, [/^Review/, [spend(1), verdict('approve')]]);
    assert.equal((await box.runPlan([task('a', { review: 'other' })], { maxCostUsd: 1 })).state, 'paused');
    const plan = await box.runPlan([{ id: 'a', prompt: 'Write other', review: 'other' }], { maxCostUsd: 9 });
    assert.deepEqual([plan.state, prompts(/^Review/).length], ['done', 2]);
  });

  it('gives a new fallback to a task that waits for a quota', async () => {
    play(box, [/^Write a/, [quota(Date.now() + 86_400_000)], [{ run: 'touch a' }]]);
    await box.submit([task('a')]);
    await until('it waits', async () =>
      /out of quota/.test((await box.call('plan/status', { name: 'units' })).tasks[0].reason),
    );
    assert.equal((await box.runPlan([task('a', { fallback: ['other'] })])).state, 'done');
  });

  it('leaves a failed task as it is when only what is held is resumed', async () => {
    play(box, [/^Write a/, [{ exit: 1 }], [{ run: 'touch a' }]]);
    await box.runPlan([task('a')]);
    assert.deepEqual(statesOf(await resume({ onlyHeld: true })), { a: 'failed' });
  });

  it('refuses a tag for its branch, and more links than its status can hold', async () => {
    box.git('tag', 'v1');
    await assert.rejects(box.submit([task('a')], { onto: 'v1' }), /name of a tag/);
    const first = Array.from({ length: 150 }, (_, index) => `a${index}`);
    const tasks = first.flatMap((id) => [task(id), task(`${id}-next`, { after: first })]);
    await assert.rejects(box.submit(tasks), /over 20000 entries/);
  });
});
