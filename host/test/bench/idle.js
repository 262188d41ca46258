// The CPU that it takes to keep settled workers, the vendors' own apart.
import { setTimeout as sleep } from 'node:timers/promises';
import { now, sum } from './support/figures.js';
import { keeperOf, settledRuns, standInSandbox } from './support/stand-ins.js';
import { cpuMs } from './support/usage.js';

const WORKERS = 20;
/** V8 compacts a heap up to three times in the seconds after its process falls quiet. That is not idling. */
const SETTLE_MS = 20_000;

export async function idle({ size }) {
  const box = await standInSandbox();
  const pids = [box.daemonPid()];
  for (const run of await settledRuns(box, WORKERS)) pids.push(await keeperOf(box, run));
  await sleep(SETTLE_MS);
  const [before, startedAt] = [sum(pids.map(cpuMs)), now()];
  await sleep(size(10_000, 5_000));
  const share = (100 * (sum(pids.map(cpuMs)) - before)) / (now() - startedAt);
  return [{ measure: `Idle CPU, ${WORKERS} waiting workers`, crew: `${share.toFixed(2)}% of a core` }];
}
