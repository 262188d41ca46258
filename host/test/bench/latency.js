// The two ends of a turn: from a follow-up to the model's request, and from the model's last byte to the turn's end.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { VENDORS } from '../support/sandbox.js';
import { scoped } from './support/cleanup.js';
import { beyond, interleave, median, ms, now } from './support/figures.js';
import { POLL_MS, pollForAnswer } from './support/poller.js';
import { startTmux } from './support/tmux.js';
import { followTurns } from './support/turn-feed.js';
import { inTime, vendorSandbox } from './support/vendors.js';

const ALLOWANCE_MS = 25;
/** Lets a vendor finish drawing, so that it does not slow the other's next turn. */
const REST_MS = 100;

async function measure(vendor, rounds) {
  const box = await vendorSandbox(vendor);
  const opening = box.newTurn();
  const pane = await (await startTmux(box)).open(box.plainCommand(opening));
  await pollForAnswer(pane, opening.answer);
  const whenStored = await box.watchSession(opening);
  const { runId } = await box.json('run', vendor, box.newTurn().prompt, '--keep');
  const client = await box.connect();
  const turns = await followTurns(await box.connect());
  // Spread over the poller's period, so that the answer falls on every phase of its clock and of the vendor's.
  const turnOf = (round) => box.newTurn({ thinkMs: 100 + (POLL_MS * round) / rounds });

  const samples = await interleave(rounds, {
    async plain(round) {
      const turn = turnOf(round);
      const stored = whenStored(turn);
      const sentAt = now();
      await pane.submit(turn.prompt);
      const storedAt = await inTime('record', stored);
      await pollForAnswer(pane, turn.answer);
      return { asked: turn.askedAt - sentAt, ended: storedAt - turn.lastByteAt };
    },
    async polled(round) {
      const turn = turnOf(round);
      await pane.submit(turn.prompt);
      return { stable: (await pollForAnswer(pane, turn.answer)) - turn.lastByteAt };
    },
    async crew(round) {
      const turn = turnOf(round);
      const ending = turns.next();
      const sentAt = now();
      await client.call('message/send', { runId, kind: 'followUp', payload: turn.prompt });
      const { at, text } = await inTime('turn end', ending);
      assert.equal(text, turn.answer);
      await sleep(REST_MS);
      return { asked: turn.askedAt - sentAt, ended: at - turn.lastByteAt };
    },
  });
  const of = (side, key) => median(samples[side].map((sample) => sample[key]));
  const compare = (key) => ({
    floor: ms(of('plain', key)),
    crew: beyond(of('crew', key), of('plain', key)),
    holds: of('crew', key) <= of('plain', key) + ALLOWANCE_MS,
    target: `floor + ${ALLOWANCE_MS} ms`,
  });
  return [
    { measure: `Last byte to turn end: ${vendor}`, ...compare('ended'), poller: ms(of('polled', 'stable')) },
    { measure: `Follow-up to model request: ${vendor}`, ...compare('asked'), poller: 'as the floor' },
  ];
}

export async function latency({ size }) {
  const pairs = [];
  for (const vendor of VENDORS) pairs.push(await scoped(() => measure(vendor, size(13, 5))));
  return [...pairs.map(([ending]) => ending), ...pairs.map(([, followUp]) => followUp)];
}
