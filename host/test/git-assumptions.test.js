import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { copyFiles } from '../dist/core/workspaces/copying.js';
import { Git } from '../dist/core/workspaces/git.js';
import { landChange, landCommits } from '../dist/features/landing/applying.js';
import { takeSnapshot } from '../dist/core/workspaces/snapshot.js';

describe('landing work, however git is set up', () => {
  let root, main, worker, base, environment;
  const git = ({ directory }, ...args) =>
    execFileSync('git', ['-C', directory, ...args], { encoding: 'utf8', stdio: 'pipe' }).trim();
  const read = ({ directory }, path) => readFileSync(join(directory, path), 'utf8');
  function write({ directory }, path, text = path) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), text);
  }
  function commit(checkout, message = 'work') {
    git(checkout, 'add', '--all');
    git(checkout, 'commit', '--allow-empty', '-m', message);
    return git(checkout, 'rev-parse', 'HEAD');
  }
  function branchOff() {
    base = commit(main);
    git(main, 'worktree', 'add', '--detach', worker.directory);
  }

  beforeEach(() => {
    environment = process.env;
    root = mkdtempSync(join(tmpdir(), 'crew-git-'));
    process.env = { PATH: environment.PATH, HOME: root, GIT_CONFIG_NOSYSTEM: '1' };
    writeFileSync(join(root, '.gitconfig'), '[user]\nname = Person\nemail = person@example.com\n');
    [main, worker] = ['main', 'worker'].map((name) => new Git(join(root, name)));
    write(main, 'file', 'one\ntwo\nthree\n');
    git(main, 'init', '--initial-branch=trunk');
  });
  afterEach(() => {
    process.env = environment;
    rmSync(root, { recursive: true });
  });

  for (const [key, value] of [
    ['branch.trunk.mergeOptions', '--squash'],
    ['branch.trunk.mergeOptions', '--strategy=ours'],
    ['pull.twohead', 'ours'],
    ['i18n.logOutputEncoding', 'ISO-8859-1'],
    ['i18n.commitEncoding', 'ISO-8859-1'],
  ]) {
    it(`lands a commit as it is under ${key}=${value}`, async () => {
      branchOff();
      write(worker, 'new');
      const made = commit(worker, 'Café');
      git(main, 'config', key, value);
      assert.deepEqual(await landCommits(main, root, [made]), []);
      assert.equal(git(main, 'log', '-1', '--encoding=UTF-8', '--format=%P %s'), `${base} Café`);
      assert.equal(read(main, 'new'), 'new');
    });
  }

  it('names every file that is in the way of a commit, and no part of a name', async () => {
    const paths = Array.from({ length: 150 }, (_, index) => `a-rather-long-name-for-a-file-${index}`).toSorted();
    for (const path of paths.slice(20)) write(main, path);
    branchOff();
    for (const path of paths) write(worker, path, 'theirs');
    for (const path of paths) write(main, path, 'mine');
    const made = commit(worker);
    assert.deepEqual(await landCommits(main, root, [made]), paths);
    git(main, 'clean', '--force');
    assert.deepEqual(await landCommits(main, root, [made]), paths.slice(20));
  });

  it('lands no commit in a rebase, whose abort would drop it', async () => {
    branchOff();
    commit(main);
    assert.throws(() => git(main, 'rebase', '--keep-empty', '--exec', 'false', 'HEAD^'));
    write(worker, 'new');
    await assert.rejects(landCommits(main, root, [commit(worker)]), /a rebase is in progress/);
  });

  it('merges nothing into a cherry-pick, wherever git keeps its refs', async () => {
    rmSync(join(main.directory, '.git'), { recursive: true });
    // A git before 2.45 has only the one format, and ignores this.
    process.env.GIT_DEFAULT_REF_FORMAT = 'reftable';
    git(main, 'init');
    branchOff();
    write(worker, 'file', 'theirs');
    const picked = commit(worker);
    write(main, 'file', 'mine');
    commit(main);
    assert.throws(() => git(main, 'cherry-pick', picked));
    write(worker, 'new');
    await assert.rejects(landChange(main, root, { from: picked, to: commit(worker) }), /a cherry-pick is in progress/);
  });

  for (const [how, land] of [
    ['a merge', async (to) => (await landChange(main, root, { from: base, to })).conflicts],
    ['a commit', (to) => landCommits(main, root, [to])],
  ]) {
    it(`keeps a nested repository that ${how} would replace with a file`, async () => {
      const nested = new Git(join(main.directory, 'nested'));
      write(nested, 'kept');
      git(nested, 'init');
      commit(nested);
      branchOff();
      write(nested, 'unsaved');
      git(worker, 'rm', '--cached', 'nested');
      rmSync(join(worker.directory, 'nested'), { recursive: true });
      write(worker, 'nested');
      assert.deepEqual(await land(commit(worker)), ['nested']);
      assert.equal(read(nested, 'unsaved'), 'unsaved');
    });
  }

  it('keeps an ignored file in a directory whose name is not UTF-8', async function () {
    if (process.platform !== 'linux') this.skip();
    write(main, '.gitignore', '*.env');
    branchOff();
    mkdirSync(main.fileAt('caf\xe9'));
    writeFileSync(main.fileAt('caf\xe9/my.env'), 'mine');
    writeFileSync(worker.fileAt('caf\xe9'), 'theirs');
    assert.deepEqual((await landChange(main, root, { from: base, to: commit(worker) })).conflicts, ['caf\ufffd']);
    assert.ok(existsSync(main.fileAt('caf\xe9/my.env')));
  });

  it("sees a worker's deletion under core.ignoreStat", async () => {
    commit(main);
    git(main, 'config', 'core.ignoreStat', 'true');
    await main.text('worktree', 'add', '--detach', worker.directory);
    rmSync(join(worker.directory, 'file'));
    const { tree } = await takeSnapshot(worker, { scratch: root, base: null });
    assert.equal(git(main, 'ls-tree', tree), '');
  });

  it("sees a nested repository's new file under status.showUntrackedFiles=no", async () => {
    const nested = new Git(join(main.directory, 'nested'));
    write(nested, 'kept');
    git(nested, 'init');
    commit(nested);
    base = commit(main);
    git(nested, 'config', 'status.showUntrackedFiles', 'no');
    write(nested, 'unsaved');
    assert.deepEqual((await takeSnapshot(main, { scratch: root, base })).omitted, ['nested']);
  });

  it('can find a commit that a worker left behind under core.logAllRefUpdates=false', async () => {
    base = commit(main);
    git(main, 'config', 'core.logAllRefUpdates', 'false');
    await main.text('worktree', 'add', '--detach', '--no-checkout', worker.directory);
    await worker.text('reset', '--hard');
    const left = commit(worker, 'left');
    git(worker, 'reset', '--hard', base);
    assert.match(await worker.text('rev-list', '--walk-reflogs', 'HEAD'), new RegExp(left));
  });

  it('signs every line of a diff under diff.suppressBlankEmpty, as redaction expects', async () => {
    write(main, 'file', 'one\n\ntwo');
    base = commit(main);
    write(main, 'file', 'one\n\n2');
    git(main, 'config', 'diff.suppressBlankEmpty', 'true');
    assert.match(await main.text('diff-tree', '-p', base, commit(main)), /^ one\n \n-two$/m);
  });

  it('takes no diff format or quarantine from the environment that the daemon was started in', async () => {
    branchOff();
    write(worker, 'file', 'one\n2\nthree\n');
    const made = commit(worker);
    Object.assign(process.env, { GIT_DIFF_OPTS: '-u0', GIT_QUARANTINE_PATH: root });
    assert.match(await main.text('diff-tree', '-U9', base, made), /^ one\n-two\n\+2\n three$/m);
    assert.deepEqual((await landChange(main, root, { from: base, to: made })).conflicts, []);
  });

  it("keeps the first of git's warnings however many follow", async () => {
    const names = Array.from({ length: 100 }, (_, index) => `missing-é-${index}`);
    const { stderr } = await main.attempt(['ls-files', '--error-unmatch', ...names]);
    assert.deepEqual(stderr.match(/missing-é-\d+/g), names);
  });

  const LIMITS = { copyMaxBytes: 1e6, copyMaxFiles: 10 };

  it('copies nothing through a symlink, out of the workspace', async () => {
    const outside = new Git(join(root, 'outside'));
    write(outside, '.env', 'theirs');
    write(main, 'config/.env', 'mine');
    mkdirSync(worker.directory);
    symlinkSync(outside.directory, join(worker.directory, 'config'));
    await assert.rejects(copyFiles(main, worker, ['config/.env'], LIMITS), /config is a symlink/);
    assert.equal(read(outside, '.env'), 'theirs');
  });

  it('passes over a file that is deleted during the copy, and names one that it cannot copy', async () => {
    write(main, 'brief');
    async function* listing() {
      yield* ['brief', 'file'];
      rmSync(join(main.directory, 'brief'));
    }
    await copyFiles(main, worker, listing(), LIMITS);
    assert.equal(read(worker, 'file'), read(main, 'file'));
    write(main, 'taken');
    write(worker, 'taken/inside');
    await assert.rejects(copyFiles(main, worker, ['taken'], LIMITS), { message: /^cannot copy taken/, remedy: /./ });
  });
});
