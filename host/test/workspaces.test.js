import assert from 'node:assert/strict';
import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import * as fc from 'fast-check';
import { requireVendors, sandbox, until, VENDORS } from './support/sandbox.js';
import { filesIn } from './support/trees.js';

const LINES = Array.from({ length: 20 }, (_, line) => `line ${line}\n`).join('');

describe('workspaces', () => {
  let box;
  beforeEach(async () => {
    box = await sandbox();
    box.useStandIn();
    commit({ 'a.txt': LINES, 'b.txt': 'b\n', '.gitignore': '*.env\nbuild/\n' });
  });

  function commit(files) {
    for (const [name, content] of Object.entries(files)) box.write(name, content);
    box.git('add', '.');
    box.git('commit', '--message', 'Add files');
  }
  /** Has a worker run a shell script in a workspace of its own. */
  async function work(script, ...flags) {
    const mode = flags.includes('--workspace') || flags.includes('--continue') ? [] : ['--workspace', 'isolated'];
    const { runId, resultText } = await box.json(
      'run',
      'standIn',
      JSON.stringify([{ run: `(${script}) && echo done` }]),
      ...mode,
      ...flags,
    );
    assert.match(resultText, /done\n/);
    return box.json('show', runId);
  }
  const read = (name) => readFileSync(join(box.repository, name), 'utf8');
  const checkout = () => [
    filesIn(box.repository),
    readFileSync(join(box.repository, '.git/index')),
    box.git('rev-parse', 'HEAD'),
  ];
  const worktrees = () => box.git('worktree', 'list').trim().split('\n').length - 1;
  const leftovers = () => (existsSync(box.paths.workspaces) ? readdirSync(box.paths.workspaces) : []);
  const leaseStates = async () =>
    (await box.payloads(undefined, 'workspaceEvent')).flatMap(({ lease }) => lease?.state ?? []);

  it('keep a run away from the checkout until it is merged, around uncommitted work', async () => {
    const run = await work(
      'sed -i "s/line 0/first/" a.txt; git commit -qam Edit; git mv b.txt c.txt; echo new > new.txt',
    );
    assert.equal(run.workspaceMode, 'gitWorktree');
    assert.equal(box.git('status', '--porcelain'), '');
    const status = box.git('-C', run.workspacePath, 'status', '--porcelain');
    const { commitCount, dirtyFileCount, untrackedFileCount, summary } = await box.json('diff', run.runId);
    assert.deepEqual(
      [commitCount, dirtyFileCount, untrackedFileCount, summary],
      [1, 2, 1, '3 files changed, 2 insertions(+), 1 deletion(-)'],
    );
    assert.match(
      (await box.crewd(['diff', run.runId], { cwd: run.workspacePath })).stdout,
      /^diff --git a\/a.txt[^]*rename to c.txt[^]*\+new\n$/,
    );
    assert.equal(box.git('-C', run.workspacePath, 'status', '--porcelain'), status);

    box.write('a.txt', LINES.replace('line 19', 'last'));
    box.git('add', 'a.txt');
    const [, index, head] = checkout();
    assert.match((await box.crewd(['merge', run.runId])).stdout, /^merged run \w+: 3 files changed/);
    assert.deepEqual(
      [read('a.txt'), read('c.txt'), read('new.txt')],
      [LINES.replace('line 0', 'first').replace('line 19', 'last'), 'b\n', 'new\n'],
    );
    assert.deepEqual(checkout().slice(1), [index, head]);
  });

  it('are gone on in by --continue, even after their release', async () => {
    const first = await work('echo 1 > one; echo 1 > two');
    await box.json('merge', first.runId);
    const second = await work('echo 2 >> two', '--continue', first.runId);
    assert.equal(second.workspacePath, first.workspacePath);
    assert.equal((await box.json('merge', second.runId)).summary, '1 file changed, 1 insertion(+)');
    rmSync(join(box.repository, 'one'));
    const { savedRef } = await box.json('release', second.runId);
    assert.equal(box.git('show', `${savedRef}:one`), '1\n', 'the checkout no longer has that file');
    assert.deepEqual([worktrees(), leftovers(), box.git('for-each-ref', 'refs/crew/leases')], [0, [], '']);
    const third = await work('test -f one && grep -q 2 two', '--continue', first.runId, '--model', 'other');
    assert.deepEqual([third.workspacePath, third.model], [first.workspacePath, 'other']);
  });

  it('name a conflict, exit 1, and leave the checkout exactly as it was', async () => {
    const { runId } = await work('echo fine > fine.txt; echo theirs > b.txt');
    box.write('b.txt', 'mine\n');
    const before = checkout();
    const { status, stdout, stderr } = await box.crewd(['merge', runId, '--json']);
    assert.deepEqual([status, JSON.parse(stdout).conflicts, checkout()], [1, ['b.txt'], before]);
    assert.match(stderr, /these conflict:\n {2}b\.txt/);
  });

  it("reproduce the worker's tree byte for byte by inspect and apply, whatever was done", async () => {
    const name = fc.constantFrom('a.txt', 'b.txt', 'd', 'd/e', 'd/e/f', 'with space', 'ünï', '-x', 'q"\n\t\\', '*');
    const content = fc.oneof(
      fc.uint8Array(),
      fc.constantFrom('', 'no newline', 'crlf\r\n', ' trailing \n\n', LINES.slice(7)),
    );
    const edit = fc.record({
      act: fc.constantFrom('write', 'write', 'delete', 'rename', 'link', 'chmod', 'stage', 'commit'),
      name,
      other: name,
      content,
    });
    const runId = await box.call('run/start', { adapter: 'fake', prompt: 'a' }).catch(({ data }) => data.runId);
    const client = await box.connect();
    const acquire = () => client.call('workspace/acquire', { runId, mode: 'write', requestedIsolation: 'isolated' });
    const [source, target] = [await acquire(), await acquire()];

    function perform({ act, name: relative, other, content: bytes }) {
      const path = join(source.path, relative);
      const makeRoom = (at) => {
        rmSync(at, { recursive: true, force: true });
        mkdirSync(dirname(at), { recursive: true });
        return at;
      };
      if (act === 'stage' || act === 'commit') box.git('-C', source.path, 'add', '--all');
      if (act === 'commit') box.git('-C', source.path, 'commit', '--allow-empty', '--message', 'Step');
      try {
        if (act === 'write') writeFileSync(makeRoom(path), bytes);
        if (act === 'delete') rmSync(path, { recursive: true });
        if (act === 'rename') renameSync(path, makeRoom(join(source.path, other)));
        if (act === 'link') symlinkSync(other, makeRoom(path));
        if (act === 'chmod') chmodSync(path, 0o755);
      } catch {
        // The file system refused that edit, such as a file under a file.
      }
    }
    await fc.assert(
      fc.asyncProperty(fc.array(edit, { minLength: 4, maxLength: 12 }), async (edits) => {
        for (const { path } of [source, target]) {
          box.git('-C', path, 'reset', '--hard', source.baseRevision);
          box.git('-C', path, 'clean', '-fdx');
        }
        edits.forEach(perform);
        const { patchArtifactId: artifactId } = await client.call('workspace/inspect', { leaseId: source.leaseId });
        await client.call('workspace/apply', {
          leaseId: target.leaseId,
          strategy: 'applyPatch',
          artifactId,
          expectedTargetRevision: target.baseRevision,
        });
        assert.deepEqual(filesIn(target.path), filesIn(source.path));
      }),
      { seed: 1, numRuns: 30, endOnFailure: true },
    );
  });

  it('save an edit, an untracked file and a detached commit through cancel, restart and release', async () => {
    const { runId } = await work(
      'echo c > committed; git add .; git commit -qm Mine; echo edit > b.txt; echo u > untracked',
      '--keep',
    );
    assert.match((await box.crewd(['release', runId])).stderr, /still open in that workspace/);
    await box.json('cancel', runId);
    await box.crewd(['stop']);
    const { savedRef, detail } = await box.json('release', runId);
    box.git('gc', '--prune=now');
    assert.deepEqual([worktrees(), leftovers()], [0, []]);
    box.git(...detail.split('`')[1].split(' ').slice(1));
    const { committed, 'b.txt': edited, untracked } = filesIn(join(box.root, 'restored'));
    assert.deepEqual([committed, edited, untracked], ['file c\n', 'file edit\n', 'file u\n']);
    assert.equal(box.git('log', '-1', '--format=%s', `${savedRef}^`), 'Mine\n');
  });

  it('keep a workspace that holds what git cannot save', async () => {
    const { runId, workspacePath } = await work('echo x > x; git init -q inner; echo precious > inner/file');
    const { status, stderr } = await box.crewd(['release', runId]);
    assert.deepEqual([status, existsSync(join(workspacePath, 'inner/file'))], [1, true]);
    assert.match(stderr, /was not removed: git cannot save inner/);
    rmSync(join(workspacePath, 'inner'), { recursive: true });
    assert.equal((await box.json('release', runId)).released, true);
  });

  it('lose nothing that a worker does in a submodule', async () => {
    const library = join(box.root, 'library');
    box.git('clone', '--quiet', '.', library);
    box.git('-c', 'protocol.file.allow=always', 'submodule', 'add', library, 'lib');
    commit({});
    const update = 'git submodule update -q --init';
    for (const script of ['echo x > lib/x', `git -C lib commit -q --allow-empty -m Mine && ${update}`]) {
      assert.match((await box.crewd(['release', (await work(script)).runId])).stderr, /git cannot save lib/);
    }
    assert.equal((await box.json('release', (await work(update)).runId)).released, true);
    const { savedRef } = await box.json('release', (await work('echo x > lib/x', '--workspace', 'copy')).runId);
    assert.equal(box.git('show', `${savedRef}:lib/x`), 'x\n');
  });

  it('get the ignored files that .worktreeinclude lists, which stay out of the patch and the journal', async () => {
    commit({ '.worktreeinclude': '\ufeff# secrets\r\napp.env\r\ndraft\r\n' });
    for (const name of ['app.env', 'deep/app.env', 'other.env', 'draft']) box.write(name, 'a private value');
    const { runId, workspacePath } = await work('rm .gitignore');
    assert.deepEqual(
      Object.keys(filesIn(workspacePath)).filter((name) => /env|draft/.test(name)),
      ['app.env', 'deep/app.env'],
    );
    const { stdout } = await box.crewd(['diff', runId]);
    assert.doesNotMatch(stdout + JSON.stringify(await box.events()), /private value|app\.env/);
  });

  it('refuse an isolated run in a repository with no commit', async () => {
    rmSync(join(box.repository, '.git'), { recursive: true });
    box.git('init');
    const { status, stderr } = await box.crewd(['run', 'standIn', 'hello', '--workspace', 'isolated']);
    assert.deepEqual([status, (await box.json('runs')).runs], [1, []]);
    assert.match(stderr, /has no commit\nMake a first commit/);
  });

  it("leave no lease and no directory when the checkout fails, and show git's reason", async () => {
    commit({ '.gitattributes': 'a.txt filter=broken\n' });
    box.git('config', 'filter.broken.smudge', 'false');
    box.git('config', 'filter.broken.required', 'true');
    const { status, stderr } = await box.crewd(['run', 'standIn', 'hello', '--workspace', 'isolated']);
    assert.match(stderr, /smudge filter broken failed/);
    const [{ state }] = (await box.json('runs')).runs;
    assert.deepEqual(
      [status, state, worktrees(), leftovers(), (await leaseStates()).at(-1)],
      [1, 'failed', 0, [], 'released'],
    );
  });

  it('leave no lease and no directory when the worker cannot be started', async () => {
    box.write(box.paths.workers, 'a file where a directory must go');
    const { stderr } = await box.crewd(['run', 'standIn', 'hello', '--workspace', 'isolated']);
    assert.match(stderr, /could not be started/);
    assert.deepEqual([worktrees(), leftovers(), (await leaseStates()).at(-1)], [0, [], 'released']);
  });

  for (const kind of ['a repository', 'a directory that is no repository']) {
    it(`copy ${kind} as it is, and merge back only what the worker did`, async () => {
      if (kind !== 'a repository') rmSync(join(box.repository, '.git'), { recursive: true });
      box.write('b.txt', 'uncommitted\n');
      box.write('build/out', 'ignored');
      const { runId, workspacePath } = await work('echo more >> b.txt', '--workspace', 'copy');
      assert.equal(filesIn(workspacePath)['build/out'], 'file ignored');
      assert.equal((await box.json('merge', runId)).summary, '1 file changed, 1 insertion(+)');
      assert.equal(read('b.txt'), 'uncommitted\nmore\n');
      assert.deepEqual([(await box.json('release', runId)).savedRef, leftovers()], [null, []]);
      assert.equal(existsSync(join(box.repository, '.git')), kind === 'a repository');

      box.useStandIn({}, { workspace: { defaultMode: 'copy', copyMaxFiles: 2 } });
      assert.match((await box.crewd(['run', 'standIn', 'hello'])).stderr, /more to copy than workspace.copyMaxFiles/);
      assert.deepEqual(leftovers(), []);
    });
  }

  it('are prepared in order before the worker starts, and only a failed required step stops the run', async () => {
    const step = (name, command, more) => ({ name, command, ...more });
    const prepare = [
      step('slow', 'sleep 60', { timeoutSec: 1, optional: true }),
      step('build', ['sh', '-c', 'mkdir build && echo made > build/out']),
    ];
    box.useStandIn({}, { workspace: { prepare } });
    const { runId } = await work('test -f build/out');
    const steps = (await box.payloads(runId, 'workspaceEvent')).flatMap((event) => event.step ?? []);
    assert.deepEqual(
      steps.map(({ name, ok, detail }) => [name, ok, detail]),
      [
        ['slow', false, 'it ran over 1 s'],
        ['build', true, null],
      ],
    );

    box.useStandIn({}, { workspace: { prepare: [step('install', 'echo no such package; exit 3')] } });
    const { stderr } = await box.crewd(['run', 'standIn', 'hello', '--workspace', 'isolated']);
    assert.match(stderr, /"install" failed: it exited with status 3: no such package/);
    assert.deepEqual([worktrees(), box.logged('env').length], [1, 1]);
  });

  for (const [how, end, state] of [
    ['a cancel', (runId) => box.json('cancel', runId), 'cancelled'],
    ['a stop', () => box.crewd(['stop']), 'cancelled'],
    ['a crash', () => box.killDaemon().then(() => box.release('go')), 'failed'],
  ]) {
    it(`are removed when ${how} comes in the middle of their preparation`, async () => {
      const command = `touch $HOME/preparing; while [ ! -f $HOME/go ]; do sleep 0.1; done`;
      box.useStandIn({}, { workspace: { prepare: [{ name: 'wait', command }] } });
      const starting = box.crewd(['run', 'standIn', 'hello', '--workspace', 'isolated']);
      await until('it prepares', () => existsSync(join(box.home, 'preparing')));
      const [{ runId }] = (await box.json('runs')).runs;
      await end(runId);
      assert.equal((await starting).status, 1);
      assert.deepEqual(
        [(await box.json('show', runId)).state, worktrees(), leftovers(), box.logged('env')],
        [state, 0, [], []],
      );
    });
  }

  it('are released with no daemon by `lease release`, within its guards', async () => {
    const { leaseId } = await work('echo new > new');
    const release = (...flags) => box.crewd(['lease', 'release', '--lease-id', leaseId, ...flags]);
    assert.match((await release('--yes')).stderr, /a runtime serves this repository/);
    await box.crewd(['stop']);
    assert.match((await release()).stderr, /is active.*\nPass --yes/);
    assert.equal((await box.crewd(['lease', 'release', '--lease-id', crypto.randomUUID()])).status, 1);
    const { status, stdout } = await release('--yes');
    assert.deepEqual([status, stdout, (await release('--yes')).status], [0, `lease ${leaseId} released\n`, 2]);
    assert.deepEqual(
      [box.git('show', `refs/crew/saved/${leaseId}:new`), (await leaseStates()).at(-1)],
      ['new\n', 'released'],
    );
  });

  describe('with real vendors', () => {
    requireVendors();

    it('let all four work at once, each in its own worktree, and their work is merged', async () => {
      const crew = await sandbox({ vendors: VENDORS });
      const runs = {};
      const started = Promise.all(
        VENDORS.map(
          async (vendor) =>
            (runs[vendor] = await crew.json(
              'run',
              vendor,
              `Write as ${vendor}`,
              '--workspace',
              'isolated',
              '--detach',
            )),
        ),
      );
      crew.model.script = ({ prompt, step }) => {
        const vendor = prompt.trim().split(' ').at(-1);
        const tool = crew.toolsOf(vendor).write(join(runs[vendor].workspacePath, `${vendor}.txt`), vendor);
        return step === 0 ? { tool } : { text: 'Written.' };
      };
      await started;
      for (const { runId } of Object.values(runs)) await crew.json('wait', runId, '--timeout', '90');
      assert.equal(crew.git('status', '--porcelain'), '');
      for (const { runId } of Object.values(runs)) await crew.json('merge', runId);
      assert.equal(crew.git('status', '--porcelain'), VENDORS.map((vendor) => `?? ${vendor}.txt\n`).join(''));
    });
  });
});
