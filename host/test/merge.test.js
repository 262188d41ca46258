import assert from 'node:assert/strict';
import { appendFileSync, closeSync, openSync, readFileSync, rmSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as turn } from 'node:timers/promises';
import { Git } from '../dist/core/workspaces/git.js';
import { findCollisions } from '../dist/features/landing/obstacles.js';
import { inProcess } from './support/in-process.js';
import { LINES, withRepository } from './support/repository.js';
import { isAlive, ROOT, sandbox, until } from './support/sandbox.js';
import { filesIn } from './support/trees.js';

/** Enough files that writing them takes several turns of the event loop. */
const MANY = 'mkdir -p many; for n in $(seq 1000 2099); do echo $0 > many/$n; done';
const writeMany = (text) => `sh -c '${MANY}' ${text}`;

describe('a merge', () => {
  let box;
  beforeEach(() => {
    box = withRepository(inProcess());
    box.commit({ 'a.txt': LINES, 'b.txt': 'b\n' });
  });
  const merge = ({ runId }, params) => box.call('workspace/merge', { runId, ...params });

  it('does not bring back a commit that the worker took in and the person has reverted', async () => {
    const run = await box.work('echo 1 > w1; git add .; git commit -qm W1');
    await merge(run);
    box.sh('git add .; git commit -qm Merged; echo x > x; git add .; git commit -qm X');
    box.sh('git rebase -q main; echo 2 > w2', run.workspacePath);
    box.git('revert', '--no-edit', 'HEAD');
    assert.deepEqual([(await merge(run)).summary, box.status()], ['1 file changed, 1 insertion(+)', '?? w2\n']);
  });

  it('brings all of the work again after the person has discarded it', async () => {
    const run = await box.work('echo one > one; echo more >> b.txt');
    for (const script of ['true', 'echo two > two']) {
      await merge(run);
      box.sh('git reset -q --hard; git clean -qfd');
      box.sh(script, run.workspacePath);
      await merge(run);
      assert.deepEqual(filesIn(box.repository), filesIn(run.workspacePath));
    }
    assert.equal((await merge(run)).summary, 'no changes');
  });

  it("follows the worker's second thoughts, around the person's own edits", async () => {
    const run = await box.work('sed -i "s/line 0/first/" a.txt; echo x > dropped; echo more >> b.txt');
    await merge(run);
    box.sh('sed -i "s/line 19/mine/" a.txt');
    box.sh('sed -i "s/first/second/" a.txt; rm dropped; git checkout -q b.txt', run.workspacePath);
    await merge(run);
    assert.deepEqual(
      [box.status(), box.read('a.txt')],
      [' M a.txt\n', LINES.replace('line 0', 'second').replace('line 19', 'mine')],
    );
  });

  it('keeps the files as they were before each merge', async () => {
    for (const mine of ['one', 'two']) {
      box.write('b.txt', mine);
      await merge(await box.work(`echo > ${mine}`));
    }
    box.git('gc', '--quiet', '--prune=now');
    assert.deepEqual(
      [0, 1].map((back) => box.git('show', `refs/crew/before-merge@{${back}}:b.txt`)),
      ['two', 'one'],
    );
  });

  it('survives the loss of its base to an amend and a garbage collection', async () => {
    const run = await box.work('git checkout -q --orphan fresh; echo new > new; git add .; git commit -qm Fresh');
    box.sh('git commit -q --amend -m Amended; git reflog expire --expire=now --all; git gc -q --prune=now');
    await merge(run);
    assert.equal(box.status(), '?? new\n');
  });

  for (const [how, prepare] of [
    ['by its name', (file) => () => appendFileSync(file, 'saved\n')],
    [
      'through a descriptor that was open before',
      (file) => {
        const fd = openSync(file.replace('2099', '1000'), 'a');
        return () => (writeSync(fd, 'saved\n'), closeSync(fd));
      },
    ],
  ]) {
    it(`is undone if the person saves a file ${how} while it writes`, async () => {
      box.sh(`${writeMany('old')}; git add .; git commit -qm Many`);
      const run = await box.work(writeMany('new'));
      const save = prepare(join(box.repository, 'many/2099'));
      const merging = merge(run);
      while (box.read('many/1000') === 'old\n') await turn();
      save();
      const { success, conflicts } = await merging;
      assert.deepEqual(
        [success, box.status(), box.read(conflicts[0])],
        [false, ` M ${conflicts[0]}\n`, 'old\nsaved\n'],
      );
    });
  }

  for (const [what, script, refusal] of [
    ['a rebase that has stopped', 'git rebase main || true', /a rebase is in progress in the run's workspace/],
    ['a merge that has stopped', 'git merge main || true', /a merge is in progress in the run's workspace/],
    ['a bisect', 'git bisect start', /a bisect is in progress/],
    ['committed markers', 'git merge main || git commit -qam Merge', /conflict markers in b.txt/],
    [
      'the markers of a stash',
      'git reset -q HEAD~2; git stash -q; git reset -q --hard main; git stash pop || true',
      /markers in b.txt/,
    ],
  ]) {
    it(`refuses a workspace with ${what}`, async () => {
      const run = await box.work(
        'echo theirs > b.txt; git commit -qam One; echo 2 > two; git add .; git commit -qm Two',
      );
      box.commit({ 'b.txt': 'mine\n' });
      box.sh(script, run.workspacePath);
      const before = box.state();
      await assert.rejects(merge(run), refusal);
      assert.deepEqual(box.state(), before);
    });
  }

  it('takes a file that has markers on purpose', async () => {
    const sample = "printf '<<<<<<< a\\n=======\\n>>>>>>> b\\n'";
    box.sh(`${sample} > old.txt; git add .; git commit -qm Sample`);
    const run = await box.work(
      `echo more >> old.txt; ${sample} > new.txt; echo 'new.txt conflict-marker-size=32' > .gitattributes`,
    );
    assert.equal((await merge(run)).success, true);
  });

  it('writes files through the attributes that it brings', async () => {
    await merge(await box.work("echo '*.bat text eol=crlf' > .gitattributes; echo hi > run.bat"));
    assert.equal(box.read('run.bat'), 'hi\r\n');
  });

  it('does not take a rename that changes only case for a collision, where names ignore case', async () => {
    // Both names exist here, as they seem to on such a file system.
    box.sh('git config core.ignoreCase true; ln b.txt B.txt');
    const entries = [
      { path: 'B.txt', status: 'A' },
      { path: 'b.txt', status: 'D' },
    ];
    assert.deepEqual(await findCollisions(new Git(box.repository), entries), []);
    box.git('config', 'core.ignoreCase', 'false');
    assert.deepEqual(await findCollisions(new Git(box.repository), entries), ['B.txt']);
  });

  it('warns when the result is not what was verified', async () => {
    box.useStandIn({}, { verify: { command: 'true' } });
    const runs = [await box.work('echo > one'), await box.work('echo > two')];
    const warnings = [];
    for (const run of runs) {
      await box.call('workspace/verify', { runId: run.runId });
      warnings.push((await merge(run)).warnings.join());
    }
    assert.match(warnings.join('|'), /^\|the result was not checked/);
  });

  it('is not held up by the shared lease of a run that has ended', async () => {
    const [run, { runId }] = [await box.work('echo > one'), await box.idleRun()];
    const { leaseId } = await box.call('workspace/acquire', { runId, mode: 'write' });
    await assert.rejects(merge(run), ({ remedy }) => remedy.includes(`crewd finish ${runId.slice(0, 8)}`));
    await box.call('run/finish', { runId });
    assert.deepEqual(
      [(await merge(run)).success, (await box.call('workspace/release', { leaseId })).released],
      [true, true],
    );
  });
});

describe('a write by a real daemon', () => {
  let box;
  beforeEach(async () => {
    box = withRepository(await sandbox());
    box.useStandIn();
  });

  const CHANGE = 'rm gone; echo new > a; echo new > b; echo new > c';
  async function workThatKills(step) {
    box.commit({ gone: 'old\n', a: 'old\n', b: 'old\n' });
    Object.assign(box.env, { NODE_OPTIONS: `--require ${join(ROOT, 'host/test/support/die-at.cjs')}`, DIE_AT: step });
    const run = await box.work(CHANGE);
    return { run, pid: box.daemonPid(), before: box.state() };
  }

  it('is undone by the next daemon if one dies while it writes, except for what the person has saved since', async () => {
    const { run, before } = await workThatKills('linkSync:/repo/c');
    await assert.rejects(box.call('workspace/merge', { runId: run.runId }));
    assert.equal(box.status(), ' M a\n M b\n D gone\n');
    box.write('b', 'saved\n');
    await box.json('runs');
    assert.deepEqual(box.state(), [{ ...before[0], b: 'file saved\n' }, ...before.slice(1)]);
    box.git('checkout', 'b');
    await box.json('merge', run.runId);
    await box.json('release', run.runId);
    assert.deepEqual([box.status(), box.leftovers()], [' M a\n M b\n D gone\n?? c\n', []]);
  });

  for (const [when, step] of [
    ['between two files', 'linkSync:/repo/b'],
    ['after it has moved the branch', 'renameSync:/.git/index'],
  ]) {
    it(`lands once, and whole, if the daemon dies ${when}`, async () => {
      const { run, pid } = await workThatKills(step);
      const queued = await box.queue(run);
      await until('the daemon dies', () => !isAlive(pid));
      assert.throws(() => box.git('commit', '--all', '--message', 'Half'), /index.lock/);
      assert.equal((await box.outcomes(queued))[0].state, 'landed');
      assert.deepEqual(
        [box.status(), box.subjects().length, box.sh('cat a b c'), box.leftovers()],
        ['', 3, 'new\nnew\nnew', []],
      );
    });
  }

  it('streams a large file, and stores no copy of it', async function () {
    if (process.platform !== 'linux') this.skip();
    const peakBytes = () => 1024 * /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${box.daemonPid()}/status`, 'utf8'))[1];
    const size = 120 * 1024 * 1024;
    const run = await box.work(`yes 'a line of text' | head -c ${size} > large; echo small > small`);
    const before = peakBytes();
    const { patchArtifactId: artifactId } = await box.json('merge', run.runId);
    box.sh(`cmp large ${run.workspacePath}/large`);
    assert.ok(peakBytes() - before < size / 2);
    const { artifact } = await box.call('artifact/fetch', { artifactId });
    assert.ok(artifact.byteLength < 1000);
    rmSync(join(box.repository, 'large'));
    box.git('apply', '--include=large', join(box.paths.artifacts, artifact.sha256));
    box.sh(`cmp large ${run.workspacePath}/large`);
  });

  it('is freed by the remedy that it prints, when an ended run has leased the checkout', async () => {
    const [run, holder] = [await box.work('echo > one'), await box.work('true', { workspaceMode: 'shared' })];
    await box.call('workspace/acquire', { runId: holder.runId, mode: 'write' });
    const [, remedy] = /`crewd (.*)`/.exec(await box.refusal('merge', run.runId));
    await box.json(...remedy.split(' '));
    await box.json('merge', run.runId);
    await until('its pin is gone', () => box.git('for-each-ref', 'refs/crew/leases').split('\n').length === 3);
  });
});
