// From a key on a viewer's terminal to its echo there, while another worker floods its own terminal.
import { setTimeout as sleep } from 'node:timers/promises';
import { spawn } from 'node-pty';
import { CREWD, until } from '../support/sandbox.js';
import { defer } from './support/cleanup.js';
import { ms, percentile, timed } from './support/figures.js';
import { duringFlood, FLOOD, keeperOf, settledRuns, standInSandbox } from './support/stand-ins.js';
import { inTime } from './support/vendors.js';

/** Letters that no control sequence holds. They take turns, so that a late redraw is not taken for an echo. */
const KEYS = 'äéîõü';
const ERASE = '\x15';
const GAP_MS = 5;

async function echoP99(box, [program, ...args], keys) {
  const pty = spawn(program, args, { cols: 120, rows: 40, cwd: box.repository, env: box.env, name: 'xterm-256color' });
  defer(() => pty.kill());
  let shown = '';
  let onOutput;
  pty.onData((text) => {
    shown += text;
    onOutput?.();
  });
  await until('the composer is shown', () => shown.includes('-'.repeat(10)));
  const samples = [];
  while (samples.length < keys) {
    const key = KEYS[samples.length % KEYS.length];
    shown = '';
    const echoed = inTime('echo', new Promise((resolve) => (onOutput = () => shown.includes(key) && resolve())));
    samples.push(await timed(() => (pty.write(ERASE + key), echoed)));
    await sleep(GAP_MS);
  }
  return percentile(samples, 0.99);
}

export async function echo({ size }) {
  const keys = size(1_000, 200);
  const box = await standInSandbox();
  const [watched, flooding] = await settledRuns(box, 2);
  await box.act(flooding.runId, FLOOD);
  const crew = await duringFlood(await keeperOf(box, flooding), () =>
    echoP99(box, [...CREWD, 'attach', watched.runId], keys),
  );
  return [{ measure: 'Keystroke echo beside a flood, p99', crew: ms(crew) }];
}
