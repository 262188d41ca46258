import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { cpSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ROOT, sandbox } from './support/sandbox.js';
import { newPlugin } from './support/toy.js';

describe("a stranger's plugin", () => {
  let box;
  beforeEach(async () => (box = await sandbox()));

  const run = (cwd, program, ...args) => promisify(execFile)(program, args, { cwd, env: box.env });
  const listed = async (name) =>
    JSON.parse((await box.crewd(['plugin', 'list', '--json'])).stdout).plugins.find((plugin) => plugin.name === name);
  const add = (spec) => box.crewd(['plugin', 'add', spec]);
  const refusal = async (...args) => JSON.parse((await box.crewd([...args, '--json'])).stdout).error;

  it('goes from `plugin new` through its tests and `npm pack` to an answer, in a daemon that was already running', async () => {
    await box.call('runtime/status');
    const daemon = box.daemonPid();
    const { directory, edit } = await newPlugin(box, 'adapter', 'example');
    assert.match((await run(directory, 'npm', 'test')).stderr, /example: 14 of 14 scenarios passed; 6 not tried/);
    const tarball = join(directory, (await run(directory, 'npm', 'pack', '--silent')).stdout.trim());
    assert.match((await add(tarball)).stdout, /added the adapter example .*14 of 14 scenarios passed; 6 not tried/);
    const { runId, resultText } = await box.json('run', 'example', 'Hello there', '--keep');
    assert.equal(resultText, 'You said: Hello there');

    edit('vendor.js', 'You said', 'I heard');
    assert.match((await add(directory)).stdout, /in place of the installed 0\.1\.0/);
    rmSync(directory, { recursive: true });
    assert.equal((await box.json('run', 'example', 'Hello again')).resultText, 'I heard: Hello again');
    assert.equal(box.daemonPid(), daemon);

    assert.equal((await box.crewd(['plugin', 'remove', 'example'])).status, 0);
    assert.match((await box.crewd(['run', 'example', 'Hello'])).stderr, /no adapter named "example"/);
    await box.killDaemon();
    assert.equal((await box.json('send', runId, 'Still there', '--wait')).resultText, 'You said: Still there');
  });

  it('is written against the types of `crewd/plugin`', async () => {
    for (const kind of ['adapter', 'display']) {
      const { directory, edit } = await newPlugin(box, kind, 'typed');
      const flags = [
        '--noEmit',
        '--allowJs',
        '--checkJs',
        '--strict',
        '--skipLibCheck',
        '--module',
        'nodenext',
        '--types',
        'node',
      ];
      const sources = readdirSync(directory).filter((name) => name.endsWith('.js'));
      const check = () =>
        run(
          directory,
          join(ROOT, 'node_modules/.bin/tsc'),
          '--ignoreConfig',
          ...flags,
          '--typeRoots',
          join(ROOT, 'node_modules/@types'),
          ...sources,
        );
      await check().catch(({ stdout }) => assert.fail(stdout));
      edit('index.js', kind === 'adapter' ? "type: 'ready'" : 'available: true', 'misspelt: true');
      await assert.rejects(check(), { stdout: /misspelt/ });
    }
  });

  it('shows workers, if it is a display, until conformance disproves a placement', async () => {
    box.useStandIn();
    const { directory, edit } = await newPlugin(box, 'display', 'logs');
    await run(directory, 'npm', 'test');
    assert.equal((await add(directory)).status, 0);
    const params = {
      displayPreference: { ordered: ['logs'], placement: 'window' },
      callerEnv: { ...box.env, TOY_PANES: box.root },
    };
    const shown = await box.startStandIn('hello', params);
    assert.equal((await box.json('show', shown)).pane.backend, 'logs');
    await box.call('run/wait', { runId: shown });
    await box.json('finish', shown);

    edit('index.js', "placement: 'window'", "placement: 'tab'");
    assert.equal((await add(directory)).status, 1);
    const [{ reason }] = await box.payloads(await box.startStandIn('hello', params), 'paneDowngraded');
    assert.equal(reason, 'logs: it has no window placement');
  });

  it('is refused the operation that conformance has disproved, and no other', async () => {
    const { directory, edit } = await newPlugin(box, 'adapter', 'deaf');
    edit('entries.js', "case 'reply':", "case 'reply': if (text === 'BADGER') return [];");
    const { status, stdout } = await add(directory);
    assert.deepEqual([status, /failed: follow_up$/m.test(stdout)], [1, true]);
    const { runId } = await box.json('run', 'deaf', 'Hello there', '--keep');
    const { code, message, data } = await refusal('send', runId, 'More');
    assert.deepEqual([code, data.capability, data.scenario], [-32003, 'steering', 'follow_up']);
    assert.match(message, /cannot take a follow-up .*failed the scenario follow_up/);
    const table = (await box.crewd(['adapters'])).stdout;
    assert.match(
      table,
      /^steering .* none \(declared queued\)$[^]*deaf: steering is lowered, because it failed follow_up/m,
    );

    box.configure({ adapters: { deaf: { ignoreConformance: true } } });
    await box.json('send', (await box.json('run', 'deaf', 'Hello there', '--keep')).runId, 'More');
  });

  it("goes by a live report only while that vendor's version is installed", async () => {
    const { directory, edit } = await newPlugin(box, 'adapter', 'drifting');
    box.configure({ plugins: [directory] });
    assert.equal((await listed('drifting')).conformance, 'unproven');
    edit('vendor.js', "!flags['read-only']", 'true');
    assert.equal((await box.crewd(['conformance', '--adapter', 'drifting', '--live', '--scripted'])).status, 1);
    assert.equal((await box.crewd(['conformance', '--adapter', 'drifting', '--fixture'])).status, 0);
    const { code, message } = await refusal('run', 'drifting', 'Hello there');
    assert.equal(code, -32003);
    assert.match(message, /failed the core scenario read_only_start_and_progress: it made a file/);
    assert.deepEqual((await box.call('run/list')).runs, []);

    edit('vendor.js', 'toy 1.0.0', 'toy 1.0.1');
    await box.crewd(['stop']);
    await box.json('run', 'drifting', 'Hello there');
  });

  it('replaces a built-in only as a newer version of that package, and one that works', async () => {
    const { directory, edit } = await newPlugin(box, 'adapter', 'fix');
    edit('package.json', '"name": "fix"', '"name": "claude"');
    assert.match((await add(directory)).stderr, /its name is taken by @crewd\/adapter-claude/);
    edit('package.json', 'crew-adapter-fix', '@crewd/adapter-claude');
    assert.match((await add(directory)).stderr, /0\.1\.0 is no newer than the built-in one/);
    edit('package.json', '0.1.0', '99.0.0');
    const broken = join(box.root, 'broken');
    cpSync(directory, broken, { recursive: true });
    box.write(join(broken, 'index.js'), 'throw new Error("boom");');
    assert.match((await add(broken)).stderr, /failed in loading: boom[^]*stays in use/);
    assert.deepEqual(readdirSync(join(box.paths.stateRoot, 'plugin-versions')), []);

    assert.match((await add(directory)).stdout, /in place of the built-in/);
    assert.equal((await box.json('run', 'claude', 'Hello there')).resultText, 'You said: Hello there');
    await box.crewd(['plugin', 'remove', 'claude']);
    assert.equal((await listed('claude')).origin, 'built-in');
  });

  it('is refused with the reason when it is missing, or no plugin, or of another API', async () => {
    const { directory, edit } = await newPlugin(box, 'display', 'future');
    edit('package.json', '^1.0.0', '^2.0.0');
    box.write('plain/package.json', '{"name":"plain","version":"1.0.0"}');
    for (const [spec, message] of [
      ['./absent', /there is no .*absent/],
      ['./plain', /has no "crew" block/],
      [directory, /needs plugin API \^2/],
    ]) {
      const { status, stderr } = await add(spec);
      assert.deepEqual([status, message.test(stderr)], [1, true], stderr);
    }
    for (const [args, message] of [
      [['remove', 'claude'], /built in/],
      [['new', 'adapter', 'codex'], /taken/],
      [['new', 'adapter', '../x'], /lower-case/],
    ]) {
      assert.match((await box.crewd(['plugin', ...args])).stderr, message);
    }
  });
});
