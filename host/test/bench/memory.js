// Resident memory of the daemon and of a keeper.
import { setTimeout as sleep } from 'node:timers/promises';
import { scoped } from './support/cleanup.js';
import { count, growthOf, mb } from './support/figures.js';
import { FLOOD, keeperOf, settledRuns, standInSandbox } from './support/stand-ins.js';
import { residentMb } from './support/usage.js';

const REST_MS = 1_000;
const FLOOD_MS = 6_000;
const FLOOD_SAMPLES = 30;

const atMost = (measure, limit, used) => ({ measure, target: mb(limit), crew: mb(used), holds: used <= limit });

async function withWorkers(number) {
  const box = await standInSandbox();
  await sleep(REST_MS);
  const idle = residentMb(box.daemonPid());
  const runs = await settledRuns(box, number);
  const busy = residentMb(box.daemonPid());
  const keepers = [];
  for (const run of runs) keepers.push(await keeperOf(box, run));
  const largest = Math.max(...keepers.map(residentMb));

  await box.act(runs[0].runId, FLOOD);
  const flooded = [];
  while (flooded.length < FLOOD_SAMPLES)
    flooded.push(await sleep(FLOOD_MS / FLOOD_SAMPLES).then(() => residentMb(keepers[0])));
  return [
    atMost('Memory: daemon, idle', 90, idle),
    atMost(`Memory: daemon, ${number} live runs`, 150, busy),
    atMost(`Memory: largest of ${number} keepers`, 60, largest),
    atMost('Memory: keeper in a flood, peak', 60, Math.max(...flooded)),
  ];
}

async function overTurns(turns) {
  const box = await standInSandbox();
  const run = await box.idleRun();
  const { runId } = run;
  const pids = { daemon: box.daemonPid(), keeper: await keeperOf(box, run) };
  const samples = { daemon: [], keeper: [] };
  const client = await box.connect();
  for (let turn = 0; turn < turns; turn++) {
    const { messageId } = await client.call('message/send', { runId, kind: 'followUp', payload: `Question ${turn}` });
    const { resultText } = await client.call('run/wait', { runId, messageId });
    if (resultText !== `echo: Question ${turn}`) throw new Error(`turn ${turn} was answered with ${resultText}`);
    for (const [name, pid] of Object.entries(pids)) samples[name].push(residentMb(pid));
  }
  const growth = Object.entries(samples).map(([name, used]) => {
    const { text, isFlat } = growthOf(used);
    return { measure: `Memory: ${name} over ${count(turns)} turns`, target: 'flat', crew: text, holds: isFlat };
  });
  return [...growth, atMost(`Memory: keeper in ${count(turns)} turns, peak`, 60, Math.max(...samples.keeper))];
}

export async function memory({ size }) {
  return [...(await scoped(() => withWorkers(size(100, 10)))), ...(await overTurns(size(1_000, 100)))];
}
