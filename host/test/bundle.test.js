import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, sandbox } from './support/sandbox.js';

const BUNDLE = join(ROOT, 'host/bundle');
const cachesIn = (directory) => readdirSync(directory).filter((name) => name.endsWith('.cache'));

describe("the bundle's compiled code", () => {
  it('is accepted by the Node that built it', () => {
    const scripts = cachesIn(BUNDLE).map((name) => join(BUNDLE, `${name.split('.')[0]}.cjs`));
    const probe = `const { compile } = require('./cached-script.cjs');
      for (const script of process.argv.slice(1))
        console.log(compile(script, parseInt(fs.readFileSync(script, 'utf8').split('require, ')[1])).cachedDataRejected);`;
    const rejected = execFileSync(process.execPath, ['-e', probe, ...scripts], { cwd: BUNDLE, encoding: 'utf8' });
    assert.ok(scripts.includes(join(BUNDLE, 'keeper.cjs')));
    assert.equal(rejected, 'false\n'.repeat(scripts.length));
  });

  it('is done without where it is missing or damaged', async () => {
    const copy = join((await sandbox()).root, 'copy');
    for (const part of ['package.json', 'host/package.json', 'host/bin', 'host/bundle'])
      cpSync(join(ROOT, part), join(copy, part), { recursive: true });
    symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'));
    for (const name of cachesIn(join(copy, 'host/bundle'))) {
      const cache = join(copy, 'host/bundle', name);
      if (name.startsWith('keeper')) rmSync(cache);
      else writeFileSync(cache, readFileSync(cache).fill(0, 4096, 65_536));
    }
    const box = await sandbox({ crewd: [process.execPath, join(copy, 'host/bin/crewd.js')] });
    box.useStandIn();
    assert.equal((await box.json('run', 'standIn', 'hello')).resultText, 'echo: hello');
    await box.stopDaemon();
  });
});
