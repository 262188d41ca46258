import headless from '@xterm/headless';
import { spawn } from 'node-pty';
import { CREWD, until } from './sandbox.js';

/** Runs a command on a real PTY, in an emulated terminal that answers queries as a person's would. */
export function inTerminal(box, [program, ...args], { columns = 120, rows = 40, env } = {}) {
  const terminal = new headless.Terminal({ cols: columns, rows, allowProposedApi: true });
  const options = { cols: columns, rows, cwd: box.repository, env: { ...box.env, TERM: 'xterm-256color', ...env } };
  const pty = spawn(program, args, options);
  pty.onData((data) => terminal.write(data));
  terminal.onData((data) => pty.write(data));
  const text = () => {
    const buffer = terminal.buffer.active;
    return Array.from({ length: buffer.length }, (_, row) => buffer.getLine(row).translateToString(true)).join('\n');
  };
  return {
    pty,
    terminal,
    text,
    visibleText: () => text().split('\n').slice(-terminal.rows).join('\n'),
    type: (keys) => pty.write(keys),
    exited: new Promise((resolve) => pty.onExit(({ exitCode }) => resolve(exitCode))),
    shows: (pattern) =>
      until(`the terminal shows ${pattern}`, () => pattern.test(text())).catch((error) => {
        throw new Error(`${error.message}:\n${text().trim()}`);
      }),
  };
}

export function crewdInTerminal(box, args, options) {
  return inTerminal(box, [...CREWD, ...args], options);
}
