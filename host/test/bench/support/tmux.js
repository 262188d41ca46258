import { execFile, spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { isAlive, until } from '../../support/sandbox.js';
import { defer } from './cleanup.js';

const CONFIG = `
set -g status off
set -g default-size 120x40
set -s escape-time 0
# With colours to report, tmux answers a vendor that would otherwise wait for them as it starts.
set -g window-style fg=#e5e5e5,bg=#000000
`;

const quoted = (word) => `'${word.replaceAll("'", `'"'"'`)}'`;

/** A tmux server of the sandbox's own. */
export async function startTmux(box) {
  const command = [
    'tmux',
    '-u',
    '-S',
    join(box.root, 'tmux.sock'),
    '-f',
    box.write(join(box.root, 'tmux.conf'), CONFIG),
  ];
  const options = { env: box.env, cwd: box.repository };
  const run = async (...args) => (await promisify(execFile)('tmux', [...command.slice(1), ...args], options)).stdout;
  const pid = Number(await run('new-session', '-d', '-s', 'control', '-P', '-F', '#{pid}', 'cat'));

  // The baseline gives its commands through a client that is already connected, so that it pays for no process.
  const control = spawn('tmux', [...command.slice(1), '-C', 'attach', '-t', 'control', '-f', 'no-output'], options);
  const waiting = [];
  let output = [];
  createInterface({ input: control.stdout }).on('line', (line) => {
    const [, mark] = /^%(begin|end|error) \d+ \d+ 1$/.exec(line) ?? [];
    if (mark === 'begin') output = [];
    else if (mark === undefined) output.push(line);
    else waiting.shift()[mark](output.join('\n'));
  });
  const tell = (...words) =>
    new Promise((end, error) => {
      waiting.push({ end, error });
      control.stdin.write(`${words.map(quoted).join(' ')}\n`);
    });
  defer(async () => {
    await run('kill-server');
    await until('tmux has ended', () => !isAlive(pid));
  });

  let opened = 0;
  async function open(program) {
    const name = `pane${++opened}`;
    const words = ['new-session', '-d', '-s', name, '-c', box.repository, '-P', '-F', '#{pane_pid}', ...program];
    const panePid = Number(await tell(...words));
    const close = async () => {
      if (isAlive(panePid)) process.kill(-panePid, 'SIGKILL');
      await until('the pane has ended', () => !isAlive(panePid));
    };
    defer(close);
    return {
      close,
      screen: () => tell('capture-pane', '-p', '-t', name),
    };
  }
  return { open };
}
