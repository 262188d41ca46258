import { scopedSandbox } from './cleanup.js';
import { cpuMs } from './usage.js';

const ROOM = 200;
const FLOODED_SHARE = 0.2;

export async function standInSandbox() {
  const box = await scopedSandbox();
  box.useStandIn({}, { limits: { maxConcurrentWorkers: ROOM, maxLiveSessions: ROOM } });
  await box.connect();
  return box;
}

/** Live workers that have each had one turn, started two at a time. */
export async function settledRuns(box, number) {
  const runs = [];
  while (runs.length < number) runs.push(...(await Promise.all([box.idleRun(), box.idleRun()])));
  return runs;
}

export async function keeperOf(box, { runId }) {
  return box.keeperOf((await box.payloads(runId, 'adapterProcessEvent'))[0].pid);
}

/** A step in which a stand-in writes to its terminal as fast as that is read, until it is ended. */
export const FLOOD = { spawn: `exec yes ${'flood '.repeat(15)} > /dev/tty` };

/** Gives what `work` gives, if the process that reads the flood was kept busy meanwhile. */
export async function duringFlood(readerPid, work) {
  const [startedAt, before] = [Date.now(), cpuMs(readerPid)];
  const result = await work();
  const share = (cpuMs(readerPid) - before) / (Date.now() - startedAt);
  if (share < FLOODED_SHARE) throw new Error(`there was no flood: its reader used ${share.toFixed(2)} of a core`);
  return result;
}
