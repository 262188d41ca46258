import { EventEmitter, once } from 'node:events';
import { now } from './figures.js';

/** Subscribes as any client would, and keeps each turn end with the time it came and the text that came before it. */
export async function followTurns(client) {
  const ends = [];
  const arrivals = new EventEmitter();
  let text;
  await client.subscribe(client.session.nextSequence - 1, ({ event }) => {
    if (event.type === 'adapterMessageEvent') text = event.payload.text;
    if (event.type !== 'adapterTurnEvent') return;
    ends.push({ at: now(), text, outcome: event.payload.outcome });
    arrivals.emit('end', ends.at(-1));
  });
  return { ends, next: async () => (await once(arrivals, 'end'))[0] };
}
