import { once } from 'node:events';
import { createServer } from 'node:net';
import type { AddressInfo } from 'node:net';

export interface RefusingProxy {
  /** Variables that send all traffic but loopback's to it. */
  env: Record<string, string>;
  close(): void;
}

/** The guard for systems with no network namespaces. It is used everywhere, so that it is tested everywhere. */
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
