import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { networkInterfaces } from 'node:os';

/** `ip` is often outside an ordinary user's PATH. */
const BRING_UP_LOOPBACK = 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"';

/** Whether this process can reach nothing but loopback. */
export function isOffline(): boolean {
  return Object.values(networkInterfaces()).every((addresses = []) => addresses.every(({ internal }) => internal));
}

/** The words that run a command in a network namespace with only loopback, where the system allows one. */
export function namespacePrefix(): string[] | undefined {
  const asUser = process.getuid!() === 0 ? [] : ['--map-current-user', '--keep-caps'];
  const args = ['--net', ...asUser, 'sh', '-c', BRING_UP_LOOPBACK, 'sh'];
  return spawnSync('unshare', [...args, 'true'], { stdio: 'ignore' }).status === 0 ? ['unshare', ...args] : undefined;
}

/** Runs a command on this terminal and resolves with its exit status. */
export async function runInForeground([program, ...args]: readonly string[]): Promise<number> {
  const child = spawn(program!, args, { stdio: 'inherit' });
  // The terminal sends Ctrl-C to the child too, which has its own cleaning up to do.
  process.on('SIGINT', () => undefined);
  process.on('SIGTERM', () => child.kill('SIGTERM'));
  const [status] = (await once(child, 'exit')) as [number | null];
  return status ?? 1;
}
