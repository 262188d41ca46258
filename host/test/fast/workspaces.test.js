import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Leases } from '../../dist/core/workspaces/leases.js';
import { inProcess } from '../support/in-process.js';
import { tool, until } from '../support/sandbox.js';
import { filesIn } from '../support/trees.js';

const isSameSecond = (one, other) => Math.floor(one / 1000) === Math.floor(other / 1000);

describe('workspaces', () => {
  let box;
  beforeEach(() => {
    box = inProcess();
    commit({ 'a.txt': 'a\n', 'b.txt': 'b\n', '.gitignore': '*.env\nbuild/\n' });
  });

  function commit(files) {
    for (const [name, content] of Object.entries(files)) box.write(name, content);
    box.git('add', '.');
    box.git('commit', '--message', 'Add files');
  }
  /** Has a worker run a shell script in a workspace of its own. */
  async function work(script, params = { workspaceMode: 'isolated' }) {
    const run = await box.endedRun([{ run: `(${script}) && echo done` }], params);
    assert.match((await box.call('run/result', { runId: run.runId })).resultText, /done\n/);
    return run;
  }

  const read = (name) => readFileSync(join(box.repository, name), 'utf8');
  const checkout = () => [
    filesIn(box.repository),
    readFileSync(join(box.repository, '.git/index')),
    box.git('rev-parse', 'HEAD'),
  ];
  const worktrees = () => box.git('worktree', 'list').trim().split('\n').length - 1;

  for (const [what, script, prepare, conflict] of [
    ['an uncommitted edit', 'echo theirs > b.txt', () => box.write('b.txt', 'mine\n'), 'b.txt'],
    ['an untracked file', 'echo theirs > new.txt', () => box.write('new.txt', 'mine\n'), 'new.txt'],
    ['an ignored file', 'echo theirs > x.env; git add -f x.env', () => box.write('x.env', 'mine\n'), 'x.env'],
    ['a directory of ignored files', 'echo theirs > build', () => box.write('build/out', 'mine\n'), 'build'],
    [
      'an edit that git was told to overlook',
      'echo theirs > b.txt',
      () => box.git('update-index', '--assume-unchanged', box.write('b.txt', 'mine\n')),
      'b.txt',
    ],
  ]) {
    it(`name a conflict with ${what}, and leave the checkout exactly as it was`, async () => {
      const { runId } = await work(`echo fine > fine.txt; ${script}`);
      prepare();
      const before = checkout();
      const { success, errorCode, conflicts, conflictArtifactId } = await box.call('workspace/merge', { runId });
      assert.deepEqual([success, errorCode, conflicts, checkout()], [false, 'CONFLICT', [conflict], before]);
      const { contentBase64 } = await box.call('artifact/fetch', { artifactId: conflictArtifactId });
      assert.deepEqual(JSON.parse(atob(contentBase64)), { conflicts });
    });
  }

  it('miss no edit in a large checkout, whose index they leave as it is', async () => {
    const names = Array.from({ length: 1_500 }, (_, index) => `many/${'long'.repeat(40)}-${index}`);
    commit(Object.fromEntries(names.map((name) => [name, 'same\n'])));
    const { leaseId, workspacePath } = await work('true');
    const index = join(box.repository, '.git/worktrees', leaseId, 'index');
    const [before, { mtime }] = [readFileSync(index), statSync(index)];
    const inspect = async () => {
      const { files, dirtyFileCount, untrackedFileCount } = await box.call('workspace/inspect', { leaseId });
      return [files.map(({ path }) => path), dirtyFileCount, untrackedFileCount];
    };
    // An edit that git can tell only by reading the file, since it has the size and the second of the checkout.
    box.git('config', 'core.trustctime', 'false');
    const last = names.toSorted().findLast((name) => isSameSecond(statSync(join(workspacePath, name)).mtime, mtime));
    const hidden = last ?? names[0];
    writeFileSync(join(workspacePath, hidden), 'edit\n');
    utimesSync(join(workspacePath, hidden), mtime, mtime);
    await until('the next second', () => Math.floor((Date.now() - 100) / 1000) > Math.floor(mtime / 1000));
    assert.deepEqual(await inspect(), [[hidden], 1, 0]);
    assert.ok(existsSync(`${workspacePath}.index`), 'it has a refreshed copy');

    writeFileSync(join(workspacePath, 'a.txt'), 'c\n');
    writeFileSync(join(workspacePath, 'new.txt'), 'new\n');
    writeFileSync(join(workspacePath, 'x.env'), 'ignored\n');
    assert.deepEqual(await inspect(), [['a.txt', hidden, 'new.txt'], 2, 1]);
    assert.deepEqual(readFileSync(index), before);
    box.git('-C', workspacePath, 'add', '--force', 'x.env');
    assert.deepEqual(await inspect(), [['a.txt', hidden, 'new.txt', 'x.env'], 3, 1]);

    const { savedRef } = await box.call('workspace/release', { leaseId });
    assert.equal(box.git('show', `${savedRef}:${hidden}`), 'edit\n');
    await until('its files are deleted', () => readdirSync(box.paths.workspaces).length === 0);
  });

  it('apply commits onto a shared write lease, which excludes other shared ones', async () => {
    const { runId, leaseId: from } = await work(
      'echo 1 > one; git add .; git commit -qm "Add one" --author="Worker <w@example.invalid>"',
    );
    const { patchArtifactId: artifactId, baseRevision } = await box.call('workspace/inspect', { leaseId: from });
    const { leaseId } = await box.call('workspace/acquire', { runId, mode: 'write' });
    await assert.rejects(box.call('workspace/acquire', { runId, mode: 'readOnly' }), /holds a write lease/);
    await assert.rejects(box.call('workspace/merge', { runId }), /holds a write lease/);
    commit({ other: 'meanwhile' });
    const pick = (expectedTargetRevision) =>
      box.call('workspace/apply', { leaseId, strategy: 'cherryPick', artifactId, expectedTargetRevision });
    const stale = await pick(baseRevision);
    assert.equal(stale.errorCode, 'STALE_REVISION');
    box.write('one', 'in the way');
    assert.deepEqual((await pick(stale.targetRevisionAfter)).conflicts, ['one']);
    rmSync(join(box.repository, 'one'));
    assert.equal((await pick(stale.targetRevisionAfter)).success, true);
    assert.deepEqual(
      [box.git('log', '-1', '--format=%an: %s'), read('one'), read('other')],
      ['Worker: Add one\n', '1\n', 'meanwhile'],
    );
    assert.equal((await box.call('workspace/release', { leaseId })).released, true);
    assert.equal(read('one'), '1\n');
  });

  it('fetch an artifact in pieces, and refuse one that is damaged', async () => {
    const { patchArtifactId: artifactId } = await box.call('workspace/inspect', {
      leaseId: (await work('echo new > new')).leaseId,
    });
    const first = await box.call('artifact/fetch', { artifactId, length: 4 });
    assert.deepEqual([atob(first.contentBase64), first.nextOffset, first.complete], ['diff', 4, false]);
    assert.deepEqual((await box.call('artifact/list', { kind: 'patch', taskId: first.artifact.taskId })).artifacts, [
      first.artifact,
    ]);
    writeFileSync(join(box.paths.artifacts, first.artifact.sha256), 'tampered');
    await assert.rejects(box.call('artifact/fetch', { artifactId }), /does not match its hash/);
  });

  it('save commits that the worker left behind', async () => {
    const { leaseId } = await work('echo x > x; git add .; git commit -qm Abandoned; git reset -q --hard HEAD^');
    assert.match(
      box.git('log', '--format=%s', (await box.call('workspace/release', { leaseId })).savedRef),
      /Abandoned/,
    );
  });

  it("merge files outside a sparse checkout's cone", async () => {
    commit({ 'in/a': 'a', 'out/b': 'b' });
    box.git('sparse-checkout', 'set', 'in');
    const { runId } = await work('mkdir fresh out; echo new > fresh/c; echo changed > out/b');
    await box.call('workspace/merge', { runId });
    assert.deepEqual([read('fresh/c'), read('out/b')], ['new\n', 'changed\n']);
  });

  it("do not count the checkout's newer commits as the work of a worker that took them in", async () => {
    const { runId, workspacePath } = await work('echo mine > mine; git add .; git commit -qm Mine');
    commit({ mistake: 'oops' });
    box.git('-C', workspacePath, 'rebase', '--quiet', 'main');
    box.git('revert', '--no-edit', 'HEAD');
    await box.call('workspace/merge', { runId });
    assert.equal(box.git('status', '--porcelain'), '?? mine\n');
  });

  it('are not merged into a rebase that could be aborted', async () => {
    const { runId } = await work('echo x > x');
    box.git('-c', 'sequence.editor=echo break >', 'rebase', '--interactive', 'HEAD');
    await assert.rejects(box.call('workspace/merge', { runId }), /a rebase is in progress/);
  });

  it('save the commits of a workspace that was deleted by hand', async () => {
    const { leaseId, workspacePath } = await work('git commit -q --allow-empty -m Mine');
    rmSync(workspacePath, { recursive: true });
    assert.equal(
      box.git('log', '-1', '--format=%s', (await box.call('workspace/release', { leaseId })).savedRef),
      'Mine\n',
    );
    assert.equal(worktrees(), 0);
  });

  it('give a client the result of the release that a failed start has begun', async () => {
    const { leaseId } = await work('echo x > x');
    const own = (await box.service(Leases)).release(leaseId);
    const [first, second] = await Promise.all([own, box.call('workspace/release', { leaseId })]);
    assert.deepEqual([second.released, second.savedRef], [true, first.savedRef]);
  });

  it('are made for exactly the six of twelve simultaneous submits that a ceiling of six admits', async () => {
    box.useStandIn({}, { limits: { maxConcurrentWorkers: 6 } });
    await box.connect();
    const submit = (_, index) =>
      box.startStandIn([{ run: `echo ${index} > file-${index}`, until: 'go' }], { workspaceMode: 'isolated' });
    const tries = await Promise.allSettled(Array.from({ length: 12 }, submit));
    const admitted = tries.flatMap(({ value }) => value ?? []);
    assert.deepEqual(
      [admitted.length, worktrees(), tries.filter(({ reason }) => reason?.code === -32102).length],
      [6, 6, 6],
    );
    box.release('go');
    for (const runId of admitted) await box.call('run/wait', { runId });
    await Promise.all(admitted.map((runId) => box.call('workspace/merge', { runId })));
    assert.equal(readdirSync(box.repository).filter((name) => name.startsWith('file-')).length, 6);
  });

  it('are merged only as they were when verify.command last passed', async () => {
    const verifyWith = (command) => box.useStandIn({}, { verify: { command } });
    verifyWith('grep -q good value');
    const { runId, workspacePath } = await work('echo bad > value');
    const verify = async () => (await box.call('workspace/verify', { runId })).state;
    const merge = () => box.call('workspace/merge', { runId });
    await assert.rejects(merge(), /has not been verified/);
    assert.equal(await verify(), 'failed');
    await assert.rejects(merge(), /verification failed/);
    box.write(join(workspacePath, 'value'), 'good');
    assert.equal(await verify(), 'passed');
    box.write(join(workspacePath, 'value'), 'good, and more');
    await assert.rejects(merge(), /changed since they were verified/);
    box.write(join(workspacePath, 'value'), 'good');
    verifyWith('true');
    await assert.rejects(merge(), /verify.command has changed/);
    verifyWith('grep -q good value');
    assert.deepEqual([(await merge()).success, read('value')], [true, 'good']);
  });

  it('keep their report in the inbox unless the files as they are have passed', async () => {
    box.useStandIn({}, { verify: { command: 'test ! -e broken && test ! -e "$HOME/flaky"' } });
    const { runId } = await box.idleRun({ workspaceMode: 'isolated' });
    await box.act(runId, tool('crew_report', { summary: 'Done' }), { run: 'touch broken' });
    const after = async (current) => {
      await box.call('workspace/verify', { runId, current });
      return (await box.call('inbox/list')).items
        .flatMap(({ kind, detail }) => (kind === 'report' ? detail.split(';')[0] : []))
        .join();
    };
    assert.deepEqual([await after(), await after(true)], ['verification passed, but stale', 'verification failed']);
    await box.act(runId, { run: 'rm broken' });
    assert.equal(await after(), '');
    box.write(join(box.home, 'flaky'), '');
    assert.equal(await after(), 'verification failed');
  });
});
