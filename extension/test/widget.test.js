import assert from 'node:assert/strict';
import { readIdentity } from '@crewd/protocol';
import { isAlive, requireVendors } from '../../host/test/support/sandbox.js';
import { leaderSandbox, resultOf } from './support/omp.js';

describe("omp's widget", () => {
  requireVendors();

  it('replays, follows other processes, heals after a kill, and leaves a stopped daemon alone', async () => {
    const box = await leaderSandbox();
    box.useStandIn();
    const [task, worker, refusal, listed] = await box.printCalls(
      ['crew_task', { op: 'upsert' }],
      ['crew_worker', { op: 'create', fingerprint: 'sha256:smoke', adapter: 'fake' }],
      (...made) => {
        const [{ taskId }, { workerId }] = made.map(resultOf);
        return ['crew_run', { op: 'submit', taskId, workerId, prompt: 'smoke test' }];
      },
      (made) => ['crew_run', { op: 'list', taskId: resultOf(made).taskId }],
    );
    assert.match(refusal, /^run\/submit failed: .*adapter_unavailable/);
    const [{ runId, state }] = resultOf(listed).runs;
    assert.equal(state, 'queued');
    const row = (activity) => new RegExp(`│ ${runId.slice(0, 8)} · \uf017 queued · ${activity}( · [^│]+)? *│`);
    const { taskId } = resultOf(task);
    const { workerId } = resultOf(worker);

    await box.interactively({}, async (omp) => {
      await omp.widgetShows(row('run queued'));
      const question = { runId, taskId, senderWorkerId: workerId, kind: 'question', payload: 'should I proceed?' };
      const [sent] = await box.printCalls(['crew_message', { op: 'send', ...question }]);
      resultOf(sent);
      await omp.widgetShows(row('messageRecorded recorded'));

      // A new session has seen none of it.
      await omp.enter('/new');
      await omp.sees(/New session/i);
      await omp.widgetShows(row('messageRecorded recorded'));

      const killed = box.daemonPid();
      await box.killDaemon();
      // The lock file is empty for a moment while a new daemon rewrites it.
      await omp.eventually('omp starts another daemon', () => (readIdentity(box.paths)?.pid ?? killed) !== killed);
      resultOf(await omp.call('crew_health', {}));
      const asking = await box.startStandIn([{ ask: 'something' }]);
      await box.attention(asking, 'approval');
      for (let count = 0; count < 7; count++)
        await assert.rejects(box.call('run/submit', { taskId, workerId, prompt: 'more' }));
      await omp.widgetShows(/│ … 2 more; use \/crew run <runId> for full details\. +│/);
      const lines = omp.widget().split('\n');
      assert.match(lines[0], /Crew ─+╮$/);
      assert.match(
        lines[1],
        new RegExp(`${asking.slice(0, 8)} · .* needs you: approval · standIn · .*1 pending approval`),
      );
      assert.deepEqual(
        lines.map(({ length }) => length),
        Array(10).fill(160),
      );

      const stopped = box.daemonPid();
      await box.crewd(['stop']);
      await omp.widgetShows(/no daemon; \/crew health starts one/);
      // The doctor starts no daemon, and takes longer than the widget's next try.
      await omp.enter('/crew doctor');
      await omp.sees(/stale_runs/);
      assert.deepEqual([box.daemonPid(), isAlive(stopped)], [stopped, false]);
      await omp.enter('/crew health');
      await omp.sees(/Crew runtime: running/);
      await omp.widgetShows(/Crew ─+╮/);
    });
    assert.deepEqual(box.notices(), []);
  });
});
