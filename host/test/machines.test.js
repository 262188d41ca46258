import assert from 'node:assert/strict';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { addMachine, reconfigure } from './support/machines.js';
import { statesOf, withPlans } from './support/plans.js';
import { readText } from './support/repository.js';
import { sandbox, tool, until } from './support/sandbox.js';
import { crewdInTerminal } from './support/terminal.js';

const steps = (...all) => JSON.stringify(all);
const writes = (id, ...first) => ({
  id,
  prompt: `Write ${id} THEN ${steps(...first, { run: `echo ${id} >> ${id}` })}`,
});

describe('a run on another machine', () => {
  let box, far;
  const start = (prompt, params) => box.startStandIn(prompt, { on: 'far', callerEnv: box.env, ...params });
  const answer = async (runId) =>
    (
      await until('it answers', async () =>
        (await box.call('run/wait', { runId })).outcome ? box.call('run/result', { runId }) : null,
      )
    ).resultText;
  const isLost = (runId) => box.runWhen(runId, 'it is unreachable', (run) => run.unreachable);
  const savedRefs = () => box.git('for-each-ref', '--format=%(refname)', 'refs/crew/saved').split('\n').filter(Boolean);
  const there = (run) => join(far.paths.workspaces, run.leaseId);
  const rewriteAnswers = (source) =>
    far.write(
      far.at('rewrite.mjs'),
      `export default (frame) => { const { result = {} } = frame; ${source}; return frame; };`,
    );

  beforeEach(async () => {
    box = withPlans(await sandbox());
    far = await addMachine(box, 'far');
  });

  it('is like any other in the commands, and its commits land here', async () => {
    const commit = 'echo one > one && git add one && git commit -qm "Add one" && echo two > two && pwd';
    const { stdout, stderr } = await box.crewd([
      'run',
      'standIn',
      steps({ run: commit }),
      '--on',
      'far',
      '--name',
      'job',
      '--keep',
    ]);
    assert.ok(stdout.startsWith(far.paths.workspaces), stdout + stderr);
    assert.match(stderr, /standIn on far/);
    assert.match((await box.crewd(['runs'])).stdout, /standIn +far +done +unlanded +\+2 -0/);
    assert.match((await box.crewd(['show', 'job'])).stdout, /^Machine: +far$/m);

    const sending = box.crewd(['send', '--wait', 'job', steps({ ask: 'rm -r build' })]);
    const { approvalId } = await box.attention('job', 'approval');
    assert.match((await box.crewd(['inbox'])).stdout, /approval \w+ of run \w+ on far[^]*rm -r build/);
    await box.json('approve', approvalId);
    assert.equal((await sending).stdout, 'decision: approve\n');

    const terminal = crewdInTerminal(box, ['attach', 'job']);
    await terminal.shows(/>/);
    terminal.type('typed here\r');
    await until('the worker has the prompt', () => far.logged('ended').includes('typed here'));
    terminal.type('\x1d');
    assert.equal(await terminal.exited, 0);
    await box.runWhen('job', 'that turn is here', ({ turns, flags }) => turns === 3 && flags.turnSettled);
    assert.match((await box.crewd(['log', 'job'])).stdout, /approved by you[^]*echo: typed here/);
    assert.match((await box.crewd(['diff', 'job'])).stdout, /\+one[^]*\+two/);

    assert.equal((await box.crewd(['land', 'job', '-m', 'Add two'])).status, 0);
    assert.deepEqual([box.subjects(), box.read('two')], [['Add the README', 'Add one', 'Add two'], 'two\n']);
    await until('its workspace there is gone', () => far.workspaces().length === 0);
    assert.deepEqual([savedRefs(), far.git('for-each-ref', 'refs/crew/saved'), box.leftovers()], [[], '', []]);
    assert.equal((await box.crewd(['audit', 'check', '--replay'])).status, 0);

    const again = await box.json('run', 'standIn', steps({ run: 'cat two' }), '--continue', 'job');
    assert.equal(again.resultText, 'two\n');
    assert.match(
      await box.refusal('run', 'standIn', 'hi', '--continue', again.runId, '--on', 'local'),
      /conversation of run \S+ is on far/,
    );
  });

  it('asks, reports, takes a revised brief and is interrupted', async () => {
    box.commit({ obedient: '' });
    const runId = await start([{ run: 'echo 1 > a' }, tool('crew_ask_policy', { question: 'Which colour?' })], {
      brief: 'Paint it',
    });
    const { questionId, detail } = await box.attention(runId, 'question');
    assert.equal(detail, 'Which colour?');
    await box.json('answer', questionId, 'Blue');
    await box.runWhen(runId, 'it has answered again', ({ turns, flags }) => turns === 2 && flags.turnSettled);
    assert.match(far.logged('prompt').at(-1), /This answers your question[^]*Blue/);
    await box.use(runId, 'crew_report', { summary: 'Painted' });
    const [report] = (await box.call('report/list', { runId })).reports;
    assert.equal(box.git('show', `${report.tree}:a`), '1\n');
    assert.match(await box.act(runId, tool('crew_request_child', { reason: 'help' })), /leader is on another machine/);

    const { taskId } = await box.call('run/get', { runId });
    await box.call('brief/revise', { taskId, text: 'Paint it red' });
    await box.runWhen(runId, 'it adopts the brief', (run) => run.adoptedBriefRevision === 2 && run.flags.turnSettled);
    await box.call('message/send', { runId, kind: 'followUp', payload: steps({ until: 'never' }) });
    await box.runWhen(runId, 'it works', ({ state }) => state === 'working');
    await box.call('run/cancel', { runId, scope: 'turn' });
    assert.equal((await box.call('run/wait', { runId })).outcome, 'interrupted');
  });

  it("follows the machine's config, and trusts a project's only once that is done there", async () => {
    far.useStandIn({ permissionMode: 'readonly' }, { limits: { maxConcurrentWorkers: 1 } });
    box.commit({
      '.omp/crew.json': JSON.stringify({ workspace: { prepare: [{ name: 'mark', command: 'touch ~/prepared' }] } }),
    });
    await box.crewd(['config', 'trust']);
    const first = await box.call('run/start', { adapter: 'standIn', prompt: steps({ until: 'go' }), on: 'any' });
    assert.match(first.warnings.join(), /on far: skipped \$.workspace.prepare/);
    assert.equal((await box.call('run/get', { runId: first.runId })).permissionMode, 'readonly');
    await assert.rejects(start('hi'), /on far: concurrency ceiling 1/);
    const leader = await box.connect({ role: 'leader', instanceId: 'model' });
    await assert.rejects(
      leader.call('run/start', { adapter: 'standIn', prompt: 'hi', on: 'far', permissionMode: 'default' }),
      /a leader may not/,
    );
    await assert.rejects(start('hi', { workspaceMode: 'shared', queue: true }), /cannot work in your checkout/);
    await assert.rejects(start('hi', { on: 'fat' }), { message: /no machine named fat/, remedy: /Did you mean far/ });
    await assert.rejects(box.call('link/ping'), /is for the link from another computer/);
    assert.equal(existsSync(far.at('prepared')), false);

    await far.crewd(['config', 'trust']);
    const queued = await start('later', { queue: true });
    assert.equal((await box.call('run/get', { runId: queued })).state, 'queued');
    far.release('go');
    assert.equal(await answer(queued), 'echo: later');
    assert.deepEqual([far.at('prepared'), join(box.home, 'prepared')].map(existsSync), [true, false]);

    far.useStandIn({}, { workspace: { prepare: [{ name: 'fail', command: 'echo no disk; false' }] } });
    box.commit({ '.omp/crew.json': '{}' });
    await assert.rejects(start('hi'), /on far: the prepare step "fail" failed.*no disk/);
  });

  it("fills the machine's cache from my commits, and not from a worker's", async () => {
    const cache = { keys: ['lock'], paths: ['made'] };
    far.useStandIn({}, { workspace: { prepare: [{ name: 'make', command: 'cp source made; echo >>~/ran', cache }] } });
    const made = async (params) => {
      const runId = await start('hi', params);
      await answer(runId);
      return readFileSync(join(there(await box.call('run/get', { runId })), 'made'), 'utf8');
    };
    box.commit({ '.gitignore': 'made\n', lock: 'one', source: 'old' });
    await made();
    box.commit({ lock: 'two', source: 'mine' });
    box.git('switch', '-qc', 'theirs');
    box.commit({ source: 'theirs' });
    box.git('switch', '-q', '-');
    assert.deepEqual([await made({ base: 'theirs' }), await made(), await made()], ['theirs', 'mine', 'mine']);
    assert.equal(readFileSync(far.at('ran'), 'utf8').length, 3);
  });

  it('goes on while its link is cut, and what happened is seen once', async () => {
    const runId = await start([{ say: 'before' }, { until: 'go' }, { run: 'echo done > file' }, { say: 'after' }]);
    await box.runWhen(runId, 'it works', ({ state }) => state === 'working');
    const terminal = crewdInTerminal(box, ['attach', runId]);
    await terminal.shows(/\S/);
    far.cut();
    await isLost(runId);
    await terminal.shows(/link to far is lost/);
    assert.match((await box.crewd(['runs'])).stdout, /far +unreachable[^]*the cable is out/);
    assert.deepEqual(
      (await box.inbox()).map(({ kind }) => kind),
      ['unreachable'],
    );
    const { messageId } = await box.call('message/send', { runId, kind: 'followUp', payload: 'meanwhile' });
    far.release('go');
    await until('the turn ends there', () => far.logged('ended').length === 1);
    await box.killDaemon();
    far.mend();
    assert.equal((await box.call('run/wait', { runId, messageId })).resultText, 'echo: meanwhile');
    const texts = (await box.payloads(runId, 'adapterMessageEvent')).map(({ text }) => text);
    assert.deepEqual([texts, far.logged('prompt').length], [['before', 'after', 'echo: meanwhile'], 2]);
    const run = await box.call('run/get', { runId });
    assert.deepEqual([run.unreachable, readText(run.workspacePath, 'file')], [undefined, 'done\n']);
    await box.call('run/finish', { runId });
    await terminal.shows(/the worker has ended/);
  });

  it('is started once, and takes a message once, when the answers are lost', async () => {
    far.write(far.at('cut-after'), '"link/start"');
    const runId = await start('first');
    await isLost(runId);
    far.mend();
    assert.equal(await answer(runId), 'echo: first');
    far.write(far.at('cut-after'), '"link/send"');
    await box.call('message/send', { runId, kind: 'followUp', payload: 'second' });
    await isLost(runId);
    far.mend();
    assert.equal(await answer(runId), 'echo: second');
    assert.deepEqual(far.logged('prompt'), ['first', 'second']);
  });

  it('counts as a live worker until it ends, even if its machine is away', async () => {
    const runId = await start('first');
    await answer(runId);
    assert.match((await box.crewd(['restart'])).stdout, /live workers: 1$/m);
    await assert.rejects(box.call('runtime/shutdown'), /live runs: 1,/);
    far.cut();
    await isLost(runId);
    assert.equal((await box.call('runtime/status')).activeRuns, 1);
    await box.json('cancel', runId);
    assert.equal((await box.call('runtime/status')).activeRuns, 0);
  });

  it('loses no work that is cancelled and released while its machine is away', async () => {
    const runId = await start([{ run: 'echo precious > file' }, { mark: 'written' }, { until: 'never' }]);
    await until('it has written', () => existsSync(far.at('written')));
    far.cut();
    await isLost(runId);
    await box.json('cancel', runId);
    assert.match(await box.refusal('land', runId), /last work of run \w+ has not come/);
    await box.json('release', runId);
    far.mend();
    await until('the work is saved here', () => savedRefs().length > 0);
    assert.equal(box.git('show', `${savedRefs()[0]}:file`), 'precious\n');
    await until(
      'its worker and its workspace are gone',
      async () => far.workspaces().length === 0 && (await far.call('runtime/status')).activeRuns === 0,
    );
  });

  it('carries edits both ways, and saves a file that both sides have changed', async () => {
    const run = await box.idleRun({ on: 'far' });
    box.sh('echo mine > both; echo mine > here', run.workspacePath);
    assert.equal(await box.act(run.runId, { run: 'cat here; rm README.md' }), 'mine\n');
    await box.call('message/send', {
      runId: run.runId,
      kind: 'followUp',
      payload: steps({ run: 'echo theirs > both' }, { mark: 'half' }, { until: 'go' }),
    });
    await until('it has written', () => existsSync(far.at('half')));
    box.sh('echo precious > both; echo later > here', run.workspacePath);
    assert.match((await box.crewd(['diff', run.runId])).stdout, /\+theirs/);
    far.release('go');
    await answer(run.runId);
    assert.equal(await box.act(run.runId, { run: 'cat both here; ls' }), 'theirs\nlater\nboth\nhere\n');
    await box.landed(run);
    assert.match(box.git('log', '-p', '-m', savedRefs()[0], '--', 'both'), /precious/);
  });

  it('never commits bare a file that a filter here encrypts', async () => {
    box.git('config', 'filter.rot.clean', 'tr a-z n-za-m');
    box.git('config', 'filter.rot.smudge', 'cat');
    box.commit({ '.gitattributes': '*.key filter=rot\n' });
    const run = await box.idleRun({ on: 'far' });
    await box.act(run.runId, { run: 'echo secret > a.key; git add .; git commit -qm "Add a key"' });
    assert.equal(await box.act(run.runId, { run: 'cat a.key' }), 'secret\n');
    await box.landed(run);
    assert.doesNotMatch(box.git('log', '-p', 'main'), /secret/);
    assert.equal(box.git('show', 'main:a.key'), 'frperg\n');
  });

  it('keeps a filtered file from being stored bare after an edit here, or a change of its attributes', async () => {
    for (const way of ['clean', 'smudge']) box.git('config', `filter.rot.${way}`, 'tr a-z n-za-m');
    box.commit({ '.gitattributes': '*.key filter=rot\n', 'old.key': 'hidden\n' });
    const run = await box.idleRun({ on: 'far' });
    await box.act(run.runId, { run: 'echo > .gitattributes' });
    assert.match(await box.refusal('land', run.runId), /takes the git filter off old.key/);
    box.sh('touch edited', run.workspacePath);
    assert.equal(await box.act(run.runId, { run: 'cat old.key; git checkout -q HEAD .gitattributes' }), 'uvqqra\n');

    far.git('-C', there(run), 'commit', '-qm', 'Keep the edit');
    far.write(join(there(run), 'new.key'), 'secret\n');
    for (const args of [
      ['add', '.'],
      ['commit', '-qm', 'Add a key'],
    ])
      far.git('-C', there(run), ...args);
    box.sh('touch again', run.workspacePath);
    await box.crewd(['diff', run.runId]);
    far.git('-C', there(run), 'commit', '--allow-empty', '-qm', 'More');
    await box.landed(run);
    assert.doesNotMatch(box.git('log', '-p', '--no-textconv', 'main', '--', 'old.key'), /hidden/);
    assert.doesNotMatch(box.subjects().join(), /^.*,Add a key/);
  });

  it('lands what a run here would: by my ignore rules and line ends, without a removed submodule, with a late file', async () => {
    box.sh(
      'git init -q ../sub; git -C ../sub commit -q --allow-empty -m Sub; git -c protocol.file.allow=always submodule -q add ../sub s; git commit -qm Sub',
    );
    box.sh(`echo .env > .git/info/exclude; git config core.autocrlf input; git config user.name 'Me "Too" #1'`);
    rmSync(far.at('.gitconfig'));
    const run = await box.idleRun({ on: 'far' });
    await box.act(run.runId, {
      run: String.raw`git rm -q s; git commit -qm Remove; echo K=1 > .env; printf 'a\r\n' > crlf`,
    });
    far.write(join(there(run), 'late'), '');
    await box.landed(run);
    assert.deepEqual(box.git('ls-tree', '--name-only', 'main').split('\n'), [
      '.gitmodules',
      'README.md',
      'crlf',
      'late',
      '',
    ]);
    assert.deepEqual(
      [box.git('show', 'main:crlf'), box.git('log', '-1', '--format=%an %s', 'main^')],
      ['a\n', 'Me "Too" #1 Remove\n'],
    );
  });

  it('does not land an earlier turn while a message may have begun another, unless its machine is given up', async () => {
    const run = await box.idleRun({ on: 'far' });
    await box.act(run.runId, { run: 'echo first > file' });
    far.write(far.at('cut-after'), '"link/send"');
    await box.call('message/send', {
      runId: run.runId,
      kind: 'followUp',
      payload: steps({ run: 'echo second > file' }),
    });
    await isLost(run.runId);
    assert.match((await box.crewd(['diff', run.runId])).stderr, /far has not answered/);
    await box.json('finish', run.runId);
    assert.match(await box.refusal('land', run.runId), /has not come from it\n.*machine remove far --force/);
    await box.json('machine remove', 'far', '--force');
    await box.landed(run);
    assert.equal(box.read('file'), 'first\n');
  });

  it('fails at its start if git there cannot take the commits', async () => {
    far.program('git', '[ "$1" != index-pack ] || { echo No space left >&2; exit 1; }; PATH=${PATH#*:} exec git "$@"');
    await assert.rejects(start('hi'), /git on far did not take the commits: No space left/);
    assert.deepEqual(box.leftovers(), []);
  });

  it('stays queued if the daemon dies before its machine has it, and takes the room of an idle worker', async () => {
    far.useStandIn({}, { limits: { maxConcurrentWorkers: 1, maxLiveSessions: 1 } });
    await box.idleRun({ on: 'far' });
    box.commit({ more: '' });
    far.program(
      'git',
      '[ "$1" != index-pack ] || [ -e ~/sending ] || { touch ~/sending; cat >/dev/null; while [ ! -e ~/go ]; do sleep 0.1; done; exit; }; PATH=${PATH#*:} exec git "$@"',
    );
    const runId = await start('later', { queue: true });
    await until('its commit is on the way', () => existsSync(far.at('sending')));
    await box.killDaemon();
    far.release('go');
    await until('it is held', async () => (await box.inbox()).some(({ kind }) => kind === 'queue'));
    await box.call('queue/resume', { callerEnv: box.env });
    assert.equal(await answer(runId), 'echo: later');
    assert.deepEqual(far.logged('prompt'), ['hello', 'later']);
  });

  it('starts from a shallow clone, and from files that are not committed', async () => {
    const boundary = box.commit({ old: '' }, 'Second');
    box.commit({ recent: '' }, 'Third');
    box.write('.git/shallow', `${boundary}\n`);
    box.sh('echo draft > draft; echo ignored > .gitignore; echo secret > ignored');
    const run = await box.idleRun({ on: 'far', workspaceMode: 'copy' });
    assert.equal(
      await box.act(run.runId, { run: 'git log --format=%s; ls; echo new > new' }),
      'Third\nSecond\nREADME.md\ndraft\nold\nrecent\n',
    );
    assert.deepEqual((await box.crewd(['diff', run.runId])).stdout.match(/^\+\+\+ .*/gm), ['+++ b/new']);
  });

  it('says so when not all of the work can come', async () => {
    const run = await box.idleRun({ on: 'far' });
    await box.act(run.runId, { run: 'echo 1 > a; git init -q inner; echo 1 > inner/b' });
    assert.match(
      await box.refusal('land', run.runId),
      /not all of the work has come from far: a commit cannot hold inner/,
    );
    rmSync(join(there(run), 'inner'), { recursive: true });
    await box.crewd(['diff', run.runId]);
    await box.landed(run);
  });

  it("takes a machine's word as a worker's", async () => {
    const local = await box.startStandIn([{ ask: 'local thing' }]);
    const { approvalId } = await box.attention(local, 'approval');
    const forged = [
      {
        type: 'approvalEvent',
        payload: { kind: 'approvalDecided', approvalId, action: 'x', decision: 'approve', decidedBy: 'human' },
      },
      { type: 'workspaceEvent', payload: { kind: 'leaseReleased', leaseId: approvalId } },
      { type: 'landingEvent', payload: {} },
      { type: 'adapterDeliveryEvent', payload: { via: 'paste', reason: 'of hunter2-hunter2', extra: 1 } },
    ];
    rewriteAnswers(
      `if (result.events?.some(({ type }) => type === 'adapterTurnEvent')) result.events.unshift(...${JSON.stringify(forged)})`,
    );
    const runId = await start('hi', { callerEnv: { ...box.env, API_TOKEN: 'hunter2-hunter2' } });
    await answer(runId);
    assert.equal((await box.call('run/get', { runId: local })).attention.approvalId, approvalId);
    assert.deepEqual((await box.call('run/get', { runId })).delivery, {
      via: 'paste',
      reason: 'of [REDACTED:environment_secret]',
    });
    assert.deepEqual(await box.events(runId, 'landingEvent'), []);

    await box.killDaemon();
    rewriteAnswers("if (result.events?.length) result.events.push({ type: 'runTurnStarted', payload: { turn: 'x' } })");
    await box.call('message/send', { runId, kind: 'followUp', payload: 'more' });
    const { reason } = await box.runWhen(runId, 'it fails', ({ state }) => state === 'failed');
    assert.match(reason, /far sent what Crew cannot take: \$.turn must be integer/);
  });

  it('refuses a commit with a path that git itself would refuse', async () => {
    const run = await box.idleRun({ on: 'far' });
    const script = `blob=$(echo evil | git hash-object -w --stdin); inner=$(printf '100644 blob %s\\tconfig\\n' $blob | git mktree)
      tree=$(printf '040000 tree %s\\t.git\\n' $inner | git mktree); echo $tree $(git commit-tree -m x -p HEAD $tree)`;
    const [tree, commit] = (await box.act(run.runId, { run: script })).trim().split(' ');
    await box.killDaemon();
    rewriteAnswers(`if (result.work) Object.assign(result.work, ${JSON.stringify({ tree, commit })})`);
    await box.act(run.runId, { say: 'done' });
    assert.match(await box.refusal('land', run.runId), /not all of the work has come from far:[^]*hasDotgit/);
    assert.match(readFileSync(join(run.workspacePath, '.git'), 'utf8'), /^gitdir/);
  });

  it('is refused by a release with another version of the link', async () => {
    rewriteAnswers('if (result.linkVersion) result.linkVersion = 99');
    await assert.rejects(start('hi'), { message: /link version 99, and this one has 1/, remedy: /--install/ });
    assert.deepEqual((await box.call('run/list')).runs, []);
  });

  describe('in a plan', () => {
    const machinesOf = async ({ runIds }) =>
      Promise.all(runIds.map(async (runId) => (await box.call('run/get', { runId })).machine));

    it('takes a machine that has the adapter and a place, and is not held up by one that hangs', async () => {
      far.useStandIn({}, { limits: { maxConcurrentWorkers: 1 } });
      const bare = await addMachine(box, 'bare');
      bare.configure({});
      reconfigure(box, ({ machines }) => ({ machines: { hung: { url: 'exec:sh -c "cat >/dev/null"' }, ...machines } }));
      box.commit({ colour: 'green\n' });
      const paints = (id) => ({ id, prompt: `Paint THEN ${steps({ run: `echo ${id} > colour` })}` });
      await box.submit([writes('a', { until: 'go' }), writes('b'), paints('red')], { defaults: { on: 'any' } });
      const plan = await box.planWhen({ a: 'running', b: 'waiting' });
      assert.deepEqual(plan.tasks[0].machines, ['far']);
      far.release('go');
      assert.deepEqual(statesOf(await box.settled()), { a: 'landed', b: 'landed', red: 'landed' });
      await assert.rejects(
        box.submit([writes('c')], { defaults: { on: ['bare'] } }),
        /on bare: .*no adapter named "standIn"/,
      );
    });

    it('sends a failed check back to the same conversation, on the latest commit', async () => {
      box.write(
        join(box.home, 'check'),
        `[ ! -e bad ] || { echo 'So THEN ${steps({ run: 'mv bad good; cat first >> good' })}'; exit 1; }`,
      );
      reconfigure(box, () => ({ verify: { command: 'sh ~/check' } }));
      await box.submit([writes('bad', { until: 'go' }), writes('first')], { defaults: { on: 'far' } });
      await box.planWhen({ first: 'landed' });
      far.release('go');
      const plan = await box.settled();
      assert.deepEqual([plan.state, box.onBranch('good')], ['done', 'bad\nfirst\n']);
      assert.deepEqual(await machinesOf(plan.tasks[0]), ['far', 'far']);
    });

    it('moves a task from a lost machine only when a person says so', async () => {
      const near = await addMachine(box, 'near');
      near.cut();
      near.release('go');
      await box.submit([writes('a', { run: 'echo old > left' }, { mark: 'begun' }, { until: 'go' })], {
        defaults: { on: ['far', 'near'] },
      });
      await until('it has begun', () => existsSync(far.at('begun')));
      near.mend();
      far.cut();
      const [runId] = (await box.planWhen({ a: 'running' })).tasks[0].runIds;
      await isLost(runId);
      await box.idleRun({ on: 'near' });
      assert.match((await box.planWhen({ a: 'running' })).tasks[0].reason, /far is unreachable/);
      assert.deepEqual(near.logged('prompt'), ['hello']);

      await box.json('cancel', runId);
      await box.planWhen({ a: 'cancelled' });
      await box.call('plan/resume', { name: 'units', callerEnv: box.env });
      const plan = await box.settled();
      assert.deepEqual(
        [plan.state, box.onBranch('a'), await machinesOf(plan.tasks[0])],
        ['done', 'a\n', ['far', 'near']],
      );
      far.mend();
      await until('what the first machine had is saved', () => savedRefs().some((ref) => ref.includes('/far-')));
    });
  });
});
