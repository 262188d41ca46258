// From starting `crewd serve` to its answer to `initialize`.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { connectIfRunning } from '@crewd/protocol';
import { count, medians, ms, now, runToEnd, timed, times } from './support/figures.js';
import { scopedSandbox } from './support/cleanup.js';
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
  const [fresh, old] = [await scopedSandbox(), await sandboxWithHistory(size(10_000, 500), 100)];
  const { node, empty, full } = await medians(size(11, 5), {
    node: () => timed(() => runToEnd([process.execPath, '-e', '0'], fresh)),
    empty: () => timeStart(fresh),
    full: () => timeStart(old),
  });
  const line = (journal, elapsed) => ({
    measure: `Daemon start to first reply, ${journal}`,
    target: '6× `node -e 0`',
    floor: ms(node),
    crew: `${ms(elapsed)} (${times(elapsed / node)})`,
    holds: elapsed <= 6 * node,
  });
  return [
    line('empty', empty),
    line(`${count(old.eventCount)} events`, full),
    {
      measure: 'Daemon start, full against empty',
      target: 'within 20%',
      crew: times(full / empty),
      holds: Math.max(full, empty) <= 1.2 * Math.min(full, empty),
    },
  ];
}
