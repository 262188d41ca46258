import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { stringify } from 'yaml';
import { killedPlan } from '../support/killed-plan.js';
import { statesOf, withPlans } from '../support/plans.js';
import { meanwhile, requireVendors, sandbox, VENDORS } from '../support/sandbox.js';

const CHECK =
  'for file in *.use; do [ ! -e "$file" ] || grep -qx "$(cat "$file")" names || { echo "$file uses an unknown name"; exit 1; }; done';

const shell = (id, adapter, command, more) => ({
  id,
  adapter,
  prompt: `Task ${id}, as ${adapter}, runs: ${command}`,
  ...more,
});

/** Two edit one line, and one renames what another starts to use. */
const TASKS = [
  shell('red', 'claude', 'echo red > colour'),
  shell('blue', 'codex', 'echo blue > colour'),
  shell('rename', 'claude', 'echo fortnight > names'),
  shell('calendar', 'codex', 'echo week > calendar.use'),
  shell('polite', 'claude', 'echo hello > greeting', { review: 'copilot' }),
  shell('palette', 'omp', 'cp colour palette', { after: ['red', 'blue'], fallback: ['claude'] }),
  shell('index', 'copilot', 'cat names calendar.use > index', { after: ['rename', 'calendar'], review: 'codex' }),
  shell('all', 'codex', 'cat palette index greeting > all', {
    after: ['palette', 'index', 'polite'],
    review: 'claude',
  }),
];

describe('a plan with the real vendors', () => {
  requireVendors();

  it('takes eight tasks to a branch, through a conflict, a broken check, a quota and a rejection', async function () {
    this.timeout(600_000);
    const box = withPlans(await sandbox({ vendors: VENDORS }));
    const run = (vendor, command, step) =>
      step === 0 ? { tool: box.toolsOf(vendor).shell(command) } : { text: 'Done.' };
    box.model.script = ({ prompt, prompts, step }) => {
      const [, id, vendor, command] = /Task (\w+), as (\w+), runs: (.*)/.exec(prompts.join('\n'));
      if (/^Review another/m.test(prompt)) {
        const isRude = id === 'polite' && !prompt.includes('+please');
        const input = isRude ? { verdict: 'reject', findings: 'Say please.' } : { verdict: 'approve' };
        const { review } = TASKS.find((each) => each.id === id);
        return step === 0 ? { tool: box.toolsOf(review).workerTool('crew_review', input) } : { text: 'Reviewed.' };
      }
      if (prompt.includes('Say please')) return run(vendor, 'echo please >> greeting', step);
      if (prompt.includes('These files conflict'))
        return run(vendor, "grep -v '^[<=>]' colour | sort > c; mv c colour", step);
      if (prompt.includes('uses an unknown name')) return run(vendor, 'cp names calendar.use', step);
      if (prompt.includes('an earlier worker left')) return run('claude', 'echo rest >> palette', step);
      return id === 'palette' && step > 0 ? { failure: 'quota' } : run(vendor, command, step);
    };
    box.configure({ verify: { command: CHECK } });
    box.commit({ colour: 'green\n', names: 'week\n' });
    box.write('colour', 'my own\n');
    const file = box.write(join(box.home, 'units.yaml'), stringify({ maxCostUsd: 50, tasks: TASKS }));
    const checkout = () => [box.state().slice(0, 2), box.tip(), box.git('reflog'), box.status()];
    const before = checkout();

    const approveAll = async () => {
      await sleep(100);
      for (const { approvalId } of (await box.call('approval/list', { pending: true })).approvals)
        await box.call('approval/decide', { approvalId, decision: 'approve' });
    };
    const { status, stdout, stderr } = await meanwhile(approveAll, box.crewd(['plan', 'run', file, '--json']));
    assert.equal(status, 0, stderr + stdout);
    assert.deepEqual(new Set(Object.values(statesOf(JSON.parse(stdout)))), new Set(['landed']));
    for (const news of [
      /sent back: it conflicts in colour/,
      /sent back: its check failed/,
      /omp\w* ran out of quota/,
      /rejected it: Say please/,
    ])
      assert.match(stderr, news);
    assert.equal(box.onBranch('all'), 'blue\nred\nrest\nfortnight\nfortnight\nhello\nplease\n');
    assert.deepEqual([checkout(), box.leftovers(), await box.inbox()], [before, [], []]);

    const commits = box.git('rev-list', 'main..crew/units').trim().split('\n');
    assert.equal(commits.length, 8);
    box.git('clone', '--quiet', '.', '../again');
    for (const commit of commits) box.sh(`git checkout -q ${commit}; ${CHECK}`, join(box.root, 'again'));
  });

  for (const vendor of ['claude', 'codex']) {
    it(`waits for the reset that ${vendor} names, and goes on in the same conversation`, async () => {
      const box = withPlans(await sandbox({ vendors: [vendor] }));
      // Claude Code is told of a reset only under a subscription.
      delete box.env.ANTHROPIC_AUTH_TOKEN;
      box.env.CLAUDE_CODE_OAUTH_TOKEN = 'dummy';
      let resetsAt;
      box.model.script = ({ prompt }) =>
        prompt.includes('did not end')
          ? { text: 'Done.' }
          : { failure: 'quota', resetsAt: (resetsAt ??= Math.ceil(Date.now() / 1000 + 8) * 1000) };
      const plan = await box.runPlan([{ id: 'a', prompt: 'Think', adapter: vendor }]);
      const runs = await Promise.all(plan.tasks[0].runIds.map((runId) => box.call('run/get', { runId })));
      assert.deepEqual(
        [plan.state, runs.length, runs[1]?.vendorSessionId],
        ['done', 2, runs[0].vendorSessionId],
        JSON.stringify(plan),
      );
      assert.ok(Date.parse(runs[1].createdAt) >= resetsAt);
    });
  }
});

describe('a plan of 50 tasks', () => {
  it('lands each exactly once, while its daemon is killed at random and then stopped', async function () {
    this.timeout(900_000);
    const kills = await killedPlan({ size: 50, seed: Number(process.env.CREW_TEST_SEED ?? 1) });
    assert.ok(kills >= 15, `only ${kills} kills`);
  });
});
