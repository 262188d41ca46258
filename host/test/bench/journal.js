// How fast events become durable, and how fast a subscriber is given a long history.
import { scoped, scopedSandbox } from './support/cleanup.js';
import { count, growthOf, medians, now, timed } from './support/figures.js';
import { sandboxWithHistory } from './support/history.js';
import { residentMb } from './support/usage.js';
import { crewServer } from './support/wire.js';

const WRITERS = 50;
const SPELL_MS = 1_000;
const TITLE = 'A title that brings the event to about the size of an ordinary one. '.repeat(2);
const MEMORY_SAMPLES = 50;

/** Each writer has a connection of its own, and waits for one event to be durable before it sends the next. */
async function writeRate(server) {
  const writers = await Promise.all(Array.from({ length: WRITERS }, () => server.connect()));
  let last = 0;
  return async () => {
    const [first, startedAt] = [last, now()];
    const write = async (writer) => {
      while (now() - startedAt < SPELL_MS) {
        const { sequence } = await writer.call('task/upsert', { title: TITLE });
        last = Math.max(last, sequence);
      }
    };
    await Promise.all(writers.map(write));
    return ((last - first) * 1000) / (now() - startedAt);
  };
}

async function writing(rounds) {
  const { rate } = await medians(rounds, { rate: await writeRate(await crewServer(await scopedSandbox())) });
  return { measure: `Durable events a second, ${WRITERS} writers`, crew: count(rate) };
}

async function replaying(runs) {
  const box = await sandboxWithHistory(runs, 100);
  const [server, events, memory] = [await crewServer(box), box.eventCount, []];
  const client = await server.connect();
  let heard = 0;
  const heardAll = new Promise((resolve) => {
    client.onEvent = () => {
      if (++heard % Math.floor(events / MEMORY_SAMPLES) === 0) memory.push(residentMb(server.pid));
      if (heard === events) resolve();
    };
  });
  const elapsed = await timed(() => Promise.all([client.call('events/subscribe', { afterSequence: 0 }), heardAll]));
  return {
    measure: `Replay of ${count(events)} events`,
    crew: `${count((events * 1000) / elapsed)} a second, in ${growthOf(memory)}`,
  };
}

export async function journal({ size }) {
  return [await scoped(() => writing(size(5, 3))), await replaying(size(10_000, 2_000))];
}
