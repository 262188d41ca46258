// From starting a vendor to its first answer.
import { setTimeout as sleep } from 'node:timers/promises';
import { CREWD, VENDORS } from '../support/sandbox.js';
import { scoped } from './support/cleanup.js';
import { against, interleave, median, now } from './support/figures.js';
import { startTmux } from './support/tmux.js';
import { inTime, vendorSandbox, whenPrinted } from './support/vendors.js';

const GLANCE_MS = 3;
/** The time between two launches, in which the last one's processes end. */
const REST_MS = 1_500;

async function whenShown(pane, { answered, answer }) {
  await answered;
  while (!(await pane.screen()).includes(answer)) await sleep(GLANCE_MS);
  return now();
}

/** Turns the time at which each step ended into its length. */
function lengths(startedAt, ends) {
  const times = [startedAt, ...Object.values(ends)];
  const steps = Object.keys(ends).map((step, index) => [step, times[index + 1] - times[index]]);
  return { total: times.at(-1) - startedAt, ...Object.fromEntries(steps) };
}

function mediansOf(samples) {
  return Object.fromEntries(Object.keys(samples[0]).map((step) => [step, median(samples.map((one) => one[step]))]));
}

async function measure(vendor, rounds) {
  const box = await vendorSandbox(vendor);
  const tmux = await startTmux(box);
  await box.connect();
  const samples = await interleave(rounds, {
    async crew() {
      await sleep(REST_MS);
      const [turn, startedAt] = [box.newTurn(), now()];
      const printedAt = await whenPrinted(box, [...CREWD, 'run', vendor, turn.prompt], turn);
      const events = await box.events((await box.call('run/list')).runs.at(-1).runId);
      const at = (kind) =>
        Date.parse(events.find(({ event }) => event.payload.kind === kind).timestamp) - performance.timeOrigin;
      return lengths(startedAt, {
        'Crew: the command starts, and the run is stored': at('runQueued'),
        'Crew: the vendor is started': at('adapterProcessStarted'),
        'Crew: it is ready for a prompt': at('messageSent'),
        'Crew: it asks its model': turn.askedAt,
        'Crew: it records the answer, and that is printed': printedAt,
      });
    },
    async bare() {
      await sleep(REST_MS);
      const turn = box.newTurn();
      const [command, startedAt] = [box.plainCommand(turn), now()];
      const pane = await tmux.open(command);
      const shownAt = await inTime('answer', whenShown(pane, turn));
      await pane.close();
      return lengths(startedAt, {
        'Bare: it starts and asks its model': turn.askedAt,
        'Bare: it draws the answer': shownAt,
      });
    },
  });
  const [{ total: crew, ...own }, { total: baseline, ...bare }] = [samples.crew, samples.bare].map(mediansOf);
  const line = against(`\`crewd run\` to the answer: ${vendor}`, { baseline, of: 'the bare TUI', crew, most: 1.25 });
  return { ...line, vendor, steps: { ...own, ...bare } };
}

export async function launch({ size }) {
  const lines = [];
  for (const vendor of VENDORS) lines.push(await scoped(() => measure(vendor, size(7, 3))));
  return lines;
}
