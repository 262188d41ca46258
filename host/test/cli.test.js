import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { COMMANDS, nameOf } from '../dist/cli/command-table.js';
import { helpFor } from '../dist/cli/help.js';
import { sandbox, until } from './support/sandbox.js';
import { crewdInTerminal } from './support/terminal.js';

describe('the command line', () => {
  let box;
  beforeEach(async () => {
    box = await sandbox();
    box.useStandIn();
  });

  it('has help for every command', async () => {
    const { stdout } = await box.crewd(['--help']);
    for (const command of COMMANDS) {
      assert.ok(stdout.includes(command.usage));
      assert.match(helpFor(command), new RegExp(`^Usage: crewd [^]*\nExamples:\n {2}.*crewd ${nameOf(command)}`));
    }
    assert.match(stdout, /\nDeciding:\n {2}inbox /);
    assert.match(
      (await box.crewd(['brief', 'show', '--help'])).stdout,
      /^Usage: crewd brief show <task>\n[^]*--revision/,
    );
    assert.match((await box.crewd(['run', '--help'])).stdout, /^ {2}crewd run claude "/m);
    assert.equal((await box.crewd(['help', 'brief'])).stdout.match(/^ {2}brief /gm).length, 3);
  });

  it('completes commands, flags, choices and ids in a real bash, and starts no daemon for that', async () => {
    const options = { cwd: box.repository, env: box.envWithCrewd(), encoding: 'utf8' };
    const script = 'source <(crewd completion bash); COMP_LINE=$0 COMP_POINT=${#0} _crewd; echo "${COMPREPLY[*]}"';
    const complete = (line) => execFileSync('bash', ['-c', script, line], options).trim();
    for (const [line, expected] of Object.entries({
      rest: 'restart restore',
      'brief ': 'show revise status',
      'help brief s': 'show status',
      '--h': '--help',
      'run sta': 'standIn stand-in',
      'run x --display t': 'tmux terminal',
      'run x --workspace=i': 'isolated',
      'cancel x --sc': '--scope',
      'cancel --scope ': 'turn worker subtree',
      'plugin new ': 'adapter display',
      'rpc run/li': 'run/list',
      'show ': '',
    }))
      assert.equal(complete(`crewd ${line}`), expected, line);
    assert.deepEqual(box.processes(), []);
    const id = (await box.startStandIn('hello')).slice(0, 8);
    assert.deepEqual(['crewd send --timeout 5 ', `crewd send ${id} `].map(complete), [id, '']);
  });

  it('names the cause and the remedy of each misuse', async () => {
    for (const [args, message] of [
      [['frobnicate'], /no command "frobnicate"/],
      [['audit'], /crewd audit export/],
      [['mrege'], /Did you mean `crewd merge`/],
      [['brief', 'revsie'], /Did you mean `crewd brief revise`/],
      [['confg', 'print'], /Did you mean `crewd config print`/],
      [['config'], /config needs a second word\nUse `crewd config /],
      [['--repo', '.', 'runs'], /Flags follow the command/],
      [['stop', '--colour'], /no flag --colour\n/],
      [['note', 'ffff', '--prompt-file', 'a'], /did you mean --file/],
      [['runs', '--wacth'], /did you mean --watch/],
      [['run'], /run needs <adapter>/],
      [['run', 'standIn'], /give the text, or --prompt-file/],
      [['run', 'standIn', 'two', 'words'], /too many arguments/],
      [['run', 'standIn', 'a', '--colour'], /no flag --colour/],
      [['run', 'standIn', 'a', '--model'], /--model <name> needs its value/],
      [['run', 'standIn', 'a', '--timeout', 'soon'], /--timeout must be a number/],
      [['run', 'standIn', 'a', '--permission', 'all'], /must be one of readonly, default, max/],
      [['run', 'standIn', '--prompt-file', '/dev/zero'], /over the limit/],
      [['runs', '--repo', '/no/such/place'], /cannot use "\/no\/such\/place"/],
      [['show', 'ffff'], /no run's id starts with "ffff"/],
      [['rpc', 'run/list', '{oops'], /not a JSON object/],
    ]) {
      const { status, stdout, stderr } = await box.crewd(args);
      assert.deepEqual([status, stdout], [1, ''], args.join(' '));
      assert.match(stderr, message);
      assert.match(stderr, /^crewd: .+\n(?!This is unexpected).+\n$/);
    }
  });

  it('passes prompts on exactly, whatever they look like', async () => {
    const prompts = [['007'], ['--keep', '1e5'], ['--keep', 'true'], ['- a list'], ['--', '--json']];
    for (const args of prompts)
      assert.equal((await box.crewd(['run', 'standIn', ...args])).stdout, `echo: ${args.at(-1)}\n`);
    await box.crewd(['run', 'standIn', '--prompt-file', '-'], { input: Buffer.from('\ufeffПривет', 'utf16le') });
    assert.equal(box.logged('prompt').at(-1), 'Привет');
  });

  it('finds the repository from a directory inside it', async () => {
    const cwd = join(box.repository, 'deep/inside');
    mkdirSync(cwd, { recursive: true });
    const { stdout } = await box.crewd(['run', 'standIn', 'hello', '--detach'], { cwd });
    assert.equal((await box.json('wait', stdout.trim())).workspacePath, box.repository);
    assert.match(
      (await box.crewd(['runs'])).stdout,
      new RegExp(`^RUN .*\n${stdout.slice(0, 8)} +standIn +done +\\w+ +hello`),
    );
  });

  it("keeps a worker's escape sequences out of the terminal", async () => {
    const evil = '\x1b]0;owned\x07\x9b2J';
    const prompt = JSON.stringify([
      { emit: { type: 'toolStarted', callId: '1', name: 'x', detail: evil } },
      { say: evil },
    ]).replaceAll('\x9b', '\\u009b');
    const { stdout, stderr } = await box.crewd(['run', 'standIn', prompt]);
    assert.equal(stdout, '␛]0;owned␇\\x9b2J\n');
    const json = (await box.crewd(['result', (await box.json('runs')).runs[0].runId, '--json'])).stdout;
    assert.equal(JSON.parse(json).resultText, evil);
    assert.ok(['\x1b', '\x9b'].every((control) => !(stderr + json).includes(control)));
  });

  it('finishes a run as failed when its turn did not end normally', async () => {
    const prompt = JSON.stringify([{ emit: { type: 'turnEnded', outcome: 'quota', detail: 'no credit' } }]);
    const { status, stdout, stderr } = await box.crewd(['run', 'standIn', prompt]);
    assert.deepEqual([status, stdout], [1, '']);
    assert.match(stderr, /quota ran out: no credit/);
    assert.equal((await box.json('runs')).runs[0].state, 'failed');
  });

  it('cancels its run on Ctrl-C', async () => {
    const terminal = crewdInTerminal(box, ['run', 'standIn', '[{"until":"never"}]']);
    await terminal.shows(/working/);
    terminal.type('\x03');
    assert.equal(await terminal.exited, 1);
    assert.equal((await box.json('runs')).runs[0].state, 'cancelled');
    assert.deepEqual(box.processes(), [box.daemonPid()]);
  });

  it('asks for an approval on a terminal, where neither type-ahead nor Enter alone decides anything', async () => {
    const terminal = crewdInTerminal(box, ['run', 'standIn', '[{"until":"go","ask":"rm -r build"}]']);
    await terminal.shows(/working/);
    terminal.type('y\r');
    await terminal.shows(/\ny/);
    box.release('go');
    await terminal.shows(/needs you \(approval\): act rm -r build[^]*Approve\?/);
    terminal.type('\r');
    await terminal.shows(/Approve\?[^]*Approve\?/);
    terminal.type('n\r');
    assert.equal(await terminal.exited, 0);
    await terminal.shows(/decision: deny/);
  });

  it('attaches, resizes, detaches with Ctrl-], and leaves the worker alive', async () => {
    const { runId } = await box.json('run', 'standIn', 'hello', '--keep');
    const terminal = crewdInTerminal(box, ['attach', runId], { columns: 90, rows: 30 });
    await terminal.shows(/-{40}/);
    await until('the worker is resized', () => String(box.logged('size').at(-1)) === '90,30');
    terminal.type('typed\x1d');
    assert.equal(await terminal.exited, 0);
    const again = crewdInTerminal(box, ['attach', runId]);
    await again.shows(/> typed/);
    await box.json('finish', runId);
    assert.equal(await again.exited, 0);
    assert.match((await box.crewd(['attach', runId])).stderr, /has no live worker/);
  });
});
