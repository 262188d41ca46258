// Joins TCP ports to unix sockets, which reach across network namespaces. Each argument is `FROM=TO`.
import { createConnection, createServer } from 'node:net';

const addressOf = (given) => (/^\d+$/.test(given) ? { port: Number(given), host: '127.0.0.1' } : { path: given });

/** Gives the server, with the sockets that are open. */
export function bridge(from, to) {
  const sockets = new Set();
  const server = createServer({ allowHalfOpen: true }, (near) => {
    const far = createConnection({ ...addressOf(to), allowHalfOpen: true });
    for (const [one, other] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(one);
      one.on('error', () => one.destroy()).on('close', () => (sockets.delete(one), other.destroySoon()));
      one.pipe(other);
    }
  });
  return Object.assign(server.listen(addressOf(from)), { drop: () => sockets.forEach((socket) => socket.destroy()) });
}

if (process.argv[1] === import.meta.filename) for (const pair of process.argv.slice(2)) bridge(...pair.split('='));
