import assert from 'node:assert/strict';
import { WorkerPty } from '../dist/keeper/worker-pty.js';
import { until } from './support/sandbox.js';

const SIZE = { columns: 80, rows: 24 };

function run(script) {
  const chunks = [];
  const spec = { program: '/bin/sh', args: ['-c', script], env: { PATH: process.env.PATH }, cwd: '/' };
  const pty = new WorkerPty(spec, SIZE, (chunk) => chunks.push(chunk));
  return { pty, output: () => Buffer.concat(chunks).toString('latin1') };
}

describe("a worker's terminal", () => {
  it('gives the last words of a worker that exits while its output is held back', async () => {
    const { pty, output } = run(String.raw`printf '%3000s\377 last words' ''`);
    pty.setPaused(true);
    assert.deepEqual(await pty.exited, { exitCode: 0, signal: null });
    assert.equal(output(), `${' '.repeat(3000)}\xff last words`);
  });

  it('erases a whole character from a line that is being read', async () => {
    const { pty, output } = run('echo ready; read line; echo "<$line>"');
    await until('it reads', () => output().includes('ready'));
    pty.write('aé\x7fb\r');
    await pty.exited;
    assert.match(output(), /<ab>/);
  });
});
