// The module at `LaunchRequest.bridgeHelper`. It runs inside a vendor or its wrapper, under Node or Bun, and imports
// nothing of Crew.
import { createConnection } from 'node:net';
import type { Bridge } from '@crewd/protocol/plugin';

export default function connectBridge(path: string, onMessage: (message: unknown) => void): Bridge {
  const socket = createConnection(path).setEncoding('utf8').unref();
  // Splits lines by hand, because in some runtimes readline also ends a line at U+2028.
  let unfinished = '';
  socket.on('data', (text: string) => {
    const lines = text.split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop()!;
    for (const line of lines) onMessage(JSON.parse(line));
  });
  socket.on('error', () => socket.destroy());
  return {
    send(message: unknown): void {
      if (!socket.destroyed) socket.write(`${JSON.stringify(message)}\n`);
    },
    closed: new Promise((resolve) => socket.once('close', () => resolve())),
  };
}
