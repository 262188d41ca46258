import assert from 'node:assert/strict';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { inShell } from '../../host/test/support/repository.js';
import { ROOT, sandbox } from '../../host/test/support/sandbox.js';
import { newPlugin } from '../../host/test/support/toy.js';

describe("an adapter's author", () => {
  let box;
  beforeEach(async () => (box = await sandbox()));

  async function prove({ directory }, scenario, ...flags) {
    const { stdout } = await box.crewd(['conformance', '--plugin', directory, '--scenario', scenario, ...flags]);
    return JSON.parse(stdout)[0].scenarios[0];
  }

  it('gets a bridge that works, a score of only what was tried, and keeps it against a version that lacks a file', async () => {
    const toy = await newPlugin(box, 'adapter', 'example', '--bridge');
    assert.match(
      (await box.crewd(['plugin', 'add', toy.directory])).stdout,
      /: 14 of 14 scenarios passed; 6 not tried/,
    );
    rmSync(join(toy.directory, 'extension.js'));
    toy.edit('package.json', '0.1.0', '0.2.0');
    const tarball = join(toy.directory, inShell(box, 'npm pack --silent', toy.directory).trim());
    assert.match(
      await box.refusal('plugin', 'add', tarball),
      /it names extension.js, which its package lacks[^]*0.1.0 stays in use/,
    );
    assert.equal((await box.json('run', 'example', 'Hello')).resultText, 'You said: Hello');
  });

  it('still has a scenario that was not tried reported as a pass in JSON', async () => {
    const { outcome, passed, untried } = await prove(await newPlugin(box, 'adapter', 'example'), 'approval');
    assert.deepEqual([outcome, passed, untried], ['pass', true, true]);
  });

  it('is told by a replay that readScreen returns a constant', async () => {
    const toy = await newPlugin(box, 'adapter', 'example', '--bridge');
    toy.edit('index.js', '(screen) => host', "(screen) => ({ shows: 'composer' }) ?? host");
    assert.match((await prove(toy, 'follow_up')).detail, /^readScreen gave {"shows":"composer"} for every screen/);
  });

  for (const [what, code, pattern] of [
    ['throws', "throw new Error('boom');", /failed in interpret: boom/],
    [
      'returns a malformed observation',
      "return [{ type: 'text', words: text }];",
      /failed in interpret: in what it returned/,
    ],
  ])
    for (const flags of [[], ['--live', '--scripted']])
      it(`gets the plugin's own error if interpret ${what}${flags.length > 0 ? ', live' : ''}`, async () => {
        const toy = await newPlugin(box, 'adapter', 'example');
        // At a prompt nothing else would follow, and the host would wait for a receipt.
        toy.edit('entries.js', "case 'prompt':", `case 'prompt': ${code}`);
        assert.match((await prove(toy, 'follow_up', ...flags)).detail, pattern);
      });

  it('can have a set-up write a file into the repository', async () => {
    const toy = await newPlugin(box, 'adapter', 'example');
    toy.edit('vendor.js', 'mkdirSync(home', "if (!existsSync('.toy/trusted')) process.exit(1);\nmkdirSync(home");
    const outcome = async () => (await prove(toy, 'isolated_write', '--live', '--scripted')).outcome;
    assert.equal(await outcome(), 'fail');
    toy.edit('scripted.js', 'files: {}', "files: {}, repositoryFiles: { '.toy/trusted': '' }");
    assert.equal(await outcome(), 'pass');
  });

  it('is told why usage keys from a counter count wrongly after a resume', async () => {
    const toy = await newPlugin(box, 'adapter', 'example');
    toy.edit(
      'index.js',
      'readEntry(host, entry)',
      'readEntry(host, entry).map((seen) => seen.key ? { ...seen, key: `${state.calls = (state.calls ?? 0) + 1}` } : seen)',
    );
    assert.match(
      (await prove(toy, 'runtime_restart')).detail,
      /it counted \d+ .* put `freshId` into a key that is a counter/,
    );
  });

  it('can trace a scenario, cut its wait short, and keep its sandbox', async () => {
    const toy = await newPlugin(box, 'adapter', 'example');
    toy.edit('entries.js', "case 'end':", "case 'end': return [];");
    const { detail } = await prove(
      toy,
      'follow_up',
      '--live',
      '--scripted',
      '--timeout=10',
      '--keep',
      '--trace=traces',
    );
    assert.match(detail, /^it waited 10 s for a turn to end/);
    assert.ok(existsSync(join(/is kept: (.*)/.exec(detail)[1], 'home/.toy')));
    assert.match(
      readFileSync(join(box.repository, 'traces/example-follow_up.log'), 'utf8'),
      /^launch [^]*^ {2}\| Toy$[^]*^action .*OTTER[^]*^evidence .*"reply".*\n {2}state {"launchedAt.*\n {2}observation {"type":"text"/m,
    );
  });

  for (const args of [
    ['adapter', 'example', '--bridge'],
    ['adapter', 'example'],
    ['display', 'example'],
  ])
    it(`has types and the command after an install, and in a fresh clone: ${args.join(' ')}`, async () => {
      const { directory } = await newPlugin(box, ...args);
      // The compiler and Node's types would come from the network, so this project's stand in for them.
      inShell(
        box,
        'npm pkg delete devDependencies; git init -q; git add .; git commit -qm New; git clone -q . ../clone',
        directory,
      );
      const install = 'npm install --offline --no-audit --silent';
      const check = `node_modules/.bin/crewd --version; ${ROOT}/node_modules/.bin/tsc --typeRoots ${ROOT}/node_modules/@types`;
      inShell(box, `${install}; ${check}`, directory);
      const clone = join(box.root, 'clone');
      assert.throws(() => inShell(box, `${install}; npm test`, clone), /crewd was not found/);
      inShell(box, `export PATH='${box.envWithCrewd().PATH}'; ${install}; ${check}`, clone);
    });
});
