// Whether large jobs scale, and leave the daemon free to answer.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describeProcess } from '../../dist/system/processes.js';
import { meanwhile } from '../support/sandbox.js';
import { scoped, scopedSandbox } from './support/cleanup.js';
import { count, ms, timed, times } from './support/figures.js';
import { sandboxWithHistory } from './support/history.js';

const SLOWEST_REPLY_MS = 250;

async function cpuOfClean(runs) {
  const box = await sandboxWithHistory(runs);
  box.useStandIn({}, { retention: { maxRuns: 1 } });
  await box.connect();
  const { cpuMs } = describeProcess(box.daemonPid());
  const { runsPruned } = await box.call('retention/clean');
  if (runsPruned !== runs - 1) throw new Error(`${runsPruned} of ${runs} runs were pruned`);
  return describeProcess(box.daemonPid()).cpuMs - cpuMs;
}

async function slowestReplyInVerification(files) {
  const box = await scopedSandbox();
  box.useStandIn({}, { verify: { command: 'true' } });
  for (let file = 0; file < files; file++) {
    const directory = join(box.repository, `d${file % 500}`);
    mkdirSync(directory, { recursive: true });
    writeFileSync(join(directory, `f${file}`), String(file % 100));
  }
  box.git('add', '.');
  box.git('commit', '--quiet', '--message', 'Add many files');
  const [{ runId }, client] = [await box.idleRun(), await box.connect()];
  let slowest = 0;
  const ask = async () => {
    slowest = Math.max(slowest, await timed(() => client.call('run/get', { runId })));
    await sleep(10);
  };
  const { state } = await meanwhile(ask, box.call('workspace/verify', { runId }));
  if (state !== 'passed') throw new Error(`the verification ${state}`);
  return slowest;
}

export async function upkeep({ size }) {
  const [few, many] = [await scoped(() => cpuOfClean(1_000)), await scoped(() => cpuOfClean(10_000))];
  const files = size(50_000, 5_000);
  const slowest = await scoped(() => slowestReplyInVerification(files));
  return [
    {
      measure: 'CPU of `crewd clean`, 10,000 runs against 1,000',
      target: '12×',
      crew: `${times(many / few)} (${ms(many)})`,
      holds: many <= 12 * few,
    },
    {
      measure: `Slowest reply while ${count(files)} files are verified`,
      target: ms(SLOWEST_REPLY_MS),
      crew: ms(slowest),
      holds: slowest <= SLOWEST_REPLY_MS,
    },
  ];
}
