import assert from 'node:assert/strict';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { resolveRuntimePaths } from '@crewd/protocol';
import { sandbox, tool } from './support/sandbox.js';

describe('projects', () => {
  let box, url;
  const remote = (name) => {
    box.git('clone', '--quiet', '--bare', '.', join(box.root, name));
    return `file://${join(box.root, name)}`;
  };
  beforeEach(async () => {
    box = await sandbox();
    box.useStandIn();
    url = remote('one/shop.git');
  });

  it('clones once, refuses another remote under the name, and never deletes', async () => {
    const clones = join(box.paths.stateRoot, 'projects');
    assert.match(await box.refusal('project', 'add', `file://${box.root}/absent.git`), /cannot clone/);
    assert.deepEqual([existsSync(clones), (await box.json('project list')).projects], [false, []]);

    const adds = await Promise.all([url, url, url].map((source) => box.json('project add', source)));
    assert.deepEqual([adds.filter(({ added }) => added).length, readdirSync(clones)], [1, ['shop']]);
    const work = box.write(join(adds[0].path, 'work.txt'), 'mine');
    assert.equal((await box.json('project add', `${url}/`)).added, false);
    const rival = remote('two/shop.git');
    assert.match(await box.refusal('project', 'add', rival), /shop is already file:.*one/);
    assert.match(await box.refusal('project', 'add', '.', '--name', 'shop'), /shop is already/);

    await box.json('project remove', 'shop');
    assert.match(await box.refusal('runs', '--project', 'shop'), /no project "shop"/);
    assert.match(await box.refusal('project', 'add', rival), /is there, and is no clone of/);
    assert.equal((await box.call('project/add', { source: url })).added, true);
    assert.equal(readFileSync(work, 'utf8'), 'mine');
  });

  it('refuses bad names, credentials, a vanished directory and a list that it cannot read', async () => {
    assert.match(await box.refusal('project', 'add', url, '--name', '../up'), /cannot be the name/);
    const told = await box.refusal('project', 'add', 'https://me:hunter2@localhost/shop.git');
    assert.ok(told.includes('holds credentials') && !told.includes('hunter2'));
    assert.match(await box.refusal('project', 'add', join(box.root, 'one/shop.git')), /bare repository/);
    const plain = join(box.root, 'a b');
    mkdirSync(plain);
    await box.json('project add', plain, '--name', 'plain');
    rmSync(plain, { recursive: true });
    assert.match(await box.refusal('runs', '--project', 'plain'), /is gone/);
    const file = join(box.paths.stateRoot, 'projects.json');
    writeFileSync(file, '{"version":2}');
    assert.match(await box.refusal('project', 'add', '.'), /a newer crewd wrote it/);
    assert.equal(readFileSync(file, 'utf8'), '{"version":2}');
  });

  it('shows the runs and the inbox of every repository, and starts no daemon', async () => {
    const { path } = await box.json('project add', url);
    const steps = JSON.stringify([tool('crew_report', { summary: 'Done' })]);
    for (const place of [[], ['--project', 'shop']]) {
      await box.json('run', 'standIn', steps, ...place);
      await box.crewd(['stop', ...place]);
    }
    const repositories = [box.repository, path].toSorted((a, b) => a.localeCompare(b));
    assert.deepEqual(
      (await box.json('runs', '--all')).runs.map(({ repository }) => repository),
      repositories,
    );
    const { items } = await box.json('inbox', '--all');
    assert.match(items[1].commands[0], new RegExp(`^crewd verify \\w{8} --repo ${path}$`));
    assert.deepEqual(box.processes(), []);

    writeFileSync(
      resolveRuntimePaths(box.paths.stateRoot, path).database,
      'not a database, but long enough to be read',
    );
    const { status, stdout, stderr } = await box.crewd(['inbox', '--all']);
    assert.deepEqual([status, stdout.match(/^report/gm).length], [1, 1]);
    assert.match(stderr, /not read: .*shop: cannot open the journal/);
  });
});
