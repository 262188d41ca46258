import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import type { AddressInfo } from 'node:net';
import { networkInterfaces } from 'node:os';

/** `ip` is often outside an ordinary user's PATH. */
const BRING_UP_LOOPBACK = 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"';

/** Whether this process can reach nothing but loopback. */
export function isOffline(): boolean {
  return Object.values(networkInterfaces()).every((addresses = []) => addresses.every(({ internal }) => internal));
}

/** Returns the command prefix for a network namespace with only loopback, or undefined if the system allows none. */
export function namespacePrefix(): string[] | undefined {
  const asUser = process.getuid!() === 0 ? [] : ['--map-current-user', '--keep-caps'];
  const args = ['--net', ...asUser, 'sh', '-c', BRING_UP_LOOPBACK, 'sh'];
  return spawnSync('unshare', [...args, 'true'], { stdio: 'ignore' }).status === 0 ? ['unshare', ...args] : undefined;
}

/** Runs a command on this terminal and resolves with its exit status. */
export async function runInForeground([program, ...args]: readonly string[]): Promise<number> {
  const child = spawn(program!, args, { stdio: 'inherit' });
  // Ignore Ctrl-C and wait for the child, which gets the signal too and must clean up.
  process.on('SIGINT', () => undefined);
  process.on('SIGTERM', () => child.kill('SIGTERM'));
  const [status] = (await once(child, 'exit')) as [number | null];
  return status ?? 1;
}

export interface RefusingProxy {
  /** Environment variables that send all traffic except loopback to the proxy. */
  env: Record<string, string>;
  close(): void;
}

/**
 * Starts a proxy that answers every request with 403, to block the network on systems without network namespaces. It
 * runs on all systems so that it is always tested.
 */
export async function startRefusingProxy(): Promise<RefusingProxy> {
  const server = createServer((socket) => {
    socket.on('error', () => socket.destroy());
    socket.once('data', () => socket.end('HTTP/1.1 403 Forbidden\r\nConnection: close\r\n\r\n'));
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const variables = { HTTP_PROXY: url, HTTPS_PROXY: url, ALL_PROXY: url, NO_PROXY: '127.0.0.1,localhost' };
  const inBothCases = Object.entries(variables).flatMap(([name, value]): [string, string][] => [
    [name, value],
    [name.toLowerCase(), value],
  ]);
  return { env: Object.fromEntries(inBothCases), close: () => void server.close() };
}
