// What a durable write, a long listing and a keeper's memory are made of.
import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CREWD } from '../../support/sandbox.js';
import { writeRate } from '../journal.js';
import { floodWatched } from '../memory.js';
import { defer, scoped, scopedSandbox } from '../support/cleanup.js';
import { mb, medians, ms, runToEnd, sum, timed } from '../support/figures.js';
import { sandboxWithHistory } from '../support/history.js';
import { keeperOf, standInSandbox } from '../support/stand-ins.js';
import { statusMb } from '../support/usage.js';
import { crewServer } from '../support/wire.js';
import { serveWith } from './daemon.js';

const ROUNDS = 21;
const WRITE_SPELLS = 10;
const REST_MS = 1_000;
const OTHER_WORK = 'requests, checks and replies';
/** A sample goes to the innermost of these functions on its stack. */
const WRITE_PARTS = {
  sqliteTransaction: 'commit and savepoints',
  attempt: OTHER_WORK,
  store: 'storing the event',
  project: 'storing the task',
  detail: 'redaction',
  requireClean: 'redaction',
  '(garbage collector)': 'garbage collection',
  '(idle)': null,
  '(root)': OTHER_WORK,
};

function partsOf({ nodes, samples, timeDeltas }) {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  for (const node of nodes) for (const child of node.children ?? []) byId.get(child).parent = node;
  const partOf = ({ callFrame: { functionName }, parent }) =>
    Object.hasOwn(WRITE_PARTS, functionName) ? WRITE_PARTS[functionName] : partOf(parent);
  const spent = {};
  for (const [index, id] of samples.entries()) {
    const part = partOf(byId.get(id));
    if (part !== null) spent[part] = (spent[part] ?? 0) + timeDeltas[index];
  }
  return spent;
}

async function writes() {
  const box = await scopedSandbox();
  const stop = await serveWith(box, ['--cpu-prof', `--cpu-prof-dir=${box.root}`, '--cpu-prof-name=profile']);
  const spell = await writeRate(await crewServer(box), 'task/upsert');
  for (let done = 0; done < WRITE_SPELLS; done++) await spell();
  await stop();
  const spent = partsOf(JSON.parse(readFileSync(join(box.root, 'profile'), 'utf8')));
  const total = sum(Object.values(spent));
  return Object.entries(spent)
    .toSorted(([, a], [, b]) => b - a)
    .map(([part, time]) => [`Durable write: ${part}`, `${Math.round((100 * time) / total)}%`]);
}

async function listing() {
  const box = await sandboxWithHistory(1_000);
  const client = await box.connect();
  const timer = (command) => () => timed(() => runToEnd(command, box));
  const { node, status, list, runs } = await medians(ROUNDS, {
    node: timer([process.execPath, '-e', '0']),
    status: timer([...CREWD, 'status']),
    list: () => timed(() => client.call('run/overview', {})),
    runs: timer([...CREWD, 'runs']),
  });
  return [
    ['`crewd runs`: Node starts', ms(node)],
    ['`crewd runs`: loading and connecting, as `crewd status` does', ms(status - node)],
    ['`crewd runs`: `run/overview` of 1,000 runs', ms(list)],
    ['`crewd runs`: the rest, with laying out the table', ms(runs - status - list)],
  ];
}

async function keeperMemory() {
  const held = (what, pid) => [
    `Memory, files + own: ${what}`,
    `${statusMb(pid, 'RssFile').toFixed(0)} + ${mb(statusMb(pid, 'RssAnon'))}`,
  ];
  const box = await standInSandbox();
  const bare = spawn(process.execPath, ['-e', 'process.stdin.resume()'], { env: {} });
  defer(() => bare.kill());
  const run = await box.idleRun();
  const keeper = await keeperOf(box, run);
  await sleep(REST_MS);
  const atRest = [held('Node doing nothing', bare.pid), held('a keeper at rest', keeper)];
  await floodWatched(box, run, keeper);
  return [...atRest, held('a watched keeper in a flood', keeper)];
}

export async function shares() {
  console.error('Measuring writes, a listing and memory…');
  const rows = [['Part', 'Cost']];
  for (const measure of [writes, listing, keeperMemory]) rows.push(...(await scoped(measure)));
  return rows;
}
