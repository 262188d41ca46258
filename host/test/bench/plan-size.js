// What a task of a large plan costs the daemon.
import { withPlans } from '../support/plans.js';
import { scopedSandbox } from './support/cleanup.js';
import { count, ms } from './support/figures.js';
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
  const tasks = size(200, 20);
  return [{ measure: `The daemon's CPU for a task, in a plan of ${count(tasks)}`, crew: ms(await cpuMsATask(tasks)) }];
}
