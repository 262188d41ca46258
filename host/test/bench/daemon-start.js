// From starting `crewd serve` to its answer to `initialize`.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { connectIfRunning } from '@crewd/protocol';
import { count, medians, ms, now } from './support/figures.js';
import { sandboxWithHistory } from './support/history.js';

const CREDENTIALS = { client: { name: 'bench', version: '1' }, auth: { role: 'operator', instanceId: 'bench' } };
const RETRY_MS = 2;

async function timeStart(box) {
  const { paths } = box;
  const startedAt = now();
  const daemon = box.start(['serve'], { stdio: 'ignore' });
  let client;
  while (!(client = await connectIfRunning(paths, CREDENTIALS))) {
    if (daemon.exitCode !== null) throw new Error(`the daemon ended with ${daemon.exitCode}`);
    await sleep(RETRY_MS);
  }
  const elapsed = now() - startedAt;
  client.close();
  daemon.kill();
  await once(daemon, 'exit');
  return elapsed;
}

export async function daemonStart({ size }) {
  const box = await sandboxWithHistory(size(10_000, 500), 100);
  const { start } = await medians(size(11, 5), { start: () => timeStart(box) });
  return [{ measure: `Daemon start to first reply, ${count(box.eventCount)} events`, crew: ms(start) }];
}
