import type { PlanTask } from '@crewd/protocol';
import { RANK, schedule } from '../queue/index.js';
import { isDone } from './task-states.js';

/** Gives the ids of the tasks that would start together, if each took as long. Those that are done are left out. */
export function roundsOf(tasks: PlanTask[], places: number): string[][] {
  const done = new Set(tasks.filter(isDone).map(({ id }) => id));
  const order = { rank: RANK.task, since: '', askedAt: '', done };
  let waiting = tasks.flatMap(({ id, chain, after, terms }) =>
    done.has(id) ? [] : terms.adapters.map((adapter) => ({ ...order, id, chain, after, adapters: [adapter] })),
  );
  const rounds: string[][] = [];
  while (waiting.length > 0) {
    const started = new Set(schedule(waiting, places, new Map()).map(({ item }) => item));
    waiting = waiting.filter((item) => !started.has(item));
    const ids = [...new Set([...started].map(({ id }) => id))];
    for (const id of ids) if (!waiting.some((item) => item.id === id)) done.add(id);
    rounds.push(ids);
  }
  return rounds;
}
