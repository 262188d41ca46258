// Whether a list slows as machines are added.
import { addMachine } from '../support/machines.js';
import { CREWD } from '../support/sandbox.js';
import { defer, scopedSandbox } from './support/cleanup.js';
import { against, medians, runToEnd, timed } from './support/figures.js';

const DELAY_MS = 100;

/** Each machine has a daemon of its own, a link that is open, and a worker in the middle of a turn. */
async function sandboxWithMachines(number) {
  const box = await scopedSandbox();
  const keep = (machine) => (defer(() => box.stopDaemon().then(() => machine.dispose())), machine);
  for (let index = 0; index < number; index++) {
    await addMachine(box, `m${index}`, { delayMs: DELAY_MS, keep });
    const runId = await box.startStandIn([{ sleep: 3_600_000 }], { on: `m${index}` });
    await box.runWhen(runId, 'it works', ({ state }) => state === 'working');
  }
  return box;
}

export async function machines({ size }) {
  const number = size(20, 3);
  const [single, several] = [await sandboxWithMachines(1), await sandboxWithMachines(number)];
  const timer = (box) => () => timed(() => runToEnd([...CREWD, 'runs'], box));
  const { one, many } = await medians(size(21, 5), { one: timer(single), many: timer(several) });
  return [
    against(`\`crewd runs\` with ${number} machines, ${DELAY_MS} ms away`, {
      baseline: one,
      of: 'with one',
      crew: many,
      most: 2,
    }),
  ];
}
