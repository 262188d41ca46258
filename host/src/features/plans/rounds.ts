import type { PlanTask } from '@crewd/protocol';
import { isReady, RANK, schedule } from '../queue/index.js';
import { isDone } from './task-states.js';

/** Gives the ids of the tasks that would start together, if each took as long. Those that are done are left out. */
export function roundsOf(tasks: PlanTask[], places: number): string[][] {
  const done = new Set(tasks.filter(isDone).map(({ id }) => id));
  const order = { rank: RANK.task, since: '', askedAt: '', after: [], done };
  const left = tasks.flatMap((task) =>
    done.has(task.id) ? [] : { ...order, task, chain: task.chain, adapters: [...task.terms.adapters] },
  );
  // The order is the same in every round, so it is found once.
  const waiting = new Set(schedule(left, Infinity, new Map()).map(({ item }) => item));
  const rounds: string[][] = [];
  while (waiting.size > 0) {
    const started: typeof left = [];
    let free = places;
    for (const item of waiting) {
      if (!isReady({ after: item.task.after, done })) continue;
      started.push(item);
      if ((free -= item.adapters.splice(0, free).length) === 0) break;
    }
    for (const item of started.filter(({ adapters }) => adapters.length === 0)) {
      waiting.delete(item);
      done.add(item.task.id);
    }
    rounds.push(started.map(({ task }) => task.id));
  }
  return rounds;
}
