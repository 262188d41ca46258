import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { auditCheckout, auditRecords, findLeaks, windDown } from './audit.js';
import { Killer } from './killer.js';
import { Subscriber } from './subscriber.js';
import { Workload } from './workload.js';

const LANES = 3;
/** Writes down each tree that it passes. */
const CHECK = 'sleep 0.2; git rev-parse HEAD^{tree} >> ~/passed';
const PATIENCE_KILLS = 150;

/** Numbers from 0 up to 1. The seed fixes each stream's choices; what they hit still depends on the machine's timing. */
function randomStream(...name) {
  let drawn = 0;
  const next = () =>
    createHash('sha256')
      .update(`${name.join('/')}/${drawn++}`)
      .digest()
      .readUInt32BE() /
    2 ** 32;
  return Object.assign(next, { pick: (items) => items[Math.floor(next() * items.length)] });
}

export async function runChaos(box, { seed, kills, onKill }) {
  box.useStandIn(
    {},
    { limits: { maxConcurrentWorkers: 64 }, display: { backend: 'hidden' }, verify: { command: CHECK } },
  );
  const startedAt = Date.now();
  const workload = new Workload(box);
  const subscribers = [new Subscriber(box), new Subscriber(box)];
  const killer = new Killer(box, randomStream(seed, 'killer'), workload, subscribers);
  const lanes = Array.from({ length: LANES }, (_, lane) => workload.runLane(lane, randomStream(seed, 'lane', lane)));
  // Kills that hit no real work would prove nothing, so a short run goes on until there has been some.
  const hasWorked = () =>
    ['turn', 'approval', 'merge', 'landing'].every((type) => workload.acknowledged.some((ack) => ack.type === type));
  while (killer.total < (hasWorked() ? kills : kills + PATIENCE_KILLS) && workload.violations.length === 0) {
    if (await killer.strike()) onKill?.(killer.total);
  }
  if (!hasWorked()) workload.violations.push('no turn, approval, merge or landing got through');
  workload.isEnding = true;
  await Promise.all(lanes);
  await workload.adoptLastStrays();

  const violations = [...workload.violations, ...(await windDown(box))];
  const events = await box.events();
  for (const subscriber of subscribers) violations.push(...(await subscriber.compareWith(events)));
  violations.push(...(await auditRecords(box, events, workload.acknowledged, killer.harmed)));
  violations.push(...auditCheckout(box, workload.acknowledged));
  await box.crewd(['stop']);
  for (let tries = 0; tries < 50 && findLeaks(box).length > 0; tries++) await sleep(200);
  violations.push(...findLeaks(box));

  const count = (type, holds = () => true) =>
    events.filter(({ event }) => event.type === type && holds(event.payload)).length;
  const counts = {
    kills: killer.counts,
    restarts: count('runtimeStopping', ({ restarting }) => restarting),
    runs: count('runEvent', ({ state }) => state === 'queued'),
    turns: count('adapterTurnEvent'),
    approvals: count('approvalEvent', ({ decision }) => decision === 'approve'),
    merges: count('workspaceEvent', ({ kind }) => kind === 'applyCompleted'),
    landings: workload.acknowledged.filter(({ type }) => type === 'landing').length,
    acknowledged: workload.acknowledged.length,
    events: events.length,
    seconds: Math.round((Date.now() - startedAt) / 1000),
  };
  return { counts, violations };
}
