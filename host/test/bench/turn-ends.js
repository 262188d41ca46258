// Whether each turn's end is called once, and rightly. The poller watches the same turns, through `crewd attach`.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CREWD, VENDORS } from '../support/sandbox.js';
import { sum } from './support/figures.js';
import { pollForAnswer, pollUntilStable } from './support/poller.js';
import { startTmux } from './support/tmux.js';
import { followTurns } from './support/turn-feed.js';
import { inTime, vendorSandbox } from './support/vendors.js';

/** Copilot's turns take twice as long as the others', so two sessions share them. */
const SESSIONS = [...VENDORS, 'copilot'];
/** Long enough for two of the poller's captures to fall inside. */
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

async function prepare(vendor) {
  const box = await vendorSandbox(vendor);
  box.write('notes/.keep', '');
  const opening = box.newTurn();
  const { runId } = await box.json('run', vendor, opening.prompt, '--keep');
  const pane = await (await startTmux(box)).open([...CREWD, 'attach', runId]);
  await pollForAnswer(pane, opening.answer);
  const client = await box.connect();
  return { box, runId, pane, client, feed: await followTurns(client) };
}

async function tally({ box, runId, pane, client, feed }, turns) {
  const crew = { wrong: 0, missed: 0, doubled: 0 };
  const poller = { wrong: 0, missed: 0 };
  const judge = (counts, turn, end, hasAnswer) => {
    if (!end) counts.missed++;
    else if (!(end.at >= turn.lastByteAt) || !hasAnswer) counts.wrong++;
  };
  for (let number = 0; number < turns; number++) {
    const turn = box.newTurn(shapeOf(number, box));
    const ending = inTime('turn end', feed.next()).catch(() => undefined);
    await client.call('message/send', { runId, kind: 'followUp', payload: turn.prompt });
    // A screen that does not show the prompt yet is not held against the poller.
    const [end, stable] = await Promise.all([ending, pollUntilStable(pane, (screen) => screen.includes(turn.prompt))]);
    judge(crew, turn, end, end?.outcome === 'normal' && end.text === turn.answer);
    judge(poller, turn, stable, stable?.screen.includes(turn.answer));
  }
  await sleep(LINGER_MS);
  crew.doubled = feed.ends.length - (turns - crew.missed);
  return { crew, poller };
}

function describe(sessions) {
  const faults = Object.keys(sessions[0]).map((fault) => [fault, sum(sessions.map((counts) => counts[fault]))]);
  return faults.flatMap(([fault, number]) => (number === 0 ? [] : `${number} ${fault}`)).join(', ') || '0';
}

export async function turnEnds({ size }) {
  const turns = size(200, 16);
  const stages = [];
  for (const vendor of SESSIONS) stages.push(await prepare(vendor));
  const shareOf = (vendor) => turns / SESSIONS.filter((each) => each === vendor).length;
  const tallies = await Promise.all(stages.map((stage, index) => tally(stage, shareOf(SESSIONS[index]))));
  return VENDORS.map((vendor) => {
    const own = tallies.filter((_, index) => SESSIONS[index] === vendor);
    return {
      measure: `Bad turn ends in ${turns}: ${vendor}`,
      target: '0',
      poller: describe(own.map(({ poller }) => poller)),
      crew: describe(own.map(({ crew }) => crew)),
      holds: own.every(({ crew }) => Object.values(crew).every((number) => number === 0)),
    };
  });
}
