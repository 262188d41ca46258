// Resident memory of the daemon and of a keeper.
import { setTimeout as sleep } from 'node:timers/promises';
import { crewdInTerminal } from '../support/terminal.js';
import { defer, scoped } from './support/cleanup.js';
import { count, growthOf } from './support/figures.js';
import { duringFlood, FLOOD, keeperOf, settledRuns, standInSandbox } from './support/stand-ins.js';
import { peakResidentMb, residentMb } from './support/usage.js';

const REST_MS = 1_000;
const FLOOD_MS = 20_000;

const figure = (measure, used) => ({ measure, crew: `${used.toFixed(1)} MB` });

async function floodWatched(box, { runId }, keeper) {
  const viewer = crewdInTerminal(box, ['attach', runId], { columns: 200, rows: 50 });
  defer(() => viewer.pty.kill());
  await viewer.shows(/-{10}/);
  await box.act(runId, FLOOD);
  await duringFlood(keeper, () => sleep(FLOOD_MS));
}

async function withWorkers(number) {
  const box = await standInSandbox();
  await sleep(REST_MS);
  const idle = residentMb(box.daemonPid());
  const runs = await settledRuns(box, number);
  const busy = residentMb(box.daemonPid());
  const keepers = [];
  for (const run of runs) keepers.push(await keeperOf(box, run));
  const largest = Math.max(...keepers.map(residentMb));
  await floodWatched(box, runs[0], keepers[0]);
  return [
    figure('Memory: daemon, idle', idle),
    figure(`Memory: daemon, ${number} live runs`, busy),
    figure(`Memory: largest of ${number} keepers`, largest),
    figure('Memory: watched keeper in a flood, peak', peakResidentMb(keepers[0])),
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
  return Object.entries(samples).map(([name, used]) => ({
    measure: `Memory: ${name} over ${count(turns)} turns`,
    crew: growthOf(used),
  }));
}

export async function memory({ size }) {
  return [...(await scoped(() => withWorkers(size(100, 10)))), ...(await overTurns(size(1_000, 100)))];
}
