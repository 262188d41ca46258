// The steps of a launch and of a follow-up, from the journal's timestamps and the daemon's trace.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { VENDORS } from '../../support/sandbox.js';
import { whenShown } from '../launch.js';
import { scoped } from '../support/cleanup.js';
import { interleave, median, now } from '../support/figures.js';
import { pollForAnswer } from '../support/poller.js';
import { startTmux } from '../support/tmux.js';
import { inTime, vendorSandbox } from '../support/vendors.js';
import { serveWith } from './daemon.js';

const LAUNCHES = 9;
const FOLLOW_UPS = 21;
const REST_MS = 300;

const fromEpoch = (at) => at - performance.timeOrigin;

/** Turns the time at which each step ended into its length. */
function lengths(startedAt, ends) {
  const times = [startedAt, ...Object.values(ends)];
  return Object.fromEntries(Object.keys(ends).map((step, index) => [step, times[index + 1] - times[index]]));
}

async function medianSteps(rounds, samplers) {
  const ofSide = (samples) => Object.keys(samples[0]).map((step) => [step, median(samples.map((one) => one[step]))]);
  return Object.fromEntries(Object.values(await interleave(rounds, samplers)).flatMap(ofSide));
}

function launchSteps(vendor, box, tmux, actionsSince) {
  return medianSteps(LAUNCHES, {
    async crew() {
      const [turn, startedAt] = [box.newTurn(), now()];
      const command = box.start(['run', vendor, turn.prompt], { stdio: ['ignore', 'pipe', 'ignore'] });
      const ended = once(command, 'close');
      await inTime('answer', once(command.stdout, 'data'));
      const printedAt = now();
      await ended;
      const events = await box.events((await box.call('run/list')).runs.at(-1).runId);
      const at = (kind) => fromEpoch(Date.parse(events.find(({ event }) => event.payload.kind === kind).timestamp));
      return lengths(startedAt, {
        'Launch: the command starts, and the run is stored': at('runQueued'),
        'Launch: the keeper starts': at('adapterProcessStarted'),
        'Launch: the vendor gets ready for a prompt': at('messageSent'),
        'Launch: the prompt is handed over': actionsSince(startedAt).at(-1),
        'Launch: the vendor asks its model': turn.askedAt,
        'Launch: it records the answer, and that is printed': printedAt,
      });
    },
    async floor() {
      const [turn, startedAt] = [box.newTurn(), now()];
      const pane = await tmux.open(box.plainCommand(turn));
      const shownAt = await inTime('answer', whenShown(pane, turn));
      await pane.close();
      return lengths(startedAt, {
        'Its floor: the vendor starts and asks its model': turn.askedAt,
        'Its floor: the answer is on the screen': shownAt,
      });
    },
  });
}

async function followUpSteps(vendor, box, tmux, actionsSince) {
  const opening = box.newTurn();
  const pane = await tmux.open(box.plainCommand(opening));
  await pollForAnswer(pane, opening.answer);
  const { runId } = await box.json('run', vendor, box.newTurn().prompt, '--keep');
  const client = await box.connect();
  return medianSteps(FOLLOW_UPS, {
    async crew() {
      const [turn, startedAt] = [box.newTurn(), now()];
      const { messageId } = await client.call('message/send', { runId, kind: 'followUp', payload: turn.prompt });
      await client.call('run/wait', { runId, messageId });
      await sleep(REST_MS);
      const actions = actionsSince(startedAt);
      return lengths(startedAt, {
        'Follow-up: two commits, and the paste': actions[0],
        'Follow-up: the vendor draws it, and Enter': actions.at(-1),
        'Follow-up: the vendor asks its model': turn.askedAt,
      });
    },
    async floor() {
      const [turn, startedAt] = [box.newTurn(), now()];
      await pane.submit(turn.prompt);
      await pollForAnswer(pane, turn.answer);
      return { 'Its floor: paste and Enter at once, to the model': turn.askedAt - startedAt };
    },
  });
}

async function stepsOf(vendor) {
  const box = await vendorSandbox(vendor);
  const marks = join(box.root, 'marks');
  await serveWith(box, ['--import', new URL('trace-marks.js', import.meta.url).href], { TRACE_MARKS: marks });
  const actionsSince = (startedAt) =>
    readFileSync(marks, 'utf8')
      .split('\n')
      .map(fromEpoch)
      .filter((at) => at > startedAt);
  const setting = [vendor, box, await startTmux(box), actionsSince];
  return { ...(await launchSteps(...setting)), ...(await followUpSteps(...setting)) };
}

export async function steps() {
  const columns = [];
  for (const vendor of VENDORS) {
    console.error(`Timing ${vendor}…`);
    columns.push(await scoped(() => stepsOf(vendor)));
  }
  const rows = Object.keys(columns[0]).map((step) => [step, ...columns.map((column) => column[step].toFixed(0))]);
  return [['Step, in ms', ...VENDORS], ...rows];
}
