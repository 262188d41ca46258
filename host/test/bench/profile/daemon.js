import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readIdentity } from '@crewd/protocol';
import { CREWD, until } from '../../support/sandbox.js';

/** Starts the sandbox's daemon with flags for Node. Gives a way to end it. */
export async function serveWith(box, nodeFlags, env = {}) {
  const [node, script] = CREWD;
  const options = { cwd: box.repository, env: { ...box.env, ...env }, stdio: 'ignore' };
  const daemon = spawn(node, [...nodeFlags, script, 'serve'], options);
  await until('the daemon is up', () => readIdentity(box.paths)?.pid === daemon.pid);
  return () => daemon.kill() && once(daemon, 'exit');
}
