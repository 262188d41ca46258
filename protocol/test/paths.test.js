import assert from 'node:assert/strict';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { configLayerPaths, repositoryIdOf, resolveRuntimePaths, resolveStateRoot } from '@crewd/protocol';

describe('state paths', () => {
  let root;
  beforeEach(() => (root = realpathSync(mkdtempSync(join(tmpdir(), 'crew-paths-')))));
  afterEach(() => rmSync(root, { recursive: true }));
  const make = (path) => mkdirSync(join(root, path), { recursive: true });

  it('follow the precedence of the variables', () => {
    const env = { HOME: '/h', XDG_STATE_HOME: '/x', CREW_STATE_DIR: '/c', PI_CONFIG_DIR: '.pi' };
    assert.equal(resolveStateRoot(env), '/c');
    assert.equal(resolveStateRoot({ ...env, CREW_STATE_DIR: '' }), '/x/omp/crew');
    assert.equal(resolveStateRoot({ HOME: '/h', PI_CONFIG_DIR: '.pi' }), '/h/.pi/crew');
    assert.equal(resolveStateRoot({ HOME: '/h' }), '/h/.omp/crew');
    assert.deepEqual(configLayerPaths({ HOME: '/h' }, '/r'), ['/h/.omp/crew.json', '/r/.omp/crew.json']);
  });

  it('refuse to guess', () => {
    assert.throws(() => resolveStateRoot({}), /HOME is not set/);
    assert.throws(() => resolveStateRoot({ CREW_STATE_DIR: 'state' }), /CREW_STATE_DIR must be an absolute path/);
    assert.throws(() => resolveStateRoot({ HOME: '/h', XDG_STATE_HOME: 'x' }), /XDG_STATE_HOME must be/);
  });

  it('use the legacy folder only while it is the only one', () => {
    make('.omp/batman');
    make('omp/batman');
    assert.equal(resolveStateRoot({ HOME: root }), join(root, '.omp/batman'));
    assert.equal(resolveStateRoot({ XDG_STATE_HOME: root }), join(root, 'omp/batman'));
    make('.omp/crew');
    assert.equal(resolveStateRoot({ HOME: root }), join(root, '.omp/crew'));
  });

  it('take a directory with an empty .git for no repository', () => {
    make('.git');
    make('plain');
    assert.equal(resolveRuntimePaths('/s', join(root, 'plain')).repository, join(root, 'plain'));
  });

  it('name a repository by the hash of its real root', () => {
    assert.equal(repositoryIdOf('/var/lib/crew/repo'), '60ebcfa918f38b494d899f7a2aa2be92');
    make('repo/deep');
    writeFileSync(join(root, 'repo/.git'), 'gitdir: elsewhere');
    symlinkSync(join(root, 'repo/deep'), join(root, 'link'));
    const { repository, projectId, directory } = resolveRuntimePaths('/s', join(root, 'link'));
    assert.equal(repository, join(root, 'repo'));
    assert.match(projectId, /^.{8}-.{4}-.{4}-.{4}-.{12}$/);
    assert.equal(directory, `/s/repos/${projectId.replaceAll('-', '')}`);
  });
});
