// What deleting a long history costs the daemon.
import { describeProcess } from '../../dist/system/processes.js';
import { count, ms } from './support/figures.js';
import { sandboxWithHistory } from './support/history.js';

async function cpuOfClean(runs) {
  const box = await sandboxWithHistory(runs);
  box.useStandIn({}, { retention: { maxRuns: 1 } });
  await box.connect();
  const { cpuMs } = describeProcess(box.daemonPid());
  const { runsPruned } = await box.call('retention/clean');
  if (runsPruned !== runs - 1) throw new Error(`${runsPruned} of ${runs} runs were pruned`);
  return describeProcess(box.daemonPid()).cpuMs - cpuMs;
}

export async function upkeep({ size }) {
  const runs = size(10_000, 1_000);
  return [{ measure: `The daemon's CPU for \`crewd clean\` of ${count(runs)} runs`, crew: ms(await cpuOfClean(runs)) }];
}
