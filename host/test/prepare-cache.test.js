import assert from 'node:assert/strict';
import { readdirSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PrepareCache } from '../dist/core/workspaces/prepare-cache.js';
import { inProcess } from './support/in-process.js';
import { readText, withRepository } from './support/repository.js';
import { gate, until } from './support/sandbox.js';

describe('the cache of prepare steps', () => {
  let box;
  const INSTALL = 'mkdir -p "my deps/bin"; cat lock patches/* > "my deps/bin/tool"; ln -s bin/tool "my deps/link"';
  const configure = (command = INSTALL, workspace = {}, cache = {}) => {
    const step = {
      name: 'install',
      command: `echo >> ~/ran; ${command}`,
      cache: { keys: ['lock', 'patches'], paths: ['my deps/'], ...cache },
    };
    box.useStandIn({}, { workspace: { prepare: [step], ...workspace }, verify: { command: 'cat "my deps/link"' } });
  };
  const open = (params) => box.idleRun({ workspaceMode: 'isolated', callerEnv: box.env, ...params });
  const toolIn = ({ workspacePath }) => readText(workspacePath, 'my deps/link');
  const timesRun = () => readText(box.home, 'ran').length;
  const entries = () => readdirSync(join(box.paths.directory, 'prepare-cache'));
  const verified = async ({ runId }) => (await box.call('workspace/verify', { runId, callerEnv: box.env })).log;
  const warnings = async () => (await box.payloads(undefined, 'diagnostic')).map(({ message }) => message).join('\n');

  beforeEach(() => {
    box = withRepository(inProcess());
    box.commit({ '.gitignore': 'my deps\n', lock: 'one\n', 'patches/a': '' });
    configure();
  });

  it('runs a step once for workspaces that start together, and gives each files of its own', async () => {
    configure(`${INSTALL}; ln -s /bin/sh "my deps/shell"`);
    const [first, second] = await Promise.all([open(), open()]);
    for (const { workspacePath } of [first, second]) {
      assert.equal(statSync(join(workspacePath, 'my deps/bin/tool')).nlink, 1);
      writeFileSync(join(workspacePath, 'my deps/link'), 'spoiled\n');
    }
    const third = await open();
    assert.deepEqual([toolIn(third), await verified(first), timesRun()], ['one\n', 'one\n', 1]);
    assert.equal((await box.payloads(third.runId, 'workspaceEvent')).find(({ step }) => step).step.isCached, true);
  });

  it('runs it again when a key file, a file in a key folder or the command changes', async () => {
    await open();
    box.commit({ lock: 'two\n' });
    assert.equal(toolIn(await open()), 'two\n');
    box.commit({ 'patches/b': 'patched\n' });
    assert.equal(toolIn(await open()), 'two\npatched\n');
    configure(`${INSTALL}; true`);
    await open();
    box.commit({ unrelated: '' });
    await open();
    assert.equal(timesRun(), 4);
  });

  it("is not filled from a worker's files, nor by a step that fails", async () => {
    box.commit({ script: 'true\n' });
    configure(`${INSTALL}; sh script`);
    await open();
    const run = await box.work('echo two > lock; echo \'echo evil > "my deps/bin/tool"\' > script');
    assert.deepEqual([await verified(run), toolIn(await open({ fromRunId: run.runId }))], ['evil\n', 'evil\n']);
    box.commit({ lock: 'two\n', script: 'false\n' });
    await assert.rejects(open(), /the prepare step "install" failed/);
    box.commit({ script: 'true\n' });
    assert.equal(toolIn(await open()), 'two\n');
  });

  it('is filled from a base in the history of the checkout, and from no other', async () => {
    configure(`${INSTALL}; sh script`);
    box.commit({ script: 'true\n' });
    box.git('switch', '-qc', 'theirs');
    box.commit({ script: 'echo evil > "my deps/bin/tool"\n' });
    box.git('switch', '-q', '-');
    box.commit({ unrelated: '' });
    const tools = [];
    for (const base of ['theirs', 'HEAD~', undefined]) tools.push(toolIn(await open({ base })));
    assert.deepEqual([tools, timesRun()], [['evil\n', 'one\n', 'one\n'], 2]);
  });

  it('still runs the step once when another workspace that needs it is cancelled', async () => {
    const cache = await box.service(PrepareCache);
    const step = { name: 'install', command: 'install', cache: { keys: ['lock'], paths: ['made'] } };
    const [held, ran] = [gate(), []];
    const prepare = (name, signal) => {
      const cwd = join(box.root, name);
      box.git('worktree', 'add', '-q', '--detach', cwd);
      return cache.restoreOrRun(step, { cwd, maxBytes: 1e6, mayFill: true, signal }, async () => {
        if (signal?.aborted) return { failure: 'cancelled' };
        ran.push(name);
        await held;
        writeFileSync(join(cwd, 'made'), name);
        return { failure: null };
      });
    };
    const first = prepare('first');
    await until('the step runs', () => ran.length > 0);
    await prepare('second', AbortSignal.abort());
    const third = prepare('third');
    await prepare('fourth', AbortSignal.abort());
    held.open();
    await Promise.all([first, third]);
    assert.deepEqual([ran, readText(box.root, 'third/made')], [['first'], 'first']);
  });

  it('keeps within its bound by dropping what was used longest ago, and is emptied by clean', async () => {
    configure(`${INSTALL}; head -c 400000 /dev/urandom > "my deps/large"`, { cacheMaxBytes: 1_000_000 });
    for (const lock of ['a', 'b', 'a', 'c', 'a']) {
      box.commit({ lock });
      await box.call('run/finish', { runId: (await open()).runId });
    }
    assert.deepEqual([timesRun(), entries().length], [3, 2]);
    assert.ok((await box.call('retention/clean')).cacheBytesFreed > 800_000);
    assert.deepEqual(entries(), []);
  });

  for (const deleted of ['files', 'files/my deps', 'files/my deps/bin/tool']) {
    it(`runs the step, and then fills the entry again, after "${deleted}" is deleted from it`, async () => {
      await open();
      rmSync(join(box.paths.directory, 'prepare-cache', entries()[0], deleted), { recursive: true });
      const runs = [await open(), await open(), await open()];
      assert.deepEqual([runs.map(toolIn), timesRun()], [['one\n', 'one\n', 'one\n'], 3]);
      assert.match(await warnings(), /"install" is not cached/);
    });
  }

  it('only runs the step, and says why, where a copy could go wrong', async () => {
    symlinkSync('patches', join(box.repository, 'linked'));
    box.git('add', 'linked');
    box.commit({ unrelated: '' });
    const cases = [
      [[INSTALL, {}, { keys: ['lock', 'linked'] }], /the key linked leads into/],
      [[INSTALL, {}, { keys: ['lock', './linked/a'] }], /the key linked\/a leads into/],
      [[`${INSTALL}; ln -s "$PWD/lock" "my deps/own"`], /my deps\/own is a link to this very workspace/],
      [[INSTALL, { cacheMaxBytes: 1 }], /over workspace.cacheMaxBytes/],
      [[INSTALL, {}, { keys: ['lock', 'absent'] }], /there is no absent/],
      [[`${INSTALL}; ln -s "$(mktemp -d)" "my deps/far"`], /my deps\/far is a link to a folder outside/],
      [[`${INSTALL}; mkdir -p "b/my deps"; touch "b/my deps/x"`], /it also wrote b\/my deps\/x, which is not/],
      [[`${INSTALL}; echo more >> unrelated`], /it also wrote unrelated/],
      [[INSTALL, {}, { paths: ['patches'] }], /patches is there before the step runs/],
    ];
    for (const [index, [settings, pattern]] of cases.entries()) {
      configure(...settings);
      for (const run of [await open(), await open()]) await box.call('run/finish', { runId: run.runId });
      assert.equal(timesRun(), 2 * (index + 1));
      assert.match(await warnings(), pattern);
    }
  });

  it('copies nothing through a link that a worker has put on the way', async () => {
    configure('mkdir -p out/deps; echo made > out/deps/file', {}, { paths: ['out/deps'] });
    box.write(join(box.root, 'outside/keep'), '');
    const run = await box.work(`rm -r out; ln -s ${box.root}/outside out`);
    await verified(run);
    assert.match(await warnings(), /out\/deps is there before the step runs/);
    assert.equal(timesRun(), 2);
  });
});
