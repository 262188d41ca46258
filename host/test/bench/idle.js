// The CPU that it takes to keep settled workers, the vendors' own apart.
import { setTimeout as sleep } from 'node:timers/promises';
import { now, sum } from './support/figures.js';
import { POLL_MS } from './support/poller.js';
import { keeperOf, plainStandIn, settledRuns, standInSandbox } from './support/stand-ins.js';
import { startTmux } from './support/tmux.js';
import { cpuMs, endedChildrenCpuMs } from './support/usage.js';

const WORKERS = 20;
/** V8 compacts a heap up to three times in the seconds after its process falls quiet. That is not idling. */
const SETTLE_MS = 20_000;
const POLLS = 10;

/** Of one core, in percent, for each way of reading CPU time. */
async function sharesDuring(work, ...readers) {
  const [before, startedAt] = [readers.map((read) => read()), now()];
  await work();
  return readers.map((read, index) => (100 * (read() - before[index])) / (now() - startedAt));
}

export async function idle({ size }) {
  const box = await standInSandbox();
  const pids = [box.daemonPid()];
  for (const run of await settledRuns(box, WORKERS)) pids.push(await keeperOf(box, run));
  const settled = sleep(SETTLE_MS);
  const tmux = await startTmux(box);
  const panes = [];
  while (panes.length < WORKERS) panes.push(await plainStandIn(tmux));

  const poll = async () => {
    for (let round = 0; round < POLLS; round++)
      await Promise.all([sleep(POLL_MS), ...panes.map((pane) => pane.capture())]);
  };
  const [poller] = await sharesDuring(poll, () => cpuMs(tmux.pid) + endedChildrenCpuMs());
  await settled;
  const [floor, crew] = await sharesDuring(
    () => sleep(size(10_000, 5_000)),
    () => cpuMs(tmux.pid),
    () => sum(pids.map(cpuMs)),
  );
  const percent = (share) => `${share.toFixed(2)}%`;
  return [
    {
      measure: `Idle CPU, ${WORKERS} settled workers`,
      target: 'under 1% of a core',
      floor: percent(floor),
      poller: percent(poller),
      crew: percent(crew),
      holds: crew < 1,
    },
  ];
}
