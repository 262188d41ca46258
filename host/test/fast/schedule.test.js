import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { chainsOf } from '../../dist/features/plans/definition.js';
import { RANK, schedule } from '../../dist/features/queue/schedule.js';
import { holds } from '../support/fuzz.js';

const ADAPTERS = ['a', 'b', 'c'];
const [EARLIER, NOW, LATER] = ['2030-01-01', '2030-01-02', '2030-01-03'];

/** Tasks that are after earlier ones only, in any order. */
const TASKS = fc
  .array(
    fc.record({
      edges: fc.array(fc.nat(), { maxLength: 3 }),
      adapters: fc.shuffledSubarray(ADAPTERS, { minLength: 1 }),
      ticks: fc.integer({ min: 1, max: 4 }),
    }),
    { minLength: 1, maxLength: 30, size: 'max' },
  )
  .map((all) =>
    all.map(({ edges, ...rest }, index) => ({
      id: `t${index}`,
      after: index === 0 ? [] : edges.map((edge) => `t${edge % index}`),
      ...rest,
    })),
  )
  .chain((tasks) => fc.shuffledSubarray(tasks, { minLength: tasks.length }));

const waitingFor = (more) => ({
  rank: RANK.task,
  since: NOW,
  askedAt: NOW,
  chain: 1,
  after: [],
  done: new Set(),
  adapters: ['a'],
  ...more,
});

describe('the scheduler', () => {
  it('is never over the ceiling, never before a dependency, and never idle while a task is ready', () => {
    const outagesByTick = fc.array(fc.subarray(ADAPTERS), { maxLength: 12 });
    holds(300, TASKS, fc.integer({ min: 1, max: 6 }), outagesByTick, (tasks, ceiling, outByTick) => {
      const [chains, done] = [chainsOf(tasks), new Set()];
      let [waiting, running] = [tasks.map((task) => waitingFor({ ...task, chain: chains.get(task.id), done })), []];
      for (let tick = 0; done.size < tasks.length; tick++) {
        assert.ok(tick < 200, 'every task ends');
        const out = outByTick[tick] ?? [];
        const outages = new Map(out.map((adapter) => [adapter, { since: EARLIER, until: LATER }]));
        const started = schedule(Object.freeze(waiting), ceiling - running.length, outages);
        waiting = waiting.filter((item) => !started.some((start) => start.item === item));
        running.push(...started.map(({ item }) => ({ id: item.id, endsAt: tick + item.ticks })));

        assert.ok(running.length <= ceiling);
        for (const { item, adapter } of started) {
          assert.ok(item.after.every((id) => done.has(id)));
          assert.equal(adapter, item.adapters.filter((name) => !out.includes(name))[0]);
        }
        const ready = waiting.filter(
          ({ after, adapters }) => after.every((id) => done.has(id)) && adapters.some((name) => !out.includes(name)),
        );
        if (ready.length > 0) assert.equal(running.length, ceiling);
        for (const { item } of started) assert.ok(ready.every(({ chain }) => chain <= item.chain));

        for (const { id, endsAt } of running) if (endsAt === tick + 1) done.add(id);
        running = running.filter(({ id }) => !done.has(id));
      }
    });
  });

  it('counts the longest chain behind each task', () => {
    holds(100, TASKS, (tasks) => {
      const longest = (id) =>
        1 + Math.max(0, ...tasks.filter(({ after }) => after.includes(id)).map((each) => longest(each.id)));
      assert.deepEqual(chainsOf(tasks), new Map(tasks.map(({ id }) => [id, longest(id)])));
    });
  });

  it('names a real cycle, wherever it is', () => {
    holds(100, TASKS, fc.nat(), (tasks, at) => {
      const later = tasks[at % tasks.length];
      const closed = tasks.map((task) =>
        task.id === (later.after[0] ?? later.id) ? { ...task, after: [...task.after, later.id] } : task,
      );
      assert.throws(
        () => chainsOf(closed),
        ({ message, data }) => {
          const ids = message.split(': ')[1].split(' is after ');
          const [, index, place] = /(\d+)\D+(\d+)/.exec(data.path);
          assert.deepEqual([ids.at(-1), closed[index].id, closed[index].after[place]], [ids[0], ids[0], ids[1]]);
          return (
            ids.includes('…') ||
            ids.slice(1).every((id, before) => closed.find((task) => task.id === ids[before]).after.includes(id))
          );
        },
      );
    });
  });

  it('puts begun work first, then queued runs, then the tasks of the older plan', () => {
    const waiting = [
      waitingFor({ id: 'newer', since: LATER, chain: 9 }),
      waitingFor({ id: 'older' }),
      waitingFor({ id: 'older too' }),
      waitingFor({ id: 'run', rank: RANK.run, since: LATER }),
      waitingFor({ id: 'begun', rank: RANK.begun, since: LATER }),
    ];
    assert.deepEqual(
      schedule(waiting, 9, new Map()).map(({ item }) => item.id),
      ['begun', 'run', 'older', 'older too', 'newer'],
    );
  });

  it('tries an adapter with no known reset again only for what was asked since', () => {
    const outages = new Map([['a', { since: NOW, until: null }]]);
    const starts = (askedAt) => schedule([waitingFor({ askedAt })], 1, outages).length;
    assert.deepEqual([starts(EARLIER), starts(LATER)], [0, 1]);
  });
});

describe('the schedule over machines', () => {
  const places = (free, ...adapters) => ({ free, adapters });
  const chosen = (waiting, elsewhere) =>
    schedule(waiting, 1, new Map(), new Map(Object.entries(elsewhere))).map(({ adapter, machine }) => [
      adapter,
      machine,
    ]);

  it('spreads work by free places, and passes over a machine that lacks the adapter or is not reached', () => {
    const work = waitingFor({ adapters: ['a'], machines: ['local', 'big', 'bare', 'lost'] });
    assert.deepEqual(chosen([work, work, work, work], { big: places(2, 'a'), bare: places(9, 'b') }), [
      ['a', 'big'],
      ['a', undefined],
      ['a', 'big'],
    ]);
  });

  it('takes a fallback adapter only if no machine has the first', () => {
    const work = waitingFor({ adapters: ['a', 'b'], machines: ['one', 'two'] });
    assert.deepEqual(chosen([work], { one: places(0, 'a'), two: places(1, 'b') }), []);
    assert.deepEqual(chosen([work], { one: places(0, 'c'), two: places(1, 'b') }), [['b', 'two']]);
  });
});
