import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gate, requireVendors, tool } from '../../host/test/support/sandbox.js';
import { leaderSandbox, resultOf } from './support/omp.js';

const run = (op, input) => ['crew_run', { op, ...input }];

describe('omp as the leader', () => {
  requireVendors();

  it("is woken by the real claude, hands its answer to the real codex, and merges codex's work", async () => {
    const script = {};
    const box = await leaderSandbox({ vendors: ['claude', 'codex'], script });
    const answered = gate();
    script['Name a fruit'] = { text: 'pomegranate', after: answered };
    script['Write down pomegranate'] = [
      { tool: box.toolsOf('codex').write('fruit.txt', 'POMEGRANATE') },
      { text: 'Wrote POMEGRANATE.' },
    ];
    // Codex gives plain function tools to a model that it does not know.
    box.configure({ adapters: { claude: { model: 'haiku' }, codex: { model: 'scripted-worker' } } });

    await box.interactively({}, async (omp) => {
      const { runId } = resultOf(await omp.call(...run('start', { adapter: 'claude', prompt: 'Name a fruit' })));
      await omp.widgetShows(/working · claude\/haiku/);
      assert.match(await omp.call(...run('result', { runId })), /is not finished \(state: working\)/);
      answered.open();
      const [notice] = await omp.eventually('the leader is woken', () => box.notices().length > 0 && box.notices());
      assert.ok(notice.includes(`run ${runId} is waitingUser: turn 1 settled`), notice);
      assert.doesNotMatch(notice, /pomegranate/);
      await omp.sees(/Noted\./);

      const second = (op) => (_answer, started) => run(op, { runId: resultOf(started).runId });
      const results = await omp.calls(
        run('result', { runId }),
        (answer) =>
          run('start', {
            adapter: 'codex',
            workspaceMode: 'isolated',
            prompt: `Write down ${resultOf(answer).resultText}`,
          }),
        second('wait'),
        (_answer, started) => ['crew_workspace', { op: 'merge', runId: resultOf(started).runId }],
        second('finish'),
        run('finish', { runId }),
      );
      const [answer, , waited] = results.map(resultOf);
      assert.ok(answer.usage.inputTokens > 0 && answer.usage.outputTokens > 0);
      assert.equal(waited.resultText, 'Wrote POMEGRANATE.');
      assert.equal(readFileSync(join(box.repository, 'fruit.txt'), 'utf8').trim(), 'POMEGRANATE');
      await omp.widgetShows(/succeeded · codex.*\n.*succeeded · claude/);
    });
  });

  it('is caught up once on what was owed before it came, by ids, and takes no turn for that', async () => {
    const box = await leaderSandbox();
    box.useStandIn();
    const runId = await box.startStandIn([tool('crew_ask_policy', { question: 'Which flavour?' })]);
    const { questionId } = await box.attention(runId, 'question');
    await box.interactively({}, async (omp) => {
      await omp.eventually('it has caught up', async () => (await box.events(undefined, 'leaderCaughtUp')).length > 0);
      assert.deepEqual(box.model.requests, []);
      await omp.calls(['crew_health', {}], ['crew_health', {}]);
    });
    const sent = JSON.stringify(box.model.requests.findLast(({ body }) => body.tools?.length).body);
    assert.deepEqual([sent.split(`- question ${questionId}`).length - 1, sent.includes('Which flavour')], [1, false]);
  });

  it('runs two workers in worktrees of their own, and hears each piece of news once', async () => {
    const box = await leaderSandbox();
    box.useStandIn({ model: 'plain' });
    const prompt = JSON.stringify([{ until: 'go' }, { say: 'done' }]);
    const worktrees = () => box.git('worktree', 'list');
    const woken = (omp, count) => omp.eventually(`notice ${count} comes`, () => box.notices()[count - 1]);

    const [first, second] = await box.interactively({}, async (omp) => {
      const worker = (profile) => ['crew_worker', { op: 'create', profileId: resultOf(profile).profileId }];
      const submit =
        (index) =>
        (...made) => {
          const [{ taskId }, { workerId }] = [made[3], made[index]].map(resultOf);
          return run('submit', { taskId, workerId, prompt, workspaceMode: 'isolated' });
        };
      const made = await omp.calls(
        ['crew_profile', { adapter: 'standIn' }],
        worker,
        worker,
        ['crew_task', { op: 'upsert' }],
        submit(1),
        submit(2),
      );
      const ids = made.slice(-2).map((text) => resultOf(text).runId);
      const runs = (await omp.calls(...ids.map((runId) => run('get', { runId })))).map(resultOf);
      assert.notEqual(runs[0].workspacePath, runs[1].workspacePath);
      for (const { workspacePath, workspaceMode } of runs) {
        assert.equal(workspaceMode, 'gitWorktree');
        assert.ok(worktrees().includes(workspacePath));
      }

      // Both settle while the leader is busy, so they must come as one notice.
      const busy = omp.call('bash', { command: 'touch "$HOME/go"; until [ -e "$HOME/settled" ]; do sleep 0.05; done' });
      for (const runId of ids) await box.runWhen(runId, 'it settles', ({ state }) => state === 'waitingUser');
      await omp.widgetShows(/waitingUser.*\n.*waitingUser/);
      box.release('settled');
      await busy;
      const notice = await woken(omp, 1);
      for (const runId of ids) assert.ok(notice.includes(runId), notice);
      await omp.sees(/Noted\./);

      // What the leader's own calls have told it is no news.
      const { runId } = runs[0];
      (
        await omp.calls(
          ['crew_message', { op: 'send', runId, kind: 'followUp', payload: 'again' }],
          run('wait', { runId }),
          run('finish', { runId }),
        )
      ).forEach(resultOf);
      return runs;
    });

    await box.call('run/cancel', { runId: second.runId });
    await box.interactively({ args: ['--continue'] }, async (omp) => {
      const notice = await woken(omp, 2);
      assert.match(notice, new RegExp(`\n- run ${second.runId} is cancelled: ended`));
      assert.ok(!notice.includes(first.runId), notice);
      await omp.sees(/cancelled: ended[^]*Noted\./);
      const release = ({ leaseId }) => ['crew_workspace', { op: 'release', leaseId }];
      (await omp.calls(release(first), release(second))).forEach(resultOf);
    });
    assert.equal(worktrees().trim().split('\n').length, 1);
    assert.equal(box.notices().length, 2);
  });
});
