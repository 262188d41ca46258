// A plan of stand-in tasks whose daemon is killed again and again.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import * as fc from 'fast-check';
import { withPlans } from './plans.js';
import { sandbox, until } from './sandbox.js';

const LONGEST_LIFE_MS = 1_500;

/**
 * Takes the first half with a `plan run` that waits, and the next quarter with `plan resume` after each kill. It stops
 * the daemon in the last quarter, and resumes the rest. Gives the number of kills.
 */
export async function killedPlan({ size, seed }) {
  const box = withPlans(await sandbox(), { verify: { command: 'test -e README.md' } });
  const numbers = fc.sample(fc.noBias(fc.nat(LONGEST_LIFE_MS)), { seed, numRuns: 10_000 });
  const [second, third] = [Math.floor(size / 2), Math.floor((size * 3) / 4)];
  const ids = Array.from({ length: size }, (_, index) => `t${index}`);
  const tasks = ids.map((id, index) => {
    const start = [third, second, 0].find((first) => index >= first);
    const after = [...ids.slice(0, start), ...(index > start && index % 3 === 0 ? [ids[numbers.pop() % index]] : [])];
    const needs = after.map((other) => `test -e ${other} && `).join('');
    const steps = [{ until: `part-${start}` }, { sleep: numbers.pop() % 300 }, { run: `${needs}echo done > ${id}` }];
    return { id, title: `Task ${index}`, prompt: JSON.stringify(steps), after };
  });
  const file = box.write('../units.json', JSON.stringify({ defaults: { adapter: 'standIn' }, tasks }));
  let [kills, lastLanded, killsThen] = [0, 0, 0];
  const landed = () => {
    const count = Number(box.sh('git rev-list --count main..crew/units'));
    if (count > lastLanded) [lastLanded, killsThen] = [count, kills];
    return count;
  };
  const kill = async () => {
    // Only a daemon that has answered is killed, so that its pid is known to be its own.
    await until('a daemon answers', () => box.call('runtime/status').catch(() => false));
    // Lives double while nothing lands. On a slow machine, `plan run` would otherwise give up on so many idle ones.
    await sleep(numbers.pop() + 50 * (2 ** (kills - killsThen) - 1));
    const { tasks: now } = await box.call('plan/status', { name: 'units' });
    const isStuck = kills - killsThen >= 10 || now.some(({ state }) => ['failed', 'needsYou'].includes(state));
    assert.ok(!isStuck, `the plan is stuck: ${JSON.stringify(now.filter(({ state }) => state !== 'landed'))}`);
    await box.killDaemon();
    kills++;
  };

  box.release('part-0');
  const watcher = box.start(['plan', 'run', file], { stdio: 'ignore' });
  await until('it has a branch', () => box.git('branch', '--list', 'crew/units'));
  while (landed() < second) {
    await kill();
    assert.equal(watcher.exitCode, null, 'the command that waits outlives every daemon');
  }
  watcher.kill('SIGKILL');
  box.release(`part-${second}`);
  while (landed() < third) await box.json('plan resume', 'units', '--detach').then(kill);
  await box.json('plan resume', 'units', '--detach');
  await until('a task is at work', async () =>
    (await box.call('plan/status', { name: 'units' })).tasks.slice(third).some(({ state }) => state === 'running'),
  );
  assert.equal((await box.crewd(['stop'])).status, 0);
  box.release(`part-${third}`);

  const plan = await box.json('plan resume', 'units');
  assert.deepEqual(new Set(plan.tasks.map(({ state }) => state)), new Set(['landed']));
  assert.deepEqual(box.subjects('main..crew/units').toSorted(), tasks.map(({ title }) => title).toSorted());
  assert.deepEqual(
    [box.leftovers(), await box.inbox(), (await box.call('run/list', { ended: false })).runs],
    [[], [], []],
  );
  await box.json('audit check', '--replay');
  return kills;
}
