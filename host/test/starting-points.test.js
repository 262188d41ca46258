import assert from 'node:assert/strict';
import { inProcess } from './support/in-process.js';
import { withRepository } from './support/repository.js';
import { filesIn } from './support/trees.js';

describe('a new workspace', () => {
  let box;
  beforeEach(() => {
    box = withRepository(inProcess());
    box.commit({ 'b.txt': 'b\n', '.gitignore': '*.env\n' });
  });
  const collectGarbage = () => box.sh('git reflog expire --expire=now --all; git gc -q --prune=now');
  const summaryOf = async ({ leaseId }) => (await box.call('workspace/inspect', { leaseId })).summary;
  async function continued({ runId: priorRunId }) {
    const run = await box.call('run/retry', { priorRunId, resume: true, prompt: 'Go on' });
    await box.answerOf(run.runId);
    await box.call('run/finish', { runId: run.runId });
    return run;
  }

  it('starts at a base, which is not its work', async () => {
    box.sh('git checkout -q -b other; echo > theirs; git add .; git commit -qm Other; git checkout -q main');
    const run = await box.work('test -e theirs; echo > mine', { base: 'other', workspaceMode: undefined });
    box.git('branch', '-D', 'other');
    collectGarbage();
    await box.landed(run);
    assert.equal(box.git('show', '--format=', '--name-only'), 'mine\n');
  });

  it('refuses a start that it cannot have, and stores no run', async () => {
    const shared = await box.work('true', { workspaceMode: 'shared' });
    const busy = await box.startStandIn([{ until: 'never' }], { workspaceMode: 'isolated' });
    for (const [params, refusal] of [
      [{ base: 'nowhere' }, /git knows no commit "nowhere"/],
      [{ base: '--all' }, /git knows no commit/],
      [{ base: 'main', workspaceMode: 'shared' }, /cannot be shared/],
      [{ base: 'main', fromRunId: busy }, /not both/],
      [{ fromRunId: shared.runId }, /no workspace of its own/],
      [{ fromRunId: busy }, /still at work/],
    ])
      await assert.rejects(box.startStandIn('hello', params), refusal);
    assert.equal((await box.call('run/list')).runs.length, 2);
  });

  for (const isReleased of [false, true]) {
    it(`starts with the files of ${isReleased ? 'a released' : 'another'} run, and its worker is told of that`, async () => {
      const first = await box.openWork(
        'echo 1 > one; git add .; git commit -qm One; echo 2 > two; rm b.txt; echo > x.env; git add -f x.env',
      );
      await box.act(first.runId, { say: 'Half done; see @notes' });
      await box.call('run/finish', { runId: first.runId });
      const files = filesIn(first.workspacePath);
      if (isReleased) await box.call('workspace/release', { leaseId: first.leaseId });
      collectGarbage();
      const second = await box.work('true', { fromRunId: first.runId });
      assert.deepEqual([filesIn(second.workspacePath), second.taskId], [files, first.taskId]);
      assert.match(box.logged('prompt').at(-1), /^hello\n[^]*Its task was:\nhello\n[^]*Half done; see \\@notes/);
      const { commits } = await box.landed(second);
      assert.deepEqual([commits.map(({ subject }) => subject), filesIn(box.repository)], [['One', 'hello'], files]);
    });
  }

  describe('is made again by --continue', () => {
    const release = ({ leaseId }) => box.call('workspace/release', { leaseId });
    const WORK = 'echo 1 > one; git add .; git commit -qm One; echo 2 > two';
    for (const [what, end, summary] of [
      ['saved', release, '2 files changed, 2 insertions(+)'],
      ['landed', (run) => box.landed(run), 'no changes'],
      ['landed as one commit', (run) => box.landed(run, { squash: true }), 'no changes'],
      [
        'put on a branch',
        (run) => box.call('branch/commit', { runId: run.runId }).then(() => release(run)),
        '2 files changed, 2 insertions(+)',
      ],
      [
        'merged and committed',
        async (run) => {
          await box.call('workspace/merge', { runId: run.runId });
          box.sh('git add .; git commit -qm Merged');
          await release(run);
        },
        'no changes',
      ],
    ]) {
      it(`from what was ${what}`, async () => {
        const first = await box.work(WORK);
        const files = filesIn(first.workspacePath);
        await end(first);
        collectGarbage();
        const second = await continued(first);
        assert.deepEqual(
          [second.workspacePath, filesIn(second.workspacePath), await summaryOf(second)],
          [first.workspacePath, files, summary],
        );
        box.sh('echo 3 > two', second.workspacePath);
        await box.landed(second);
        assert.deepEqual([box.read('one'), box.read('two'), box.leftovers()], ['1\n', '3\n', []]);
      });
    }

    it("from a copy that was saved, without taking the person's uncommitted files for its work", async () => {
      box.write('b.txt', 'uncommitted\n');
      const first = await box.work('echo > new', { workspaceMode: 'copy' });
      await release(first);
      collectGarbage();
      assert.equal(await summaryOf(await continued(first)), '1 file changed, 1 insertion(+)');
    });

    it('and its work stays saved if that fails', async () => {
      const first = await box.work(WORK);
      await release(first);
      box.useStandIn({}, { workspace: { prepare: [{ name: 'broken', command: 'false' }] } });
      await assert.rejects(continued(first), /"broken" failed/);
      box.useStandIn();
      assert.equal(await summaryOf(await continued(first)), '2 files changed, 2 insertions(+)');
    });
  });
});
