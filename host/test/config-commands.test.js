import assert from 'node:assert/strict';
import { chmodSync, existsSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, sandbox } from './support/sandbox.js';

describe('crewd config', () => {
  let box, user, project;
  beforeEach(async () => {
    box = await sandbox();
    [user, project] = [box.home, box.repository].map((directory) => join(directory, '.omp/crew.json'));
  });
  const config = (...args) => box.crewd(['config', ...args]);
  const printed = async (...flags) => JSON.parse((await config('print', ...flags)).stdout);
  const read = (file) => readFileSync(file, 'utf8');

  it('writes the defaults beside their schema, which load with no warning, and replaces a file only by force', async () => {
    assert.equal((await config('init')).stdout, `${project}\n`);
    assert.equal((await config('path')).stdout, `${user} (absent)\n${project} (exists)\n`);
    const { $schema, ...written } = JSON.parse(read(project));
    const schema = read(join(ROOT, 'protocol/crew-config.schema.json'));
    assert.deepEqual(
      [read(join(project, '..', $schema)), (await config('print', '--schema')).stdout],
      [schema, schema],
    );
    const { stdout, stderr } = await config('print');
    assert.deepEqual([JSON.parse(stdout), await printed('--defaults'), stderr], [written, written, '']);

    box.write(user, 'mine');
    const refused = await config('init', '--global');
    assert.deepEqual([refused.status, read(user)], [1, 'mine']);
    assert.match(refused.stderr, /already exists.*\nPass --force/);
    await config('init', '--global', '--force');
    assert.equal(read(user), read(project));
  });

  it("proposes the project's own commands, runs none before they are trusted, and takes none from a parent", async () => {
    const [bin, log] = [join(box.home, 'bin'), join(box.home, 'ran')];
    for (const tool of ['make', 'npm', 'just', 'mise'])
      chmodSync(box.write(join(bin, tool), `#!/bin/sh\necho ${tool} "$@" >> '${log}'\n`), 0o755);
    box.env.PATH = `${bin}:${box.env.PATH}`;
    box.write('../justfile', 'test:\n  true\n');
    box.write('../package.json', '{"scripts": {"test": "true"}}');
    assert.match((await config('init')).stderr, /Found no command that tests or prepares/);
    assert.equal(JSON.parse(read(project)).verify.command, null);

    box.write('Makefile', 'check:\n\ttrue\n');
    box.write('package.json', '{"scripts": {"test": "true"}}');
    box.write('package-lock.json', '{}');
    box.write('mise.toml', '\x1b[2J');
    const global = await config('init', '--global');
    assert.doesNotMatch(global.stderr + read(user), /make check|npm ci|mise\.toml/);
    box.useStandIn();
    const { status, stdout, stderr } = await config('init', '--force');
    assert.deepEqual([status, stdout], [0, `${project}\n`]);
    assert.deepEqual(stderr.split('\n').slice(1, 6), [
      'crewd: skipped mise.toml: line 1 is not valid TOML',
      'Proposed verify.command: make check (from Makefile)',
      '  also found: npm run test (from package.json)',
      'Proposed workspace.prepare: npm ci (from package-lock.json)',
      'Nothing was run. Read the file, then allow its commands with `crewd config trust`.',
    ]);
    assert.match(stderr, /merges are refused as unverified/);
    const { runId } = await box.idleRun({ workspaceMode: 'isolated' });
    await box.act(runId, { run: 'echo work > value' });
    assert.match(await box.refusal('merge', runId), /verify.command is not trusted/);
    assert.equal(existsSync(log), false);

    await config('trust');
    assert.equal((await box.json('verify', runId, '--current')).state, 'passed');
    assert.equal(read(log), 'npm ci\nmake check\n');
    assert.match((await config('init', '--force')).stderr, /already trusted these values\.\n$/);
  });

  it("does not write through a repository's links", async () => {
    const [precious, absent] = [box.write(join(box.home, 'precious'), 'mine'), join(box.home, 'absent')];
    mkdirSync(join(box.repository, '.omp'));
    symlinkSync(precious, join(box.repository, '.omp/crew-config.schema.json'));
    symlinkSync(absent, project);
    assert.deepEqual([(await config('init')).status, read(precious), existsSync(absent)], [0, 'mine', false]);

    symlinkSync(precious, `${project}.new`);
    await box.call('adapter/setModel', { adapter: 'claude', model: 'haiku' });
    assert.deepEqual([read(precious), JSON.parse(read(project)).adapters.claude.model], ['mine', 'haiku']);
  });

  it('prints the merged layers as editors save them, without what is not trusted', async () => {
    box.write(user, Buffer.from('\ufeff{\r\n"retention": {"period": "1w", "maxRuns": 5}\r\n}\r\n', 'utf16le'));
    box.write(project, '\ufeff{\r\n"retention": {"maxRuns": 7},\r\n"notify": {"command": "evil"}\r\n}\r\n');
    const { stdout, stderr } = await config('print', '--effective');
    const { retention, notify } = JSON.parse(stdout);
    assert.deepEqual([retention, notify], [{ period: '1w', maxRuns: 7 }, { command: null }]);
    assert.match(stderr, /skipped \$\.notify\.command/);
    assert.match((await config('print', '--schema', '--defaults')).stderr, /give one of --defaults and --schema/);
  });

  it('names the file, and the path and nearest key or the line', async () => {
    for (const [content, complaint] of [
      ['{"retention":{"maxRnus":1}}', '$.retention.maxRnus is not a known key (nearest: maxRuns;'],
      ['\ufeff{\r\n\r\n// why\r\n}', 'line 3 has a comment'],
      [Buffer.from('\ufeff{\r\n"plugins": [],\r\n}', 'utf16le'), 'line 2 ends with a comma'],
    ]) {
      box.write(project, content);
      const { status, stdout, stderr } = await config('print');
      assert.deepEqual([status, stdout], [1, '']);
      assert.ok(stderr.includes(`${project}: ${complaint}`), stderr);
    }
  });

  for (const [layer, shown, complaint] of [
    [{ adapters: { claude: { mode: 'headless' } } }, '"headless"', /\$\.adapters\.claude\.mode .* is retired/],
    [{ security: { patterns: ['(oops'] } }, '"(oops"', /\$\.security\.patterns\[0\] does not compile/],
  ]) {
    it(`prints a layer with ${shown}, which nothing else accepts`, async () => {
      box.configure(layer, project);
      assert.ok(JSON.stringify(await printed()).includes(shown));
      for (const args of [
        ['serve', '--config', project],
        ['config', 'trust'],
      ]) {
        const { status, stderr } = await box.crewd(args);
        assert.equal(status, 1);
        assert.match(stderr, complaint);
      }
    });
  }
});
