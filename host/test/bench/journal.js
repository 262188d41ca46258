// How fast events become durable, and how fast a subscriber is given a long history.
import { join } from 'node:path';
import { scoped, scopedSandbox } from './support/cleanup.js';
import { count, growthOf, medians, now, timed } from './support/figures.js';
import { sandboxWithHistory } from './support/history.js';
import { residentMb } from './support/usage.js';
import { bareServer, crewServer } from './support/wire.js';

const WRITERS = 50;
const SPELL_MS = 1_000;
const TITLE = 'A title that brings the event to about the size of an ordinary one. '.repeat(2);
const MEMORY_SAMPLES = 50;

/** Each writer has a connection of its own, and waits for one event to be durable before it sends the next. */
export async function writeRate(server, method) {
  const writers = await Promise.all(Array.from({ length: WRITERS }, () => server.connect()));
  let last = 0;
  return async () => {
    const [first, startedAt] = [last, now()];
    const write = async (writer) => {
      while (now() - startedAt < SPELL_MS) {
        const { sequence } = await writer.call(method, { title: TITLE });
        last = Math.max(last, sequence);
      }
    };
    await Promise.all(writers.map(write));
    return ((last - first) * 1000) / (now() - startedAt);
  };
}

async function writing(rounds) {
  const box = await scopedSandbox();
  const { floor, crew } = await medians(rounds, {
    floor: await writeRate(await bareServer(box, join(box.root, 'bare.db')), 'write'),
    crew: await writeRate(await crewServer(box), 'task/upsert'),
  });
  const line = { measure: `Durable events a second, ${WRITERS} writers`, floor: count(floor) };
  return [
    { ...line, target: '5,000', crew: count(crew), holds: crew >= 5_000 },
    { ...line, target: 'half the floor', crew: `${Math.round((100 * crew) / floor)}% of it`, holds: crew >= floor / 2 },
  ];
}

async function replayRate(server, method, events) {
  const client = await server.connect();
  const memory = [];
  let heard = 0;
  const heardAll = new Promise((resolve) => {
    client.onEvent = () => {
      if (++heard % Math.floor(events / MEMORY_SAMPLES) === 0) memory.push(residentMb(server.pid));
      if (heard === events) resolve();
    };
  });
  const elapsed = await timed(() => Promise.all([client.call(method, { afterSequence: 0 }), heardAll]));
  return { rate: (events * 1000) / elapsed, ...growthOf(memory) };
}

async function replaying(runs) {
  const box = await sandboxWithHistory(runs, 100);
  const floor = await scoped(async () =>
    replayRate(await bareServer(box, box.paths.database), 'replay', box.eventCount),
  );
  const crew = await replayRate(await crewServer(box), 'events/subscribe', box.eventCount);
  return {
    measure: `Replay of ${count(box.eventCount)} events, a second`,
    target: '100,000, flat memory',
    floor: `${count(floor.rate)}; ${floor.text}`,
    crew: `${count(crew.rate)}; ${crew.text}`,
    holds: crew.rate >= 100_000 && crew.isFlat,
  };
}

export async function journal({ size }) {
  return [...(await scoped(() => writing(size(5, 3)))), await replaying(size(10_000, 2_000))];
}
