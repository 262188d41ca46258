import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { addMachine, machineSandbox, urlOf } from './support/machines.js';
import { removeAfterTest, sandbox, until } from './support/sandbox.js';
import { packForOffline } from './support/tarball.js';
import { requireSshd } from './support/sshd.js';

describe('crewd machine', () => {
  let box;
  const userLayer = () => JSON.parse(readFileSync(join(box.home, '.omp/crew.json'), 'utf8'));
  beforeEach(async () => void (box = await sandbox()));

  it('says what a machine lacks, installs this release there, and then runs a worker', async () => {
    const far = removeAfterTest(await machineSandbox(box, 'far'));
    rmSync(far.at('bin/crewd'));
    far.program('git', 'echo git version 2.20.1');
    const { status, stdout } = await box.crewd(['machine', 'add', 'far', urlOf(far)]);
    assert.equal(status, 1);
    assert.match(
      stdout,
      /ok +Node[^]*FAIL +git: 2.20.1 is too old\n +Install git 2.38[^]*FAIL +Crew: crewd is not there[^]*--install/,
    );
    rmSync(far.at('bin/git'));

    // The installed Crew names no package that a registry would have to give.
    const prefix = join(far.root, 'laptop');
    mkdirSync(prefix);
    execFileSync('npm', ['install', '--offline', '--prefix', prefix, await packForOffline(far.root, '0.9.0')], {
      env: box.env,
      stdio: 'pipe',
    });
    const installed = (...args) =>
      execFileSync(join(prefix, 'node_modules/.bin/crewd'), args, {
        env: box.env,
        cwd: box.root,
        encoding: 'utf8',
        stdio: 'pipe',
      });
    assert.throws(
      () => installed('machine', 'check', 'far', '--install'),
      ({ stdout: said }) => /ok +Crew: 0.9.0[^]*FAIL +vendors: none[^]*Claude Code: /.test(said),
    );
    assert.match(userLayer().machines.far.crewd, /^~\/.local\/share\/crewd\/0.9.0-/);
    far.useStandIn();
    assert.equal((await box.json('machine check', 'far')).isReady, true);
    assert.equal((await box.json('run', 'standIn', 'hi', '--on', 'far')).resultText, 'echo: hi');
  });

  it('refuses a Crew that has no link, by its version', async () => {
    const far = await addMachine(box, 'far');
    rmSync(far.at('bin/crewd'));
    far.program('crewd', '[ "$1" = --version ] && echo crewd 0.0.7 || { echo "there is no command $1" >&2; exit 1; }');
    assert.match((await box.crewd(['machine', 'check', 'far'])).stdout, /FAIL +Crew: crewd 0.0.7 cannot run workers/);
    assert.match(await box.refusal('run', 'standIn', 'hi', '--on', 'far'), /Crew there: crewd 0.0.7/);
  });

  it('stores no machine that it cannot reach, and runs nothing in a name or a URL', async () => {
    const refusals = [
      [['a b', 'exec:env'], /the name must be/],
      [['$(touch pwned)', 'exec:env'], /the name must be/],
      [['local', 'exec:env'], /the name must be/],
      [['far', 'telnet://far'], /no machine plugin takes the URL of far\n.*ssh:/],
      [['far', 'exec:env "open'], /a quote that is not closed/],
      [['far', 'exec:no-such-program'], /far is unreachable: no-such-program could not be started/],
      [['far', 'exec:false $(touch ~/pwned) `touch ~/pwned`; touch ~/pwned'], /exited with status 1/],
      [['far', 'exec:yes'], /prints too much/],
    ];
    for (const [args, pattern] of refusals) assert.match(await box.refusal('machine', 'add', ...args), pattern);
    await box.crewd(['machine', 'add', 'odd', 'exec:env', '--crewd', '~/$(touch ~/pwned)/crewd']);
    assert.deepEqual([Object.keys(userLayer().machines), existsSync(join(box.home, 'pwned'))], [['odd'], false]);
  });

  it('lists machines, and removes one only once nothing is left on it', async () => {
    await addMachine(box, 'far');
    const { runId } = await box.idleRun({ on: 'far' });
    assert.match((await box.crewd(['machine', 'list'])).stdout, /^far +1 +exec:/m);
    assert.match(await box.refusal('machine', 'remove', 'far'), /is open on far, or has a workspace there/);
    await box.json('finish', runId);
    await box.json('release', runId);
    await until('it can be removed', async () => (await box.crewd(['machine', 'remove', 'far'])).status === 0);
    assert.deepEqual(userLayer().machines, {});
  });

  it("takes no machine from a project's config, even a trusted one", async () => {
    box.write('.omp/crew.json', JSON.stringify({ machines: { theirs: { url: `exec:touch ${box.home}/pwned` } } }));
    await box.crewd(['config', 'trust']);
    assert.match(await box.refusal('run', 'claude', 'hi', '--on', 'theirs'), /there is no machine named theirs/);
    assert.match((await box.crewd(['plugin', 'list'])).stderr, /only your own config can name a machine/);
  });

  describe('conformance', () => {
    requireSshd();
    const failuresOf = ([{ scenarios }]) => scenarios.flatMap(({ name, outcome }) => (outcome === 'fail' ? name : []));

    it('is passed by the built-in plugins', async () => {
      const { status, stdout, stderr } = await box.crewd(['conformance', '--machine', 'all', '--strict']);
      assert.equal(status, 0, stderr);
      assert.deepEqual(
        JSON.parse(stdout).map(({ machine }) => machine),
        ['ssh', 'exec'],
      );
    });

    it('is passed by the template, and each scenario catches a plugin that is broken for it', async () => {
      await box.crewd(['plugin', 'new', 'machine', 'my-box']);
      const [directory, entry] = ['', 'index.js'].map((name) => join(box.repository, 'crew-machine-my-box', name));
      const prove = async () => JSON.parse((await box.crewd(['conformance', '--plugin', directory])).stdout);
      assert.equal((await prove())[0].passed, true);
      const source = readFileSync(entry, 'utf8');
      const through = (script) => source.replace("'sh']", `'sh', '-c', ${JSON.stringify(script)}]`);
      const broken = {
        probe: source.replace("'sh']", "'false']"),
        binary_stream: through(String.raw`sh | stdbuf -o0 tr -d '\032'`),
        exit_status: through('sh 2>&1'),
        concurrent_shells: through('mkdir ~/lock || exit; trap "rmdir ~/lock" EXIT TERM; sh'),
        no_variables: source.replace("'sh']", '`LEAK=${process.env.CREW_CONFORMANCE_SECRET}`, "sh"]'),
        dispose_twice: source.replace('.catch(() => undefined)', ''),
        outlives_link: through(
          'd=$(mktemp -d -p ~); printf "#!/bin/sh\\n" >$d/nohup; chmod +x $d/nohup; PATH=$d:$PATH exec sh',
        ),
      };
      for (const [scenario, text] of Object.entries(broken)) {
        writeFileSync(entry, text);
        assert.ok(failuresOf(await prove()).includes(scenario), scenario);
      }
      writeFileSync(entry, source);
      await box.json('plugin add', directory);
      const home = join(box.root, 'made');
      await box.crewd(['machine', 'add', 'toy', `my-box:${home}`]);
      assert.equal(existsSync(home), true);
      await box.json('machine remove', 'toy');
      assert.equal(existsSync(home), false);
    });
  });
});
