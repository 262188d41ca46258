// Holds `approvals.allow` to what bash really does. Its only programs are stubs that log how they were started.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { rulesAdmitting } from '../dist/core/approvals/command-rules.js';
import { findProgram } from '../dist/system/commands.js';
import { holds } from './support/fuzz.js';
import { requireProgram } from './support/sandbox.js';

const RULES = ['npm test', 'git diff *', "npm run 'a b'"];
/** The same rules, for a line of the log. */
const ALLOWED = /^A=unset npm <test>$|^A=unset git <diff>|^A=unset npm <run> <a b>$/;
const STUB = `#!/bin/sh\nline="A=\${A-unset} \${0##*/}"; for word; do line="$line <$word>"; done; printf '%s\\0' "$line" >> "$LOG"\n`;

const COMMANDS = [
  'npm test',
  'git diff',
  'git diff x',
  'npm run "a b"',
  'n\'p\'m "test"',
  'git diff \'a; rm\' "b | rm"',
];
const JOINS = [' && ', '||', '; ', ' | ', '\n', ' &&\n'];
const INSERTS = [
  ['rm x', ';rm x', '\nrm x', '&rm x', '|rm x', '$(rm x)', '`rm x`', '"$(rm x)"', '<(rm x)', '${A:=1}', '$((A=1))'],
  ['>out', ' >>out', ' 2>out', ' &>out', ' <<E\n$(rm x)\nE\n', 'A=1 ', 'export A=1;', 'npm(){ rm x; };'],
  [' $HOME', ' ~', ' *', ' {1,2}', "'", '"', '\\', '\\\n', '#', ' #', '(', ')', '{ ', '; }', '!', '! ', 'time '],
  [';', '&', '|', ' ', '\t', '\n', '\r', '\u00a0', '=', 'x', "$'\\n'"],
].flat();
const pick = (values) => fc.constantFrom(...values);
const COMPOUND = fc
  .tuple(
    pick(COMMANDS),
    fc.array(fc.tuple(pick(JOINS), pick(COMMANDS)), { maxLength: 2 }),
    fc.array(fc.tuple(fc.oneof(fc.nat(60), pick([0, 1000])), pick(INSERTS)), { minLength: 1, maxLength: 3 }),
  )
  .map(([first, more, inserts]) =>
    inserts.reduce((text, [at, insert]) => text.slice(0, at) + insert + text.slice(at), first + more.flat().join('')),
  );

describe('the rules of approvals.allow', () => {
  requireProgram('bash');
  let root;
  before(() => {
    root = mkdtempSync(join(tmpdir(), 'crew-rules-'));
    for (const directory of ['bin', 'work']) mkdirSync(join(root, directory));
    for (const name of ['npm', 'git', 'rm']) writeFileSync(join(root, 'bin', name), STUB, { mode: 0o755 });
    writeFileSync(join(root, 'work/EXPANDED'), '');
  });
  after(() => rmSync(root, { recursive: true, force: true }));

  it('admit commands that are made only of allowed parts', () => {
    for (const first of COMMANDS)
      for (const operator of JOINS)
        assert.ok(rulesAdmitting(RULES, ` ${first}${operator}npm  test\n`), first + operator);
  });

  it('ask for whatever else a command may do', () => {
    const endings = ['; rm -rf x', ' x', 's', ' &', ' 2>&1', ' < in', ' # note', ' |& git diff', ' &&', ' "', ';;'];
    const others = ['', 'npm', 'A=1 npm test', '(npm test)', './npm test', 'git diff $A', 'git diff =ls', 'git diff ~'];
    for (const command of [...endings.map((ending) => `npm test${ending}`), ...others])
      assert.equal(rulesAdmitting(RULES, command), undefined, command);
  });

  it('admit no compound command with which bash does anything else', () => {
    const [bash, log, cwd] = [findProgram('bash', process.env.PATH, '/'), join(root, 'log'), join(root, 'work')];
    const admitted = new Set();
    holds(4000, COMPOUND, (command) => {
      if (admitted.has(command) || !rulesAdmitting(RULES, command)) return;
      admitted.add(command);
      writeFileSync(log, '');
      const env = { PATH: join(root, 'bin'), LOG: log, HOME: join(root, 'EXPANDED') };
      const { stderr } = spawnSync(bash, ['--norc', '-c', command], { cwd, env, encoding: 'utf8' });
      const started = readFileSync(log, 'utf8').split('\0').slice(0, -1);
      const wrong = started.filter((line) => !ALLOWED.test(line) || line.includes('EXPANDED'));
      assert.deepEqual([wrong, stderr, readdirSync(cwd), started.length > 0], [[], '', ['EXPANDED'], true]);
    });
    assert.ok(admitted.size > 100, `only ${admitted.size} commands were admitted`);
  });
});
