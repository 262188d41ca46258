// From starting a vendor to its first answer.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { VENDORS } from '../support/sandbox.js';
import { scoped } from './support/cleanup.js';
import { beyond, medians, ms, now } from './support/figures.js';
import { pollForAnswer } from './support/poller.js';
import { startTmux } from './support/tmux.js';
import { inTime, vendorSandbox } from './support/vendors.js';

const ALLOWANCE_MS = 250;
const GLANCE_MS = 3;

export async function whenShown(pane, { answered, answer }) {
  await answered;
  while (!(await pane.screen()).includes(answer)) await sleep(GLANCE_MS);
  return now();
}

async function measure(vendor, rounds) {
  const box = await vendorSandbox(vendor);
  const tmux = await startTmux(box);
  await box.connect();
  const inTmux = (whenSeen) => async () => {
    const turn = box.newTurn();
    const command = box.plainCommand(turn);
    const startedAt = now();
    const pane = await tmux.open(command);
    const seenAt = await inTime('answer', whenSeen(pane, turn));
    await pane.close();
    return seenAt - startedAt;
  };
  const { floor, poller, crew } = await medians(rounds, {
    floor: inTmux(whenShown),
    poller: inTmux((pane, { answer }) => pollForAnswer(pane, answer)),
    async crew() {
      const turn = box.newTurn();
      const startedAt = now();
      const command = box.start(['run', vendor, turn.prompt], { stdio: ['ignore', 'pipe', 'ignore'] });
      const ended = once(command, 'close');
      const [printed] = await inTime('answer', once(command.stdout, 'data'));
      const elapsed = now() - startedAt;
      assert.equal(String(printed).trim(), turn.answer);
      await ended;
      return elapsed;
    },
  });
  return {
    measure: `\`crewd run\` to first answer: ${vendor}`,
    target: `floor + ${ALLOWANCE_MS} ms`,
    floor: ms(floor),
    poller: ms(poller),
    crew: beyond(crew, floor),
    holds: crew <= floor + ALLOWANCE_MS,
  };
}

export async function launch({ size }) {
  const lines = [];
  for (const vendor of VENDORS) lines.push(await scoped(() => measure(vendor, size(5, 1))));
  return lines;
}
