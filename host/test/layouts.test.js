// Workspaces of the kinds of repository that git supports. docs/repositories.md describes them.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { Checkouts } from '../dist/core/workspaces/checkouts.js';
import { inProcess } from './support/in-process.js';
import { finishedWork, inShell, readText } from './support/repository.js';
import { requireProgram, sandbox } from './support/sandbox.js';
import { filesIn } from './support/trees.js';

describe('workspaces of real repositories', () => {
  let box;
  const sh = (script, cwd) => inShell(box, script, cwd);
  const work = (script, mode) => finishedWork(box, script, mode);
  const inspect = ({ leaseId }) => box.call('workspace/inspect', { leaseId });
  const release = ({ leaseId }) => box.call('workspace/release', { leaseId });
  const merge = ({ runId }) => box.call('workspace/merge', { runId });

  describe('with submodules', () => {
    beforeEach(() => {
      box = inProcess();
      sh(`for name in inner library; do git init -q ../$name; (cd ../$name; echo $name > file; git add .; git commit -qm One); done
        add() { git -c protocol.file.allow=always submodule -q add "$@"; }
        (cd ../library; add ../inner inner; git commit -qm Inner; git checkout -qb next; echo 2 > file; git commit -qam Two; git checkout -q main)
        add ../library lib; add ../inner unused; git commit -qm Submodules; git submodule -q deinit unused
        git -c protocol.file.allow=always submodule -q update --init --recursive lib
        mv ../library ../away; git config --global protocol.file.allow never`);
    });

    it("has the initialised ones with no remote to ask, and leaves the person's own as they were", async () => {
      const before = filesIn(join(box.repository, '.git/modules'));
      const run = await work('git submodule update --recursive lib');
      const path = run.workspacePath;
      assert.deepEqual(
        [readText(path, 'lib/file'), readText(path, 'lib/inner/file'), readdirSync(join(path, 'unused'))],
        ['library\n', 'inner\n', []],
      );
      assert.equal(sh('git status --porcelain; git -C lib remote get-url origin', path), `${box.root}/library\n`);
      assert.deepEqual([(await release(run)).savedRef, existsSync(path)], [null, false]);
      assert.deepEqual(filesIn(join(box.repository, '.git/modules')), before);
    });

    it('moves them with a workspace that is sent back, so that its worker does not undo an update', async () => {
      box.useStandIn({}, { verify: { command: 'test ! -e bad' } });
      box.stepsFor = (prompt) =>
        prompt.startsWith('Your work') ? [{ run: 'rm bad; git add -A; git commit -qm Mend' }] : undefined;
      const run = await work('echo > new; echo > bad');
      sh('git -C lib commit -q --allow-empty -m Newer; git commit -qam Update');
      await box.landed(run, { sendBack: true });
      assert.deepEqual([box.git('show', '--format=', '--name-only'), box.status()], ['new\n', '']);
    });

    it('says that a merge leaves one where it is, and lands one that was renamed', async () => {
      const { summary, omitted } = await merge(await work('git -C lib checkout -q origin/next'));
      assert.deepEqual([summary, omitted], ['no changes', ['lib']]);
      sh('git -C lib commit -q --allow-empty -m Unpublished; git commit -qam Update');
      const run = await work('git mv lib renamed');
      assert.match((await box.land(run)).reason, /git submodule update --init` brings renamed up to date$/);
      assert.equal(existsSync(run.workspacePath), false);
    });

    it('omits only what would be lost with the workspace', async () => {
      sh('cd lib; git checkout -qb private; git commit -q --allow-empty -m Private; git checkout -q main');
      const commit = 'git commit -q --allow-empty -m Mine';
      for (const [script, isOmitted] of [
        ['git -C lib checkout -q origin/next', false],
        [`git -C lib checkout -q ${sh('git -C lib rev-parse private')}`, false],
        ['git rm -q lib', false],
        [`cd lib; ${commit}; git tag mine`, true],
        [`cd lib/inner; ${commit}; git checkout -q HEAD^`, true],
        ['cd lib; echo 3 > file; git stash -q', true],
        [`(cd lib; ${commit}); git rm -qf lib`, true],
      ]) {
        const run = await work(script);
        assert.equal((await inspect(run)).omitted.length > 0, isOmitted, script);
        assert.equal((await release(run)).released, !isOmitted, script);
      }
    });

    it('verifies the commit that only the workspace has, and releases it once the person has it too', async () => {
      box.useStandIn({}, { verify: { command: 'grep mine lib/file && grep inner lib/inner/file' } });
      const run = await work('cd lib; echo mine > file; git commit -qam Mine');
      assert.equal((await box.call('workspace/verify', { runId: run.runId })).state, 'passed');
      sh(
        `git -C lib -c protocol.file.allow=always fetch -q --no-recurse-submodules ${run.workspacePath}/lib HEAD:mine`,
      );
      assert.equal((await release(run)).released, true);
    });

    it('starts from saved files with their commit of a submodule', async () => {
      const [checkouts, run] = [await box.service(Checkouts), await work('git -C lib checkout -q origin/next')];
      const [{ savedRef }, head] = [await release(run), sh('git rev-parse HEAD').trim()];
      const lease = { leaseId: 'again', path: join(checkouts.scratch, 'again'), isolationKind: 'gitWorktree' };
      await checkouts.create(lease, {}, new AbortController().signal, { head, base: head, files: savedRef });
      assert.equal(readText(lease.path, 'lib/file'), '2\n');
    });

    it('does not undo an update that the worker took in and did not check out', async () => {
      const run = await work('echo new > new');
      sh('git -C lib checkout -q origin/next; git commit -qam Update');
      sh('git merge -q main', run.workspacePath);
      assert.equal((await inspect(run)).summary, '1 file changed, 1 insertion(+)');
    });

    it('finds one that the person has moved, and refuses a commit that is not there', async () => {
      sh('git mv lib moved');
      assert.equal(readText((await work('true')).workspacePath, 'lib/inner/file'), 'inner\n');
      sh(`git mv moved lib; git update-index --cacheinfo 160000,${'1'.repeat(40)},lib; git commit -qm Ahead`);
      await assert.rejects(work('true'), /the submodule lib needs commit 1{40}/);
    });
  });

  describe('with git-crypt', () => {
    requireProgram('git-crypt');
    beforeEach(() => {
      box = inProcess();
      sh(`git-crypt init; git-crypt export-key ../key; echo 'secret filter=git-crypt diff=git-crypt' > .gitattributes
        echo one > secret; git add .; git commit -qm Secret`);
    });

    it('stores a file encrypted under a rule that is newer than its run', async () => {
      const runs = [await work('echo plain > a.pem; git add .; git commit -qm Key'), await work('echo plain > b.pem')];
      box.commit({ '.gitattributes': `${box.read('.gitattributes')}*.pem filter=git-crypt\n` });
      await box.landed(runs[0]);
      await merge(runs[1]);
      assert.deepEqual([box.read('a.pem'), box.read('b.pem'), box.status()], ['plain\n', 'plain\n', '?? b.pem\n']);
      assert.doesNotMatch(box.git('log', '--patch', '--no-textconv'), /plain/);
    });

    for (const mode of ['isolated', 'copy']) {
      it(`${mode}: has readable files, stores them encrypted, and leaves no key`, async () => {
        const run = await work('test -z "$(git status --porcelain)"; echo two >> secret', mode);
        assert.match((await inspect(run)).summary, /^1 file changed/);
        await merge(run);
        assert.equal(readText(box.repository, 'secret'), 'one\ntwo\n');
        sh('git checkout -q secret');
        assert.match(sh(`git cat-file blob ${(await release(run)).savedRef}:secret`), /^\0GITCRYPT/);
        assert.equal(sh('find .. -path "*git-crypt/keys/*"'), '../repo/.git/git-crypt/keys/default\n');
      });
    }

    it('stores no secret once the repository is locked, and works in a locked one', async () => {
      const run = await work('echo two >> secret');
      sh('git-crypt lock');
      await assert.rejects(inspect(run), /git-crypt has been locked/);
      assert.equal((await release(run)).released, false);
      assert.equal((await merge(await work('grep -q GITCRYPT secret; echo new > new'))).success, true);
      sh('git-crypt unlock ../key');
      assert.equal((await release(run)).released, true);
    });
  });

  for (const flags of ['--cone in', '--cone --sparse-index in', '--no-cone /in/']) {
    it(`copies a sparse checkout (${flags}) as a sparse one`, async () => {
      box = inProcess();
      sh(
        `mkdir in out; echo a > in/a; echo b > out/b; git add .; git commit -qm Two; git sparse-checkout set ${flags}`,
      );
      const run = await work('echo more >> in/a', 'copy');
      assert.equal(sh('git status --porcelain', run.workspacePath), ' M in/a\n');
      assert.equal(sh('git sparse-checkout list', run.workspacePath), sh('git sparse-checkout list'));
      assert.equal((await merge(run)).summary, '1 file changed, 1 insertion(+)');
    });
  }

  describe('with files that are not normalised', () => {
    beforeEach(() => {
      box = inProcess();
      sh(`printf 'a\\r\\nb\\r\\n' | tee left.txt > edited.txt; printf 'a\\r\\nb\\n' > mixed.bat; git add .; git commit -qm Old
        printf '*.txt text\\n*.bat eol=crlf\\n' > .gitattributes; git add .gitattributes; git commit -qm Attributes`);
    });

    it("counts only those that the worker changed, even if it commits git's conversion of the rest", async () => {
      const run = await work(`touch *; printf 'c\\r\\n' >> edited.txt; git commit -qam Mine`);
      const { savedRef } = await release(run);
      assert.equal(sh(`git diff-tree --name-only HEAD ${savedRef}`), 'edited.txt\n');
    });

    it('counts those that the worker converts along with a change of the attributes', async () => {
      const run = await work(`echo '*.md text' >> .gitattributes; git add --renormalize .`);
      assert.match((await inspect(run)).summary, /^4 files changed/);
    });

    for (const [mode, time] of [
      ['isolated', '203001010000'],
      ['copy', '200001010000'],
    ]) {
      it(`${mode}: merges a change to one, whether or not git has noticed it in the checkout`, async () => {
        sh(
          `touch -t ${time} edited.txt; echo '* -text' > .git/info/attributes; git add edited.txt; rm .git/info/attributes`,
        );
        const run = await work(`printf 'c\\r\\n' >> edited.txt`, mode);
        assert.deepEqual((await merge(run)).conflicts, []);
        assert.match(readText(box.repository, 'edited.txt'), /^a\r?\nb\r?\nc\r?\n$/);
      });
    }
  });

  it("keeps a workspace through git's pruning while its directory is away", async () => {
    box = inProcess();
    const run = await work('echo new > new; git add new; git commit -qm Mine');
    renameSync(run.workspacePath, join(box.root, 'away'));
    sh('git worktree prune; git gc -q --prune=now');
    renameSync(join(box.root, 'away'), run.workspacePath);
    assert.equal((await inspect(run)).commitCount, 1);
  });

  it('refuses a repository whose files are in another directory', async () => {
    box = inProcess();
    sh('mkdir ../files; git config core.worktree ../../files');
    await assert.rejects(work('true'), /core.worktree names another directory/);
  });

  it('says where the work of a moved repository is, with commands that get it', async () => {
    box = await sandbox();
    box.useStandIn();
    const { runId } = await work('echo one > one; git add one; git commit -qm One; echo two > two');
    await box.stopDaemon();
    const moved = join(box.root, "it's moved");
    renameSync(box.repository, moved);
    const crewd = (...args) => box.crewd(args, { cwd: moved });
    try {
      const { stderr } = await crewd('runs');
      assert.match(stderr, new RegExp(`was at ${box.repository},`));
      assert.ok((await crewd('diff', runId)).stderr.includes(stderr));
      sh(/run \w+: (.*)/.exec(stderr)[1], moved);
      assert.equal(readText(moved, 'one') + readText(moved, 'two'), 'one\ntwo\n');
    } finally {
      await crewd('stop');
      renameSync(moved, box.repository);
    }
    // The way back is the one that the note gives for this case.
    sh('git worktree repair');
    assert.equal((await box.json('release', runId)).released, true);
  });

  it('keeps the files of a repository that was cloned again, and says how to get them', async () => {
    box = inProcess();
    box.useStandIn({}, { verify: { command: 'true' } });
    const run = await work('echo precious > new');
    const { runId, workspacePath } = run;
    sh('mv repo old; git clone -q old repo; rm -rf old', box.root);
    const again = () => box.call('run/retry', { priorRunId: runId, prompt: 'more', resume: true });
    let remedy;
    for (const act of [inspect, merge, () => box.call('workspace/verify', { runId }), again]) {
      await assert.rejects(act(run), (error) => {
        assert.match(error.message, new RegExp(`${workspacePath} has its files`));
        return Boolean(({ remedy } = error));
      });
    }
    assert.match((await release(run)).detail, /was not removed: .* has its files.*move the workspace/);
    assert.match(sh(remedy.split('`')[3]), /Untracked files:[^]*\tnew\n/);
    renameSync(workspacePath, join(box.root, 'kept'));
    assert.equal((await release(run)).released, true);
  });
});
