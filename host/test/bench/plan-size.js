// Whether a task costs the daemon more as its plan grows.
import { withPlans } from '../support/plans.js';
import { scoped, scopedSandbox } from './support/cleanup.js';
import { count, ms, times } from './support/figures.js';
import { cpuMs } from './support/usage.js';

/** Every third task is after an earlier one. Each lands a file of its own. */
async function cpuMsATask(size) {
  const box = withPlans(await scopedSandbox());
  const tasks = Array.from({ length: size }, (_, index) => ({
    id: `t${index}`,
    prompt: JSON.stringify([{ run: `mkdir -p d${index % 30}; touch d${index % 30}/t${index}` }]),
    after: index > 0 && index % 3 === 0 ? [`t${Math.floor(index / 2)}`] : [],
  }));
  const file = box.write('../units.json', JSON.stringify({ defaults: { adapter: 'standIn' }, tasks }));
  await box.connect();
  const before = cpuMs(box.daemonPid());
  await box.json('plan run', file);
  return (cpuMs(box.daemonPid()) - before) / size;
}

export async function planSize({ size }) {
  const [few, many] = [size(100, 10), size(1_000, 100)];
  const [small, large] = [await scoped(() => cpuMsATask(few)), await scoped(() => cpuMsATask(many))];
  return [
    {
      measure: `The daemon's CPU a task, in a plan of ${count(many)} against one of ${few}`,
      target: '2×',
      floor: ms(small),
      crew: `${times(large / small)} (${ms(large)})`,
      holds: large <= 2 * small,
    },
  ];
}
