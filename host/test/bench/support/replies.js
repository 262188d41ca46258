import { Worker } from 'node:worker_threads';
import { once } from 'node:events';
import { readIdentity } from '@crewd/protocol';
import { ms } from './figures.js';

const SLOWEST_MS = 100;

/** Runs in a thread of its own, so that what the benchmark itself does is not taken for the daemon's delay. */
const ASKER = `
  const { parentPort, workerData } = require('node:worker_threads');
  import(workerData.protocol).then(async ({ CrewClient }) => {
    const credentials = { client: { name: 'bench', version: '1' }, auth: { role: 'display', instanceId: 'bench' } };
    const client = await CrewClient.connect(workerData.socket, credentials);
    let [slowest, isOver] = [0, false];
    parentPort.once('message', () => (isOver = true));
    while (!isOver) {
      const startedAt = performance.now();
      await client.call('task/list', { limit: 1 });
      slowest = Math.max(slowest, performance.now() - startedAt);
      await new Promise((resolve) => setTimeout(resolve, 10));
    }
    client.close();
    parentPort.postMessage(slowest);
  });`;

/** Asks the daemon something every 10 ms. Gives a way to stop, which gives the line of the slowest reply. */
export function watchReplies(box) {
  const workerData = { socket: readIdentity(box.paths).socket_path, protocol: import.meta.resolve('@crewd/protocol') };
  const asker = new Worker(ASKER, { eval: true, workerData });
  asker.unref();
  return async (during) => {
    asker.postMessage('stop', []);
    const [slowest] = await once(asker, 'message');
    return {
      measure: `The daemon's slowest reply ${during}`,
      crew: ms(slowest),
      target: ms(SLOWEST_MS),
      holds: slowest <= SLOWEST_MS,
    };
  };
}
