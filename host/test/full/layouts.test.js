// Each layout of a repository, from making a workspace to releasing it. The quicker cases are in ../layouts.test.js.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { resolveRuntimePaths } from '@crewd/protocol';
import { inProcess } from '../support/in-process.js';
import { finishedWork, inShell, readText, withRepository } from '../support/repository.js';
import { requireProgram } from '../support/sandbox.js';

const FILES = 'echo one > file; echo kept > other; git add .; git commit -qm Files';
const ORIGIN = `git init -q origin; (cd origin; git commit -q --allow-empty -m First; ${FILES}; git config uploadpack.allowFilter true)`;
const cloned = (flags, then = '') => `${ORIGIN}; git clone -q ${flags} "file://$PWD/origin" it; cd it; ${then}`;
const asSubmodule = `${ORIGIN}; git init -q top; cd top; git -c protocol.file.allow=always submodule -q add ../origin it; cd it`;
const holding = (setUp, flags = '') =>
  `${setUp}; git init -q ../top; cd ../top; ${FILES}; git -c protocol.file.allow=always submodule -q add ${flags} "file://$OLDPWD" lib; git commit -qm Lib`;
const LFS = 'git init -q it; cd it; git lfs install --local; git lfs track file';

/** Each script ends in a checkout that has `file` and `other`. */
const LAYOUTS = {
  LFS: `${LFS}; ${FILES}`,
  'a shallow clone': cloned('--depth 1'),
  'a partial clone': cloned('--filter=blob:none'),
  autocrlf: cloned('-c core.autocrlf=true'),
  'a linked worktree': cloned('', 'git worktree add -q ../linked; cd ../linked'),
  'a worktree of a bare repository': cloned('--bare', 'git worktree add -q ../linked; cd ../linked'),
  'a worktree of a bare repository, with worktreeConfig': cloned(
    '--bare',
    'git config extensions.worktreeConfig true; git worktree add -q ../linked; cd ../linked; git config --worktree core.bare false',
  ),
  'a separate git directory': cloned('--separate-git-dir store'),
  'core.worktree': cloned('', 'git config core.worktree "$PWD"'),
  'a submodule': asSubmodule,
  worktreeConfig: cloned('', 'git config extensions.worktreeConfig true; git config --worktree core.worktree "$PWD"'),
  'a submodule, with worktreeConfig': `${asSubmodule}; git config extensions.worktreeConfig true`,
  sha256: `git init -q --object-format=sha256 it; cd it; ${FILES}`,
  alternates: cloned('--reference origin'),
  'a split index': cloned('-c core.splitIndex=true', 'git update-index --split-index'),
  'a path with spaces and accents': cloned('', 'mv ../it "../ça va 日本"; cd "../ça va 日本"'),
  'a shallow submodule inside': holding(`${ORIGIN}; cd origin`, '--depth 1'),
  'a submodule with alternates inside': holding(`${ORIGIN}; cd origin`, '--reference "$OLDPWD"'),
  'a sha256 submodule inside': `export GIT_DEFAULT_HASH=sha256; ${holding(`${ORIGIN}; cd origin`)}`,
  'a sparse, partial submodule inside': `${ORIGIN}; (cd origin; mkdir out; echo b > out/b; git add .; git commit -qm Out)
    git init -q top; cd top; ${FILES}; git clone -q --sparse --filter=blob:none "file://$PWD/../origin" lib
    git submodule -q add ../origin lib; git commit -qm Lib; rm -rf ../origin`,
  'an LFS submodule inside': `${holding(`${LFS}; ${FILES}`)}; git -C lib lfs install --local; git -C lib lfs pull; rm -rf ../it`,
};

describe('a workspace is made, merged, released and landed in', () => {
  requireProgram('git-lfs');
  for (const [layout, script] of Object.entries(LAYOUTS)) {
    it(layout, async () => {
      const box = inProcess();
      box.repository = inShell(box, `${script}\npwd -P`, box.root).trim().split('\n').at(-1);
      box.paths = resolveRuntimePaths(box.paths.stateRoot, box.repository);
      inShell(box, `mkdir -p ${box.paths.directory}`);
      const read = (name) => readText(box.repository, name).replaceAll('\r', '');
      for (const mode of ['isolated', 'copy']) {
        box.write('other', 'uncommitted\n');
        const edit = 'grep -q one file; echo two >> file; git commit -qm Two file; echo new > new';
        const { runId, leaseId, workspacePath } = await finishedWork(box, edit, mode);
        if (layout.endsWith('inside')) assert.equal(readText(workspacePath, 'lib/file'), 'one\n');
        const { summary, omitted } = await box.call('workspace/inspect', { leaseId });
        assert.deepEqual([summary.split(',')[0], omitted, read('file')], ['2 files changed', [], 'one\n']);
        assert.deepEqual((await box.call('workspace/merge', { runId })).conflicts, []);
        assert.deepEqual(['file', 'new', 'other'].map(read), ['one\ntwo\n', 'new\n', 'uncommitted\n']);
        const { savedRef } = await box.call('workspace/release', { leaseId });
        assert.equal(box.git('show', `${savedRef}:new`), 'new\n');
        assert.deepEqual([existsSync(workspacePath), box.git('worktree', 'list').includes(leaseId)], [false, false]);
        inShell(box, 'git checkout -q file; rm new');
      }
      const run = await finishedWork(box, 'echo two >> file; git commit -qm Two file; echo new > new', 'isolated');
      const { commits } = await withRepository(box).landed(run);
      assert.deepEqual(['file', 'new', 'other'].map(read), ['one\ntwo\n', 'new\n', 'uncommitted\n']);
      assert.deepEqual(
        [commits.length, box.tip(), box.git('status', '--porcelain', 'file', 'new')],
        [2, commits[1].commit, ''],
      );
    });
  }
});
