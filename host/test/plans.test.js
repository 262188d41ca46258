import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inProcess } from './support/in-process.js';
import { play, quota, spend, statesOf, task, verdict, withPlans } from './support/plans.js';
import { tool, until } from './support/sandbox.js';

const places = (maxConcurrentWorkers, more) => ({ limits: { maxConcurrentWorkers, ...more } });
const apiError = { emit: { type: 'turnEnded', outcome: 'apiError', detail: 'overloaded' } };

describe('a plan', () => {
  let box;
  const prompts = (pattern = /^/) => box.logged('prompt').filter((prompt) => pattern.test(prompt));
  const taskOf = (plan, id) => plan.tasks.find((each) => each.id === id);
  const runsOf = (plan, id) => Promise.all(taskOf(plan, id).runIds.map((runId) => box.call('run/get', { runId })));
  const resume = async (params) => (await box.call('plan/resume', { name: 'units', ...params }), box.settled());
  const savedRefs = () => box.git('for-each-ref', '--format=%(refname)', 'refs/crew/saved').split('\n').filter(Boolean);

  beforeEach(() => {
    box = withPlans(inProcess());
    play(box);
  });

  it('lands its tasks on a new branch, longest chain first, each on top of those that it is after', async () => {
    box.useStandIns(places(1));
    box.write('README.md', 'Mine, and not committed\n');
    const before = [box.tip(), box.status(), box.git('ls-files', '--stage')];
    play(box, [/^Join/, [{ run: 'cat a b > c' }]], [/^Look/, [{ say: 'All is well.' }]]);
    const tasks = [
      task('lone'),
      { id: 'c', prompt: 'Join them', after: ['a', 'b', 'look'] },
      task('b', { after: ['a'] }),
      task('a', { title: 'Add a' }),
      { id: 'look', prompt: 'Look' },
    ];
    const { rounds } = await box.submit(tasks, { dryRun: true });
    assert.deepEqual(
      [rounds.flat(), box.git('branch', '--list', 'crew/*'), prompts()],
      [['a', 'b', 'look', 'lone', 'c'], '', []],
    );

    const plan = await box.runPlan(tasks);
    assert.deepEqual(
      [plan.state, statesOf(plan)],
      ['done', { lone: 'landed', c: 'landed', b: 'landed', a: 'landed', look: 'empty' }],
    );
    assert.equal(taskOf(plan, 'look').reason, 'it changed nothing, and said: All is well.');
    assert.match(prompts()[0], /^Write a/);
    assert.deepEqual([box.onBranch('c'), box.subjects('main..crew/units')[0]], ['a\nb\n', 'Add a']);
    assert.deepEqual([box.tip(), box.status(), box.git('ls-files', '--stage')], before);
    assert.deepEqual([box.leftovers(), savedRefs(), await box.inbox()], [[], [], []]);
    await box.call('retention/clean');
  });

  it('sends back a conflict and a failed check, within one place and one live worker', async () => {
    const check = '! grep -q bad a || { echo a is bad; exit 1; }';
    box.useStandIns({
      ...places(1, { maxLiveSessions: 1 }),
      verify: { command: `while [ ! -e ~/go ]; do sleep 0.02; done; ${check}` },
    });
    box.commit({ a: '', colour: 'green\n' });
    play(
      box,
      [/conflict:\n- colour/, [{ run: "sed -i '/^[<=>]/d' colour" }]],
      [/a is bad/, [{ run: 'echo good > a' }]],
      [/^Red/, [{ run: 'echo red > colour' }]],
      [/^Blue/, [{ run: 'echo blue > colour' }]],
      [/^Break/, [{ run: 'echo bad > a' }]],
    );
    await box.submit(
      ['Red', 'Blue', 'Break'].map((prompt) => ({ id: prompt, prompt })),
      { defaults: { review: 'other' } },
    );
    await box.planWhen({ Red: 'landing', Blue: 'landing', Break: 'landing' });
    box.write(join(box.home, 'go'), '');
    const plan = await box.settled();
    assert.deepEqual([plan.state, box.onBranch('colour'), box.onBranch('a')], ['done', 'red\nblue\n', 'good\n']);
    const [first, , again] = await runsOf(plan, 'Blue');
    assert.deepEqual([again.vendorSessionId, again.name, box.leftovers()], [first.vendorSessionId, 'Blue', []]);
  });

  it('stops only what depends on a failure, and goes on when resumed', async () => {
    box.useStandIns({
      verify: { command: '[ ! -e bad ] || [ -e ~/mended ]' },
      notify: { command: `cat >> ${box.home}/notices` },
    });
    const tasks = [
      task('bad', { attempts: 2 }),
      task('next', { after: ['bad'] }),
      task('last', { after: ['next'] }),
      task('free'),
    ];
    const plan = await box.runPlan(tasks);
    assert.deepEqual(
      [plan.state, statesOf(plan)],
      ['failed', { bad: 'failed', next: 'blocked', last: 'blocked', free: 'landed' }],
    );
    assert.match(taskOf(plan, 'bad').reason, /^after 2 attempts, its check failed/);
    assert.equal(taskOf(plan, 'last').reason, 'it is after bad, which did not land');
    assert.deepEqual(
      (await box.inbox()).map(({ kind, name }) => [kind, name]),
      [['planTask', 'units/bad']],
    );
    const notices = await until('the end is told', () => {
      const lines = readFileSync(join(box.home, 'notices'), 'utf8')
        .trim()
        .split('\n')
        .filter((line) => line.includes('"plan"'));
      return lines.length === 2 && lines.map(JSON.parse);
    });
    assert.deepEqual(
      notices.map(({ event, task: id, state }) => [event, id, state]),
      [
        ['attention', 'bad', 'failed'],
        ['planEnded', undefined, 'failed'],
      ],
    );

    box.write(join(box.home, 'mended'), '');
    assert.deepEqual([(await resume()).state, box.onBranch('bad'), await box.inbox()], ['done', 'bad\n', []]);
  });

  it('gives the place of a task that needs a person to another', async () => {
    box.useStandIns(places(1));
    play(
      box,
      [/^Ask/, [{ ask: 'may I' }, { run: 'touch asked' }]],
      [/^Wonder/, [tool('crew_ask_policy', { question: 'Why?' })]],
    );
    const plan = await box.runPlan([
      { id: 'ask', prompt: 'Ask' },
      task('next', { after: ['ask'] }),
      { id: 'wonder', prompt: 'Wonder' },
      task('free'),
    ]);
    assert.deepEqual(
      [plan.state, statesOf(plan)],
      ['needsYou', { ask: 'needsYou', next: 'waiting', wonder: 'needsYou', free: 'landed' }],
    );
    assert.deepEqual([taskOf(plan, 'next').reason, taskOf(plan, 'ask').hasRequest], ['it is after ask', true]);
    const [approval, question, ...rest] = await box.inbox();
    assert.deepEqual([approval.commands, question.kind, rest], [taskOf(plan, 'ask').commands, 'question', []]);
    await box.call('approval/decide', { approvalId: approval.id, decision: 'approve' });
    await box.call('message/send', {
      runId: question.runId,
      kind: 'answer',
      payload: 'Write because',
      replyTo: question.id,
    });
    assert.deepEqual(
      new Set(Object.values(statesOf(await box.settled({ throughRequests: true })))),
      new Set(['landed', 'empty']),
    );
  });

  it('needs a person once workers that wait for one take up every session', async () => {
    box.useStandIns(places(1, { maxLiveSessions: 2 }));
    play(box, [/^Write [ab]/, [{ ask: 'may I' }]]);
    const plan = await box.runPlan([task('a'), task('b'), task('c')]);
    assert.deepEqual([plan.state, plan.commands], ['needsYou', []]);
    assert.match(taskOf(plan, 'c').reason, /maxLiveSessions/);
    const { id: approvalId } = (await box.inbox()).find(({ kind }) => kind === 'approval');
    await box.call('approval/decide', { approvalId, decision: 'approve' });
    await box.planWhen({ c: 'landed' });
  });

  it('tries again after an API error, but not after a worker has exited or been denied', async () => {
    play(
      box,
      [/^Write flaky/, [apiError], [{ run: 'touch flaky' }]],
      [/^Write down/, [apiError]],
      [/^Write exit/, [{ exit: 3 }]],
      [/^Write ask/, [{ ask: 'x' }]],
    );
    const plan = await box.runPlan([
      task('flaky'),
      task('down'),
      task('exit'),
      task('ask', { onApproval: 'fail' }),
      task('lost', { dir: 'nowhere' }),
    ]);
    assert.deepEqual(
      plan.tasks.map(({ state, runIds }) => [state, runIds.length]),
      [
        ['landed', 2],
        ['failed', 3],
        ['failed', 1],
        ['failed', 1],
        ['failed', 1],
      ],
    );
    assert.match(taskOf(plan, 'lost').reason, /no directory nowhere/);
  });

  it('never lands a turn that a person interrupted, finished early or cancelled', async () => {
    play(box, [/^Write/, [{ run: 'touch half' }, { until: 'never' }]], [/^Go on/, [{ run: 'touch whole' }]]);
    await box.submit([task('stop'), task('finish'), task('cancel')]);
    for (const runId of ['stop', 'finish', 'cancel'])
      await until('it works', () =>
        box.call('run/get', { runId }).then(
          ({ workspacePath = '' }) => existsSync(join(workspacePath, 'half')),
          () => false,
        ),
      );
    await box.call('run/cancel', { runId: 'stop', scope: 'turn' });
    await box.call('run/finish', { runId: 'finish' });
    await box.call('run/cancel', { runId: 'cancel' });
    await box.planWhen({ stop: 'needsYou', finish: 'needsYou', cancel: 'cancelled' });
    assert.equal(box.tip('crew/units'), box.tip());
    await box.send('stop', 'Go on');
    await box.planWhen({ stop: 'landed' });
  });

  describe('with a reviewer', () => {
    const reviewed = (more) => box.runPlan([task('a', more)], { defaults: { review: 'other' } });

    it('sends the findings to the author, and lands what is approved', async () => {
      play(
        box,
        [/^Review/, [{ run: 'cat a' }, verdict('reject', 'Say @please')], [verdict('approve')]],
        [/Say \\@please/, [{ run: 'echo please >> a' }]],
      );
      const plan = await reviewed();
      assert.deepEqual(
        (await runsOf(plan, 'a')).map(({ adapter, permissionMode }) => `${adapter} ${permissionMode}`),
        ['standIn default', 'other readonly', 'standIn default', 'other readonly'],
      );
      assert.match(prompts(/^Review/)[1], /\+a\n\+please[^]*Its task was:\nWrite a/);
      assert.deepEqual([box.onBranch('a'), box.leftovers(), savedRefs()], ['a\nplease\n', [], []]);
    });

    it('takes no verdict for an approval, whatever the reviewer says or the author calls', async () => {
      play(
        box,
        [/^Write/, [verdict('approve'), { run: 'touch a' }]],
        [/^Review|no verdict/, [verdict('reject'), { say: 'APPROVED' }]],
      );
      const plan = await reviewed();
      assert.deepEqual(
        [taskOf(plan, 'a').state, taskOf(plan, 'a').reason, box.tip('crew/units')],
        ['needsYou', 'its reviewer gave no verdict', box.tip()],
      );
      assert.match(box.logged('toolResult').join(), /not asked to review[^]*findings is empty/);
      assert.equal(prompts(/^You have given no verdict/).length, 1);
      play(box);
      assert.equal((await resume()).state, 'done');
    });

    it('leaves it to a person when the attempts run out, and goes on when they land it', async () => {
      play(box, [/^Review.*Write a/, [verdict('reject', 'No')]]);
      const plan = await box.runPlan([task('a', { attempts: 2 }), task('b', { after: ['a'] })], {
        defaults: { review: 'other' },
      });
      const { reason, commands } = taskOf(plan, 'a');
      assert.equal(reason, 'its reviewer has rejected all 2 attempts: No');
      await box.landed({ runId: commands.find((command) => command.startsWith('crewd land')).split(' ')[2] });
      await box.planWhen({ a: 'landed', b: 'landed' });
    });

    it('lands nothing that the reviewer wrote, and reviews no empty work', async () => {
      play(box, [/^Review/, [{ run: 'echo mine > a' }, verdict('approve')]]);
      const plan = await box.runPlan([task('a'), { id: 'none', prompt: 'Think' }], { defaults: { review: 'other' } });
      assert.deepEqual([box.onBranch('a'), prompts(/^Review/).length, statesOf(plan).none], ['a\n', 1, 'empty']);
    });

    it('reviews files that changed after their approval, across a cancel and a resume', async () => {
      play(box, [/^Review/, [verdict('approve'), { mark: 'said' }, { until: 'never' }], [verdict('approve')]]);
      await box.submit([task('a', { review: 'other' })]);
      await box.released('said');
      await box.call('plan/cancel', { name: 'units' });
      await box.settled();
      box.sh('echo more >> a', (await box.call('run/get', { runId: 'a' })).workspacePath);
      assert.equal((await resume()).state, 'done');
      assert.match(prompts(/^Review/)[1], /\+more/);
    });

    it('does not land files that changed during their review', async () => {
      play(box, [/^Review/, [{ until: 'go' }, verdict('approve')]]);
      await box.submit([task('a', { review: 'other' })]);
      await until('the review has begun', () => prompts(/^Review/).length > 0);
      box.sh('echo more >> a', (await box.call('run/get', { runId: 'a' })).workspacePath);
      box.release('go');
      assert.equal(taskOf(await box.settled(), 'a').reason, 'its files changed while they were reviewed');
    });
  });

  describe('with candidates', () => {
    const candidates = ['standIn', 'other'];
    beforeEach(() => box.useStandIns({ ...places(1), verify: { command: 'grep -q good a' } }));

    it('waits for a person to compare and pick, and saves the loser', async () => {
      play(box, [
        /^Write/,
        [{ run: 'echo bad > a' }, spend(1), { say: 'Mine.' }],
        [{ run: 'echo good > a; echo > b' }, { say: 'No, mine.' }],
      ]);
      const plan = await box.runPlan([task('a', { candidates, review: 'other' })]);
      assert.deepEqual([plan.state, taskOf(plan, 'a').reason], ['needsYou', 'pick one of its candidates']);
      const compared = (await box.call('task/compare', { id: 'a' })).candidates;
      assert.deepEqual(
        compared.map(({ name, answer, change, verification, cost }) => [
          name,
          answer,
          change.files,
          verification,
          cost.usd,
        ]),
        [
          ['a.standIn', 'Mine.', 1, 'failed', 1],
          ['a.other', 'No, mine.', 2, 'passed', null],
        ],
      );
      const { others } = await box.call('task/pick', { runId: 'a.other' });
      assert.deepEqual(
        [(await box.settled()).state, box.onBranch('a'), box.onBranch('a', others[0].savedRef)],
        ['done', 'good\n', 'bad\n'],
      );
      assert.deepEqual([(await box.call('task/compare', { id: 'a' })).candidates.length, box.leftovers()], [2, []]);
    });

    it('takes the first that passes, and ends the one that is still at work', async () => {
      box.useStandIns({ verify: { command: 'grep -q good a' } });
      play(box, [
        /^Write/,
        [{ run: 'echo slow > a' }, { mark: 'begun' }, { until: 'never' }],
        [{ until: 'begun' }, { run: 'echo good > a' }],
      ]);
      assert.equal((await box.runPlan([task('a', { candidates, pick: 'firstPassing' })])).state, 'done');
      assert.deepEqual([savedRefs().map((ref) => box.onBranch('a', ref)), await box.inbox()], [['slow\n'], []]);
    });

    it('goes on with the adapter that was picked when it is resumed', async () => {
      await box.runPlan([task('a', { candidates, attempts: 2 })]);
      await box.call('task/pick', { runId: 'a.other' });
      const before = taskOf(await box.settled(), 'a').runIds.length;
      assert.equal((await runsOf(await resume(), 'a'))[before].adapter, 'other');
    });

    it('does not take one that passes by doing nothing', async () => {
      box.useStandIns({ ...places(1), verify: { command: '[ ! -e a ]' } });
      play(box, [/^Write/, [{ say: 'No.' }], [{ run: 'touch a' }]]);
      const plan = await box.runPlan([task('a', { candidates, pick: 'firstPassing' })]);
      assert.equal(taskOf(plan, 'a').reason, 'none of its candidates passes');
    });

    it('compares and picks among runs of a task that is in no plan', async () => {
      const first = await box.openWork('echo one > a');
      const second = await box.work('echo two > a', { taskId: first.taskId });
      assert.equal((await box.call('task/compare', { taskId: first.taskId })).candidates.length, 2);
      const { plan, others } = await box.call('task/pick', { runId: second.runId });
      assert.deepEqual([plan, box.onBranch('a', others[0].savedRef)], [null, 'one\n']);
    });
  });

  describe('that meets a quota', () => {
    beforeEach(() => box.useStandIns(places(1)));
    const adaptersIn = async (plan) =>
      (await Promise.all(plan.tasks.map(({ id }) => runsOf(plan, id)))).map((runs) =>
        runs.map(({ adapter, model }) => `${adapter} ${model}`),
      );

    it('falls back with the files so far, and starts nothing more on that adapter', async () => {
      play(box, [
        /^Write a/,
        [{ run: 'echo half > a' }, { say: 'Half is done\u001b[201~\u0003' }, quota()],
        [{ run: 'echo rest >> a' }],
      ]);
      const plan = await box.runPlan([task('a'), task('b')], { defaults: { model: 'big', fallback: ['other'] } });
      assert.deepEqual(await adaptersIn(plan), [['standIn big', 'other null'], ['other null']]);
      assert.match(prompts(/^Write a/)[1], /files that an earlier worker left[^]*out of quota[^]*Half is done␛\[201~␃/);
      assert.deepEqual([box.onBranch('a'), await box.inbox()], ['half\nrest\n', []]);
    });

    it('waits for a known reset, and resumes the conversation', async () => {
      let resetsAt;
      box.stepsFor = () => (resetsAt ? [{ run: 'touch a' }] : [quota((resetsAt = Date.now() + 1_500))]);
      const [first, second] = await runsOf(await box.runPlan([task('a')]), 'a');
      assert.ok(Date.parse(second.createdAt) >= resetsAt);
      assert.deepEqual([second.vendorSessionId, box.onBranch('a')], [first.vendorSessionId, '']);
    });

    it('asks a person if no reset is known', async () => {
      play(box, [/^Write a/, [quota()], [{ run: 'touch a' }]]);
      const plan = await box.runPlan([task('a'), task('b'), task('c', { adapter: 'other' })]);
      assert.deepEqual([plan.state, statesOf(plan)], ['needsYou', { a: 'needsYou', b: 'waiting', c: 'landed' }]);
      assert.equal(taskOf(plan, 'b').reason, 'standIn is out of quota, with no known reset');
      assert.equal((await resume()).state, 'done');
    });
  });

  describe('with a budget', () => {
    beforeEach(() => box.useStandIns(places(1)));

    it('lands what is finished, pauses, and goes on only with a higher one', async () => {
      box.stepsFor = (prompt) => [{ run: `touch ${prompt[6]}` }, spend(1)];
      const plan = await box.runPlan(
        ['a', 'b', 'c'].map((id) => task(id)),
        { maxCostUsd: 2 },
      );
      assert.deepEqual(
        [plan.state, plan.cost.usd, statesOf(plan)],
        ['paused', 2, { a: 'landed', b: 'landed', c: 'waiting' }],
      );
      assert.deepEqual(
        (await box.inbox()).map(({ kind, detail }) => [kind, detail]),
        [['plan', 'it is paused: it has reached its budget of $2.00']],
      );
      await assert.rejects(resume(), /stays paused/);
      assert.equal((await resume({ maxCostUsd: 3 })).state, 'done');
    });

    it('does not take an unknown cost for none', async () => {
      box.stepsFor = () => [{ emit: { type: 'usage', key: 'all', usage: { inputTokens: 1e6 } } }];
      const plan = await box.runPlan([task('a'), task('b')], { maxCostUsd: 5 });
      assert.deepEqual([plan.state, plan.cost], ['paused', { usd: null, isEstimate: false, unknownRuns: 1 }]);
      assert.match(plan.reason, /no known price/);
    });
  });

  it('is cancelled in part or whole, and keeps the work', async () => {
    play(box, [/^Write [ab]/, [{ run: 'touch kept' }, { until: 'go' }]]);
    await box.submit([task('a'), task('b'), task('c', { after: ['a'] })]);
    await until('both work', () => prompts().length === 2);
    await assert.rejects(box.call('plan/cancel', { name: 'units', ids: ['d'] }), /has no task d/);
    assert.deepEqual(statesOf(await box.call('plan/cancel', { name: 'units', ids: ['a'] })), {
      a: 'cancelled',
      b: 'running',
      c: 'blocked',
    });
    assert.equal(statesOf(await box.call('plan/resume', { name: 'units' })).a, 'cancelled');
    await box.call('plan/cancel', { name: 'units' });
    assert.deepEqual(
      [(await box.settled()).state, (await box.call('run/list', { ended: false })).runs],
      ['cancelled', []],
    );
    box.release('go');
    const plan = await resume();
    const [first, second] = await runsOf(plan, 'a');
    assert.deepEqual([plan.state, second.leaseId], ['done', first.leaseId]);
  });

  it('holds after a stop, with one inbox item, and is finished by a resume', async () => {
    box.useStandIns(places(2));
    play(
      box,
      [/^Write a/, [{ run: 'echo half > a' }, { mark: 'half' }, { until: 'never' }], [{ run: 'echo rest >> a' }]],
      [/^Write b/, [{ ask: 'x' }], [{ run: 'touch b' }]],
    );
    await box.submit([task('a'), task('b'), task('c', { after: ['a'] })]);
    await box.planWhen({ b: 'needsYou' });
    await box.released('half');
    await box.stopDaemon();
    const plan = await box.settled({ callerEnv: box.env });
    assert.deepEqual(
      [plan.state, statesOf(plan), prompts().length],
      ['held', { a: 'waiting', b: 'waiting', c: 'waiting' }, 2],
    );
    assert.deepEqual(
      (await box.inbox()).map(({ commands }) => commands[0]),
      ['crewd plan resume units'],
    );
    assert.deepEqual([(await resume()).state, box.onBranch('a')], ['done', 'half\nrest\n']);
  });

  it('leaves no inbox item for a prompt that a stop cut off, since it asks again', async () => {
    box.faults.swallowsPrompts = true;
    await box.submit([task('a')]);
    await until('the prompt is sent', async () =>
      (await box.call('message/list', { runId: 'a' }).catch(() => ({ messages: [] }))).messages.some(
        ({ deliveryState }) => deliveryState === 'sent',
      ),
    );
    await box.stopDaemon();
    box.faults = {};
    assert.deepEqual(
      (await box.inbox()).map(({ kind }) => kind),
      ['plan'],
    );
    assert.deepEqual([(await resume()).state, await box.inbox()], ['done', []]);
  });

  it('pauses while the config cannot be read', async () => {
    play(box, [/^Write a/, [{ until: 'go' }, { run: 'touch a' }]]);
    await box.submit([task('a'), task('b', { after: ['a'] })]);
    await until('it works', () => prompts().length > 0);
    box.write(join(box.home, '.omp/crew.json'), '{');
    box.release('go');
    await until('it is paused', async () =>
      /not valid JSON/.test((await box.call('plan/status', { name: 'units' })).reason),
    );
    box.useStandIns();
    await box.planWhen({ a: 'landed', b: 'landed' });
  });
});
