// Whether each turn's end is called once, and rightly, while every core is busy.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { followTurns } from './support/turn-feed.js';
import { inTime, vendorSandbox } from './support/vendors.js';
import { spawn } from 'node:child_process';
import { availableParallelism } from 'node:os';
import { defer } from './support/cleanup.js';

/** Each vendor by each way that it takes prompts. They run side by side. */
const SESSIONS = [
  ...['claude', 'codex', 'copilot'].flatMap((vendor) => ['channel', 'paste'].map((way) => ({ vendor, way }))),
  { vendor: 'omp', way: 'channel' },
  { vendor: 'gemini', way: 'ACP' },
];
/** Long enough for a screen to look finished. */
const PAUSE_MS = 700;
/** Time for a second end of the last turn to show. */
const LINGER_MS = 2_000;

/** Eight kinds of turn: three with a pause and three with tool calls. */
function shapeOf(number, box) {
  const write = (name) => box.tools.write(join(box.repository, `notes/${number}${name}.txt`), 'A note.\n');
  return [
    {},
    { thinkMs: PAUSE_MS },
    { before: [{ tool: write('a') }] },
    {},
    { stallMs: PAUSE_MS },
    { before: [{ tool: [write('a'), write('b')] }] },
    {},
    { before: [{ text: 'First a note.', tool: write('a') }], thinkMs: PAUSE_MS },
  ][number % 8];
}

async function open({ vendor, way }) {
  const box = await vendorSandbox(vendor);
  if (way !== 'ACP' && vendor !== 'omp') box.configure({ adapters: { [vendor]: { delivery: way } } });
  box.write('notes/.keep', '');
  const { runId } = await box.json('run', vendor, box.newTurn().prompt, '--keep');
  const client = await box.connect();
  return { box, runId, way, client, feed: await followTurns(client) };
}

async function tally({ box, runId, way, client, feed }, turns) {
  const faults = { wrong: 0, missed: 0, doubled: 0 };
  for (let number = 0; number < turns; number++) {
    const turn = box.newTurn(shapeOf(number, box));
    const ending = inTime('turn end', feed.next()).catch(() => undefined);
    await client.call('message/send', { runId, kind: 'followUp', payload: turn.prompt });
    const end = await ending;
    if (!end) faults.missed++;
    else if (!(end.at >= turn.lastByteAt) || end.outcome !== 'normal' || end.text !== turn.answer) faults.wrong++;
  }
  await sleep(LINGER_MS);
  faults.doubled = feed.ends.length - (turns - faults.missed);
  const { via = 'channel' } = (await client.call('run/get', { runId })).delivery ?? {};
  if (via !== (way === 'ACP' ? 'channel' : way)) throw new Error(`prompts were to go by ${way}, and went by ${via}`);
  return Object.entries(faults).flatMap(([fault, number]) => (number === 0 ? [] : `${number} ${fault}`));
}

export async function turnEnds({ size }) {
  const [turns, opened] = [size(200, 16), []];
  for (const session of SESSIONS) opened.push(await open(session));
  // These fill whatever time the vendors leave, as the last of them finish.
  for (let core = 0; core < availableParallelism(); core++) {
    const spinner = spawn('nice', ['sh', '-c', 'while :; do :; done']);
    defer(() => spinner.kill());
  }
  const tallies = await Promise.all(opened.map((session) => tally(session, turns)));
  return SESSIONS.map(({ vendor, way }, index) => ({
    measure: `Wrong turn ends in ${turns}: ${vendor}, by ${way}`,
    crew: tallies[index].join(', ') || '0',
    target: '0',
    holds: tallies[index].length === 0,
  }));
}
