import assert from 'node:assert/strict';
import { chmodSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { serveGitHub } from './support/github.js';
import { inProcess } from './support/in-process.js';
import { withRepository } from './support/repository.js';
import { requireProgram, sandbox } from './support/sandbox.js';

describe('a branch of a run', () => {
  let box;
  beforeEach(() => (box = withRepository(inProcess())));
  const branch = ({ runId }, params) => box.call('branch/commit', { runId, ...params });

  it('starts where the run did, and only grows', async () => {
    const [start, run] = [box.tip(), await box.work('echo 1 > one; git add .; git commit -qm One; echo 2 > two')];
    box.commit({ later: '' });
    const before = box.state().slice(0, 2);
    const first = await branch(run, { message: 'Two' });
    assert.deepEqual(
      [first.name, box.subjects(`${start}..${first.name}`)],
      [`crew/hello-${run.runId.slice(0, 8)}`, ['One', 'Two']],
    );
    box.sh('echo 3 > two', run.workspacePath);
    await branch(run, { message: 'Three' });
    assert.deepEqual(
      [box.tip(`${first.name}^`), (await branch(run)).commits, box.state().slice(0, 2)],
      [first.commit, [], before],
    );
  });

  it("holds none of the person's uncommitted files, from a copy", async () => {
    box.write('private', 'not yet');
    const { name } = await branch(await box.work('echo > new', { workspaceMode: 'copy' }));
    assert.equal(box.git('log', '--format=', '--name-only', `main..${name}`), 'new\n');
  });

  it("is never another's branch, an empty one, or one with markers", async () => {
    const run = await box.work('echo > new');
    await assert.rejects(branch(run, { name: 'main' }), /there already is a branch main/);
    box.git('remote', 'add', 'origin', '.');
    await assert.rejects(branch(run, { name: 'origin/main' }), /would confuse/);
    await assert.rejects(branch(run, { name: 'a..b' }), /cannot be the name of a branch/);
    await assert.rejects(branch(await box.work('true')), /has changed nothing/);
    await assert.rejects(branch(await box.work('echo "<<<<<<< ours" > new')), /conflict markers: new/);
    assert.equal(box.git('branch'), '* main\n');
  });

  it('is no way for a leader to move the branch that the person works on, or to publish', async () => {
    const run = await box.work('echo > new');
    const leader = await box.connect({ role: 'leader', instanceId: 'leader' });
    const { branchId, commit, name } = await leader.call('branch/commit', { runId: run.runId });
    await assert.rejects(
      leader.call('branch/pushed', { branchId, commit, remote: 'origin', pullRequest: true }),
      /only a person/,
    );
    box.git('worktree', 'add', '--quiet', '../linked', name);
    box.sh('echo > more', run.workspacePath);
    await assert.rejects(leader.call('branch/commit', { runId: run.runId }), /a leader may not/);
  });
});

describe('crewd branch', () => {
  let box, remote;
  beforeEach(async () => {
    box = withRepository(await sandbox());
    box.useStandIn({}, { verify: { command: 'test -e new' } });
    remote = join(box.root, 'remote.git');
    box.sh(`git init -q --bare ${remote}; git remote add origin http://github.localhost/acme/shop.git
      git config url.${remote}.pushInsteadOf http://github.localhost/acme/shop.git; git push -q origin HEAD`);
  });
  const published = () => box.git('-C', remote, 'for-each-ref', '--format=%(refname:short)').trim().split('\n');

  it("pushes only when it is told to, through the person's hooks", async () => {
    const { runId } = await box.work('echo > new');
    assert.match(
      (await box.crewd(['branch', runId, 'fix', '-m', 'Add it'])).stdout,
      /is on the branch fix\n {2}\w{8} Add it\n$/,
    );
    chmodSync(
      box.write('.git/hooks/pre-push', '#!/bin/sh\ntest -e ~/allowed || { echo not on Fridays >&2; exit 1; }\n'),
      0o755,
    );
    assert.match(await box.refusal('branch', runId, '--push'), /not on Fridays[^]*fix was not pushed to origin/);
    assert.equal(published().includes('fix'), false);
    box.write(join(box.home, 'allowed'), '');
    await box.json('release', runId);
    assert.deepEqual((await box.json('branch', runId, '--push')).pushed, {
      remote: 'origin',
      commit: box.tip('origin/fix'),
    });
  });

  describe('with the real gh', () => {
    let github;
    requireProgram('gh');
    beforeEach(async () => (github = await serveGitHub(box)));
    afterEach(() => github.close());

    it('opens one pull request, follows it, and offers the release once it is merged', async () => {
      const { runId, workspacePath } = await box.work('echo > new', { prompt: 'Add it for @someone\n```\nFixes #1' });
      await box.json('verify', runId);
      const { pullRequest } = await box.json('branch', runId, 'fix', '--pr');
      const [{ url, title, body, headRefName, baseRefName }] = github.pulls;
      assert.deepEqual(
        [pullRequest, title, headRefName, baseRefName],
        [{ url, state: 'open' }, 'Add it for @someone', 'fix', box.sh('git branch --show-current')],
      );
      assert.match(body, /````text\nAdd it for @someone\n```\nFixes #1\n````[^]*This command passed[^]*test -e new/);

      box.sh('echo > more', workspacePath);
      await box.json('branch', runId, '--pr');
      assert.deepEqual(
        [github.pulls.length, box.git('-C', remote, 'show', '--format=', '--name-only', 'fix')],
        [1, 'more\n'],
      );
      github.pulls[0].state = 'MERGED';
      assert.match(
        (await box.crewd(['show', runId])).stdout,
        /Branch: +fix; pushed to origin; \S+pull\/1 is merged, so `crewd release/,
      );
      const [{ commands }] = (await box.json('inbox')).items;
      await box.json(...commands[0].split(' ').slice(1));
      assert.deepEqual([existsSync(workspacePath), (await box.json('inbox')).items], [false, []]);
    });

    it('says that the branch is pushed when gh fails, and later takes up a pull request that exists', async () => {
      const { runId } = await box.work('echo > new');
      const signedOut = { ...box.env, GH_TOKEN: 'expired', GH_ENTERPRISE_TOKEN: 'expired' };
      const { status, stdout, stderr } = await box.crewd(['branch', runId, 'fix', '--pr'], { env: signedOut });
      assert.equal(status, 1);
      assert.match(stdout + stderr, /pushed to origin\n[^]*gh could not open the pull request: HTTP 401/);
      const url = 'http://github.localhost/acme/shop/pull/1';
      github.pulls.push({ url, state: 'OPEN', headRefName: 'fix', baseRefName: box.sh('git branch --show-current') });
      assert.deepEqual([(await box.json('branch', runId, '--pr')).pullRequest.url, github.pulls.length], [url, 1]);
      github.pulls[0].state = 'MERGED';
      assert.match((await box.crewd(['inbox'])).stdout, /pull\/1 is merged/);
    });
  });
});
