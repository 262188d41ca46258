// A light client, so that the daemon is measured and not its client.
import { once } from 'node:events';
import { createConnection } from 'node:net';
import { readIdentity } from '@crewd/protocol';
import { initializeParams } from '../../support/raw-client.js';
import { defer } from './cleanup.js';

/** It has one call in flight at a time. */
async function connect(socketPath) {
  const socket = createConnection(socketPath).setEncoding('utf8');
  await once(socket, 'connect');
  defer(() => socket.destroy());
  let waiting;
  let unread = '';
  const client = {
    onEvent: () => undefined,
    call: (method, params) =>
      new Promise((resolve, reject) => {
        waiting = { resolve, reject };
        socket.write(`${JSON.stringify({ jsonrpc: '2.0', id: 1, method, params })}\n`);
      }),
  };
  socket.on('error', (error) => waiting?.reject(error));
  socket.on('data', (text) => {
    const lines = (unread + text).split('\n');
    unread = lines.pop();
    for (const { id, params, result, error } of lines.map((line) => JSON.parse(line))) {
      if (id === undefined) client.onEvent(params);
      else if (error) waiting.reject(new Error(error.message));
      else waiting.resolve(result);
    }
  });
  return client;
}

/** Starts the sandbox's daemon. */
export async function crewServer(box) {
  (await box.connect()).close();
  const { pid, socket_path: socketPath } = readIdentity(box.paths);
  return {
    pid,
    async connect() {
      const client = await connect(socketPath);
      await client.call('initialize', initializeParams());
      return client;
    },
  };
}
