import { once } from 'node:events';
import { createConnection } from 'node:net';
import { createInterface } from 'node:readline';
import { readIdentity } from '@crewd/protocol';

export const VERSION = { major: 1, minor: 0 };

export function initializeParams(role = 'operator', overrides = {}) {
  const client = { name: 'test', version: '1' };
  return { client, supported: { min: VERSION, max: VERSION }, auth: { role, instanceId: 'raw' }, ...overrides };
}

/** A connection that sends any bytes at all, as a client with bugs would. */
export async function rawClient(box) {
  const socket = createConnection(readIdentity(box.paths).socket_path);
  await once(socket, 'connect');
  const lines = createInterface({ input: socket.on('error', () => undefined) })[Symbol.asyncIterator]();
  const next = async () => JSON.parse((await lines.next()).value);
  const send = (text) => {
    socket.write(`${text}\n`);
    return next();
  };
  const call = (method, params) => send(JSON.stringify({ jsonrpc: '2.0', id: 1, method, params }));
  return { socket, next, send, call };
}
