import assert from 'node:assert/strict';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { LaunchPlanner } from '../dist/core/sessions/launch-planner.js';
import { SavedWork } from '../dist/core/workspaces/saving.js';
import { inProcess } from './support/in-process.js';
import { LINES, withRepository } from './support/repository.js';
import { until } from './support/sandbox.js';
import { filesIn } from './support/trees.js';

/** Fails where `left` and `right` are both there, or `bad` is. It waits while the test holds it, and logs its commit. */
const CHECK = `git rev-parse HEAD >> ~/begun; while [ -e ~/hold ]; do sleep 0.05; done
if [ -e bad ] || { [ -e left ] && [ -e right ]; }; then echo "they clash, says @someone"; exit 1; fi
git rev-parse HEAD >> ~/passed`;

describe('landing', () => {
  let box, start;
  beforeEach(() => {
    box = withRepository(inProcess());
    start = box.commit({ 'a.txt': LINES, 'b.txt': 'b\n', '.gitignore': '*.env\n' });
    configure();
  });
  const configure = (layer = {}) => box.useStandIn({}, { verify: { command: CHECK }, ...layer });
  const logOf = (name) =>
    existsSync(join(box.home, name)) ? readFileSync(join(box.home, name), 'utf8').trim().split('\n') : [];
  const hold = () => box.write(join(box.home, 'hold'), '');
  const letGo = () => rmSync(join(box.home, 'hold'));
  const begun = (count) => until(`${count} checks have begun`, () => logOf('begun').length >= count);
  const statesOf = (landings) => landings.map(({ state }) => state);
  const movesByCrew = () => box.git('reflog', '--grep-reflog=crew: land', '--format=%H', 'main').trim().split('\n');

  describe('makes commits', () => {
    it("of the worker's own and one more, as the person, and then ends the run", async () => {
      const run = await box.openWork(
        'echo 1 > one; git add .; git commit -qm "Add one" --author="W <w@example.invalid>"; echo 2 > two',
        { title: '# Count to two' },
      );
      box.commit({ other: 'meanwhile' }, 'Meanwhile');
      box.sh('echo mine >> b.txt; echo staged > staged; git add staged');
      const { commits } = await box.landed(run);
      assert.equal(
        box.git('log', '--reverse', '--format=%H %an %cn %s %(trailers:separator=%x2c)', 'HEAD~2..'),
        `${commits[0].commit} W Test Add one Crew-Run: ${run.runId}\n${commits[1].commit} Test Test Count to two Crew-Run: ${run.runId}\n`,
      );
      assert.deepEqual([logOf('passed'), box.status(), box.read('two')], [[box.tip()], ' M b.txt\nA  staged\n', '2\n']);
      const [{ state }, lease] = [
        await box.call('run/get', { runId: run.runId }),
        await box.call('workspace/get', { leaseId: run.leaseId }),
      ];
      assert.deepEqual([state, lease.state, lease.savedRef, box.leftovers()], ['succeeded', 'released', null, []]);
      assert.deepEqual([(await box.landed(run)).commits, box.subjects(`${start}..`).length], [commits, 3]);
    });

    it('one of all, with a given message, and saves the commits that it has joined', async () => {
      const run = await box.work('for n in 1 2; do echo $n > n; git add .; git commit -qm "Step $n"; done');
      await box.landed(run, { squash: true, message: '-Count\n\nFixes: nothing' });
      assert.equal(
        box.git('log', '--format=%B', `${start}..`).trim(),
        `-Count\n\nFixes: nothing\n\nStep 1\n\nStep 2\n\nCrew-Run: ${run.runId}`,
      );
      assert.equal(box.git('show', `refs/crew/saved/${run.leaseId}~2:n`), '1\n');
    });

    it("that are signed as the person's config says", async () => {
      const run = await box.work(
        'git commit -q --allow-empty -m Nothing; echo 1 > one; git add .; git commit -qm One; echo 2 > two',
      );
      box.sh(`ssh-keygen -q -t ed25519 -N '' -f ~/key; echo "test@example.invalid $(cat ~/key.pub)" > ~/signers
        git config --global gpg.format ssh; git config --global user.signingKey ~/key
        git config --global gpg.ssh.allowedSignersFile ~/signers; git config --global commit.gpgSign true`);
      await box.landed(run);
      assert.equal(box.git('log', '--format=%G?', `${start}..`), 'G\nG\n');
    });

    for (const [what, prepare, script, params] of [
      [
        'what the person had not committed',
        'echo private >> b.txt',
        'echo > new; git add .; git commit -qm All',
        { workspaceMode: 'copy' },
      ],
      [
        'an included file',
        'echo private > a.env; echo a.env > .worktreeinclude',
        'echo > new; git add -f .; git commit -qm All',
      ],
      [
        'markers that were removed',
        'true',
        'echo "<<<<<<< private" > new; git add .; git commit -qm One; echo > new; git commit -qam Two',
      ],
    ]) {
      it(`that never hold ${what}`, async () => {
        box.sh(prepare);
        await box.landed(await box.work(script, params));
        assert.doesNotMatch(box.git('log', '--patch', `${start}..`), /private/);
        assert.equal(box.git('diff', '--name-only', start, 'HEAD'), 'new\n');
      });
    }

    for (const [what, prepare, params] of [
      ["a copy's uncommitted files", 'echo private >> b.txt; echo private > notes', { workspaceMode: 'copy' }],
      [
        'the commits of a base',
        'git checkout -qb wip; echo private > notes; git add .; git commit -qm WIP; git checkout -q main',
        { base: 'wip' },
      ],
    ]) {
      it(`that never hold ${what}, after the worker has merged the branch`, async () => {
        box.sh(prepare);
        const run = await box.work('echo > new', params);
        const tip = box.commit({ later: '' });
        box.sh('git merge -q --no-edit main', run.workspacePath);
        await box.landed(run);
        assert.equal(box.git('log', '--format=', '--name-only', `${tip}..`), 'new\n');
      });
    }

    it('that never hold an ignored file which an earlier run committed in its copy', async () => {
      box.write('a.env', 'private');
      const { runId } = await box.work('echo > new; git add -f .; git commit -q --allow-empty-message -m ""', {
        workspaceMode: 'copy',
      });
      await box.landed(await box.work('true', { fromRunId: runId }));
      assert.equal(box.git('log', '--format=%s', '--name-only', `${start}..`), 'hello\n\nnew\n');
    });

    it('of only what is new after the person has rewritten the first landing', async () => {
      const run = await box.work('echo 1 > grows; echo 1 > goes');
      await box.landed(run, { keep: true });
      box.git('commit', '--amend', '--message', 'Reworded');
      box.sh('echo 2 >> grows; rm goes', run.workspacePath);
      await box.landed(run);
      assert.deepEqual(
        [box.git('show', '--format=', '--name-status'), box.read('grows')],
        ['D\tgoes\nM\tgrows\n', '1\n2\n'],
      );
    });

    it('and does not call work landed that was released later', async () => {
      const run = await box.work('echo > one');
      await box.landed(run, { keep: true });
      box.sh('echo > two', run.workspacePath);
      await box.call('workspace/release', { leaseId: run.leaseId });
      await assert.rejects(box.queue(run), /is released/);
    });

    it('with the resolution of a merge that the worker made', async () => {
      const run = await box.work('echo theirs > b.txt; git commit -qam Theirs');
      const tip = box.commit({ 'b.txt': 'mine\n' });
      box.sh('git merge -q main || true; echo both > b.txt; git commit -qam Merge', run.workspacePath);
      await box.landed(run);
      assert.deepEqual([box.read('b.txt'), box.subjects(`${tip}..`)], ['both\n', ['Theirs']]);
    });

    it('of only what is new in a kept workspace, and of all of it once the person has dropped them', async () => {
      const run = await box.openWork('echo 1 > n; echo > other');
      await box.landed(run, { keep: true });
      box.sh('echo 2 > n', run.workspacePath);
      await box.landed(run, { keep: true });
      assert.deepEqual(
        [box.git('show', '--format=', '--name-only'), (await box.land(run, { keep: true })).state],
        ['n\n', 'empty'],
      );
      box.git('reset', '--quiet', '--hard', start);
      await box.landed(run);
      assert.deepEqual([box.read('n'), box.read('other')], ['2\n', '\n']);
    });

    it('with no check if none is set, and says so', async () => {
      configure({ verify: {} });
      const { runId } = await box.work('echo > new');
      const { landings, warnings } = await box.call('landing/start', { runIds: [runId] });
      const [{ state, isChecked }] = await box.outcomes(landings);
      assert.deepEqual(
        [state, isChecked, warnings],
        ['landed', false, ['nothing is checked, because no verify.command is set']],
      );
    });
  });

  describe('moves', () => {
    it('the branch that the run started on, wherever that is checked out now', async () => {
      const runs = [await box.work('echo > one'), await box.work('echo > two')];
      box.git('checkout', '--quiet', '-b', 'other');
      await box.landed(runs[0]);
      const linked = join(box.root, 'linked');
      box.git('worktree', 'add', '--quiet', linked, 'main');
      await box.landed(runs[1]);
      assert.deepEqual(
        [box.tip(), box.status(), box.sh('git status --porcelain; ls', linked)],
        [start, '', 'README.md\na.txt\nb.txt\none\ntwo'],
      );
    });

    it('a checkout whose files a merge has already written', async () => {
      const run = await box.work('echo new > new; echo more >> a.txt; rm b.txt');
      await box.call('workspace/merge', { runId: run.runId, force: true });
      await box.landed(run);
      assert.equal(box.status(), '');
    });

    it('a sparse checkout, which stays sparse', async () => {
      box.commit({ 'in/a': 'a', 'out/b': 'b' });
      const run = await box.work('echo 2 > in/a; echo 2 > out/b; echo 2 > out/c');
      box.git('sparse-checkout', 'set', '--sparse-index', 'in');
      await box.landed(run);
      assert.deepEqual(
        [box.status(), box.read('in/a'), existsSync(join(box.repository, 'out')), box.git('show', 'HEAD:out/c')],
        ['', '2\n', false, '2\n'],
      );
    });

    for (const [what, script, file] of [
      ['an edit', 'echo mine >> a.txt', 'a.txt'],
      ['a staged edit', 'echo mine >> a.txt; git add a.txt; git show HEAD:a.txt > a.txt', 'a.txt'],
      ['a deletion', 'rm a.txt', 'a.txt'],
      ['an untracked file', 'echo mine > new', 'new'],
      ['a staged directory', 'mkdir new; echo mine > new/f; git add new; rm -r new', 'new/f'],
      ['an unmerged file', 'echo 1 > b.txt; git stash -q; echo 2 > b.txt; git add .; git stash pop || true', 'b.txt'],
      ['an ignored file', 'echo mine > x.env', 'x.env'],
    ]) {
      it(`nothing while ${what} is in the way, and then needs no second check`, async () => {
        const run = await box.work('sed -i "s/line 0/first/" a.txt; echo > new; echo > x.env; git add -f x.env');
        box.sh(script);
        const before = box.state();
        const { state, conflicts } = await box.land(run);
        assert.deepEqual([state, conflicts, box.state()], ['blocked', [file], before]);
        assert.match((await box.call('inbox/list')).items[0].detail, /did not land on main: uncommitted changes/);
        box.sh('git reset -q --hard; git clean -qfdx');
        await box.landed(run);
        assert.deepEqual([logOf('begun').length, (await box.call('inbox/list')).items], [1, []]);
      });
    }

    it("the branch once the person's git has let go of the index, and says what it waits for", async () => {
      const lock = box.write('.git/index.lock', '');
      const queued = await box.queue(await box.work('echo > new'));
      assert.match(
        await until('it waits', async () => (await box.call('landing/list')).landings[0].reason),
        /another git holds/,
      );
      rmSync(lock);
      assert.deepEqual(statesOf(await box.outcomes(queued)), ['landed']);
    });

    it('nothing while the branch is being rebased', async () => {
      const run = await box.work('echo > new');
      box.git('-c', 'sequence.editor=echo break >', 'rebase', '--interactive', 'HEAD');
      const { state, reason } = await box.land(run);
      assert.deepEqual([state, box.tip('main')], ['failed', start]);
      assert.match(reason, /a rebase of refs\/heads\/main is in progress/);
    });
  });

  describe('verifies', () => {
    it('the combined result, so that of two runs which pass alone only the first lands', async () => {
      const runs = [await box.work('echo > left'), await box.work('echo > right'), await box.work('echo > third')];
      const landings = await box.land(runs);
      assert.deepEqual(
        [statesOf(landings), landings[1].log],
        [['landed', 'failed', 'landed'], 'they clash, says @someone\n'],
      );
      assert.deepEqual(
        movesByCrew().filter((commit) => !logOf('passed').includes(commit)),
        [],
      );
      assert.deepEqual(
        [existsSync(join(box.repository, 'right')), existsSync(join(runs[1].workspacePath, 'right'))],
        [false, true],
      );
    });

    it('without blaming a run for a candidate ahead of it that fails', async () => {
      const runs = [
        await box.work('echo > bad; echo 1 > b.txt'),
        await box.work('echo 2 > b.txt'),
        await box.work('echo > fine'),
      ];
      assert.deepEqual(statesOf(await box.land(runs)), ['failed', 'landed', 'landed']);
    });

    it('verify.concurrency candidates at a time, each once', async () => {
      configure({ verify: { command: CHECK, concurrency: 3 } });
      const runs = [];
      for (const name of ['w', 'x', 'y', 'z']) runs.push(await box.work(`echo > ${name}`));
      hold();
      const queued = await box.queue(runs);
      await begun(3);
      assert.deepEqual(statesOf((await box.call('landing/list')).landings), [
        'queued',
        'verifying',
        'verifying',
        'verifying',
      ]);
      letGo();
      await box.outcomes(queued);
      assert.deepEqual(logOf('begun').toSorted(), movesByCrew().toSorted());
    });

    it('again on a commit that the person makes meanwhile', async () => {
      hold();
      const queued = await box.queue(await box.work('echo > left'));
      await begun(1);
      const mine = box.commit({ right: '' });
      letGo();
      assert.deepEqual([statesOf(await box.outcomes(queued)), box.tip()], [['failed'], mine]);
    });

    it('a failed tree again when the person asks again, since a check can be flaky', async () => {
      configure({ verify: { command: 'test -e ~/mended' } });
      const run = await box.work('echo > new');
      assert.equal((await box.land(run)).state, 'failed');
      box.write(join(box.home, 'mended'), '');
      await box.landed(run);
    });

    it('on after a restart, and keeps a workspace that has changed meanwhile', async () => {
      const run = await box.work('echo > new');
      hold();
      const queued = await box.queue(run);
      await begun(1);
      await assert.rejects(box.call('workspace/release', { leaseId: run.leaseId }), /is being landed on main/);
      await box.stopDaemon();
      box.sh('echo > later', run.workspacePath);
      // The next daemon has its own environment until the wait supplies one.
      configure({ verify: { command: 'true' } });
      const [{ state, reason }] = await box.outcomes(queued);
      assert.deepEqual([state, box.git('show', '--format=', '--name-only')], ['landed', 'new\n']);
      assert.match(reason, /workspace is kept/);
    });

    it('no more once it is cancelled, and lands those behind', async () => {
      const runs = [await box.work('echo > one'), await box.work('echo > two')];
      hold();
      const queued = await box.queue(runs);
      await begun(2);
      await box.call('landing/cancel', { runId: runs[0].runId });
      letGo();
      assert.deepEqual(
        [statesOf(await box.outcomes(queued)), box.git('diff', '--name-only', start)],
        [['cancelled', 'landed'], 'two\n'],
      );
      await assert.rejects(
        box.call('landing/cancel', { runId: runs[1].runId }),
        /not waiting to land \(state: landed\)/,
      );
    });
  });

  describe('sends back', () => {
    const mend = (prompt) => [
      { run: prompt.includes('These files conflict') ? "sed -i '/^[<=>]\\{7\\}/d' b.txt" : 'mv right right.mended' },
      { say: 'Mended' },
    ];

    it('what conflicts or fails among eight runs, while the person commits, until all have landed', async () => {
      box.stepsFor = (prompt) => (prompt.startsWith('Your work has not landed') ? mend(prompt) : undefined);
      const scripts = [
        'echo one > b.txt',
        'echo > left',
        'echo > c',
        'echo > kept; git add .; git commit -qm Kept; echo two > b.txt',
        'echo > right',
        'echo > d',
        'echo > e',
        'echo > f',
      ];
      const runs = [];
      for (const [index, script] of scripts.entries())
        runs.push(await (index % 2 ? box.work(script) : box.openWork(script)));
      hold();
      const queued = await box.queue(runs, { sendBack: true });
      await begun(2);
      box.commit({ mine: '' }, 'Mine');
      letGo();
      const landings = await box.outcomes(queued);
      assert.deepEqual(
        landings.map(({ state, attempt }) => `${state} ${attempt}`),
        [1, 1, 1, 2, 2, 1, 1, 1].map((attempt) => `landed ${attempt}`),
      );
      assert.deepEqual(
        [movesByCrew().length, box.read('b.txt'), box.status(), box.leftovers()],
        [8, 'one\ntwo\n', '', []],
      );
      for (const commit of movesByCrew())
        assert.ok(logOf('passed').some((passed) => box.tip(`${passed}^{tree}`) === box.tip(`${commit}^{tree}`)));
      assert.deepEqual(
        box.subjects().filter((subject) => /Mine|Kept/.test(subject)),
        ['Mine', 'Kept'],
      );
      assert.match(box.logged('prompt').join('\n'), /they clash, says \\@someone/);
      assert.deepEqual((await box.call('run/list', { ended: false })).runs, []);
    });

    it('a stated number of times, and never lands the markers', async () => {
      const run = await box.work('echo theirs > b.txt');
      const mine = box.commit({ 'b.txt': 'mine\n' });
      const { state, reason } = await box.land(run, { sendBack: true });
      assert.deepEqual([state, reason, box.tip()], ['conflict', 'after 3 attempts, it conflicts in b.txt', mine]);
      assert.deepEqual([box.logged('prompt').length, (await box.call('run/list', { ended: false })).runs], [3, []]);
      assert.match(filesIn(run.workspacePath)['b.txt'], /<{7} .*\nmine\n={7}\ntheirs\n>{7}/);
      const { savedRef } = await box.call('workspace/release', { leaseId: run.leaseId });
      assert.match(box.git('log', '--patch', savedRef, '--', 'b.txt'), /^-b\n\+theirs$/m);
    });

    for (const [who, mine, theirs] of [
      ['the person', 'git rm -q b.txt', 'echo theirs > b.txt'],
      ['the worker', 'echo mine > b.txt', 'rm b.txt'],
    ]) {
      it(`a file that ${who} has deleted with markers, so that it does not land until the worker chooses`, async () => {
        const run = await box.work(theirs);
        box.sh(`${mine}; git commit -qam Mine`);
        configure({ land: { attempts: 2 } });
        assert.equal((await box.land(run, { sendBack: true })).state, 'conflict');
        assert.match(filesIn(run.workspacePath)['b.txt'], /^file <{7} [^]*={7}[^]*>{7} /);
        box.sh('echo chosen > b.txt', run.workspacePath);
        await box.landed(run);
      });
    }

    for (const [what, before, after, params, reason] of [
      ['a binary file', 'true', 'printf "\\0mine" > b.txt; git commit -qam Mine', {}, /cannot hold markers/],
      [
        'a file that the person had not committed',
        'git rm -q --cached b.txt; git commit -qm Untrack',
        'true',
        { workspaceMode: 'copy' },
        /had not committed/,
      ],
    ]) {
      it(`no conflict in ${what}`, async () => {
        box.sh(before);
        const run = await box.work('echo theirs >> b.txt', params);
        box.sh(after);
        const landing = await box.land(run, { sendBack: true });
        assert.deepEqual(
          [landing.state, filesIn(run.workspacePath)['b.txt'], box.logged('prompt').length],
          ['conflict', 'file b\ntheirs\n', 1],
        );
        assert.match(landing.reason, reason);
      });
    }

    it('without overwriting what is saved in the workspace while it is being moved', async () => {
      const run = await box.work('echo > bad');
      box.commit({ 'b.txt': 'mine\n' });
      const saved = await box.service(SavedWork);
      const keep = saved.keepReplaced.bind(saved);
      saved.keepReplaced = (...args) => (box.sh('echo late > b.txt', run.workspacePath), keep(...args));
      await box.land(run, { sendBack: true });
      assert.match(filesIn(run.workspacePath)['b.txt'], /late/);
    });

    it('once, across a restart and an approval, and when a place is free', async () => {
      configure({ limits: { maxConcurrentWorkers: 1 }, verify: {} });
      box.stepsFor = (prompt) => (prompt.startsWith('Your work') ? [{ ask: 'to mend' }, ...mend(prompt)] : undefined);
      const run = await box.work('echo theirs > b.txt');
      box.commit({ 'b.txt': 'mine\n' });
      await box.startStandIn([{ until: 'free' }]);
      const queued = await box.queue(run, { sendBack: true });
      const workerRunId = await until(
        'it is sent back',
        async () => (await box.call('landing/list')).landings[0].workerRunId,
      );
      box.release('free');
      await until('its run starts', async () => (await box.call('run/list', { idPrefix: workerRunId })).runs[0]);
      const { approvalId } = await box.attention(workerRunId, 'approval');
      await box.leaveWorkers();
      box.git('config', 'user.name', 'Test');
      box.git('config', 'user.email', 'test@example.invalid');
      await box.call('approval/decide', { approvalId, decision: 'approve' });
      assert.deepEqual([statesOf(await box.outcomes(queued)), box.read('b.txt')], [['landed'], 'mine\ntheirs\n']);
      assert.equal(box.logged('prompt').filter((prompt) => prompt.startsWith('Your work')).length, 1);
    });

    it('again if the daemon stops while it starts the worker', async () => {
      box.stepsFor = (prompt) => (prompt.startsWith('Your work') ? mend(prompt) : undefined);
      box.commit({ left: '' });
      const run = await box.work('echo > right');
      // Stands in for a slow start, which the stop cancels.
      const planner = await box.service(LaunchPlanner);
      const isStarting = new Promise((resolve) => (planner.plan = () => new Promise(() => resolve())));
      const queued = await box.queue(run, { sendBack: true });
      await isStarting;
      await box.stopDaemon();
      const [{ state, reason }] = await box.outcomes(queued);
      assert.deepEqual([state, reason], ['landed', null]);
    });

    it('and gives up when the person ends the run', async () => {
      box.stepsFor = (prompt) => (prompt.startsWith('Your work') ? [{ until: 'never' }] : undefined);
      const run = await box.openWork('echo > bad');
      const queued = await box.queue(run, { sendBack: true });
      await box.runWhen(run.runId, 'it is told', ({ turns }) => turns === 2);
      await box.call('run/cancel', { runId: run.runId });
      const [{ state, reason }] = await box.outcomes(queued);
      assert.deepEqual([state, box.tip()], ['failed', start]);
      assert.match(reason, /its check failed.*gave no answer to that: cancelled by the operator/);
    });
  });

  describe('refuses, and queues none of the runs,', () => {
    for (const [what, prepare, params, refusal] of [
      ['an unknown branch', 'true', { onto: 'mian' }, /there is no branch mian/],
      ['a name that is no branch', 'true', { onto: 'main~1' }, /cannot be the name of a branch/],
      ['a stopped rebase', 'git -c sequence.editor="echo break >" rebase -i HEAD', {}, /a rebase is in progress/],
      [
        'a repository in the workspace',
        'git init -q inner; git -C inner commit -q --allow-empty -m In',
        {},
        /it would lack inner/,
      ],
      [
        'a person with no identity',
        'git config --global --remove-section user; git config user.useConfigOnly true',
        {},
        /does not know your name/,
      ],
    ]) {
      it(what, async () => {
        const runs = [await box.work('echo > one'), await box.work(prepare)];
        await assert.rejects(box.queue(runs, params), refusal);
        assert.deepEqual((await box.call('landing/list')).landings, []);
      });
    }

    it('a run that is at work, has no workspace, or started on no branch', async () => {
      await assert.rejects(
        box.queue({ runId: await box.startStandIn([{ until: 'never' }], { workspaceMode: 'isolated' }) }),
        /still at work/,
      );
      await assert.rejects(box.queue(await box.idleRun()), /no workspace of its own/);
      box.git('checkout', '--quiet', '--detach');
      await assert.rejects(box.queue(await box.work('echo > one')), /no branch was checked out/);
    });

    it("a project's check that is not trusted", async () => {
      configure({ verify: {} });
      box.write('.omp/crew.json', '{ "verify": { "command": "true" } }');
      await assert.rejects(box.queue(await box.work('echo > one')), ({ data }) => data.code === 'config_untrusted');
    });

    it("a leader, except on the branches that the person's config lists, where it is verified too", async () => {
      const leader = await box.connect({ role: 'leader', instanceId: 'leader' });
      const land = async (script, onto) =>
        (await leader.call('landing/start', { runIds: [(await box.work(script)).runId], onto })).landings;
      box.write('.omp/crew.json', '{ "land": { "leaderBranches": ["*"] } }');
      configure({ verify: { command: CHECK }, land: { leaderBranches: ['crew/*'] } });
      box.git('branch', 'crew/next');
      await assert.rejects(land('echo > one'), /a leader may not land on main/);
      const queued = [...(await land('echo > bad', 'crew/next')), ...(await land('echo > fine', 'crew/next'))];
      assert.deepEqual(statesOf(await box.outcomes(queued)), ['failed', 'landed']);
      configure({ verify: {}, land: { leaderBranches: ['crew/*'] } });
      await assert.rejects(land('echo > bad', 'crew/next'), /only checked work/);
    });
  });
});
