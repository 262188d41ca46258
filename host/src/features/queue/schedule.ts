// Decides what starts next. It is pure: all that it knows is in its arguments.
import { LOCAL } from '@crewd/protocol';
import type { FreePlaces } from '../machines/index.js';

/** An adapter's quota has run out. */
export interface Outage {
  since: string;
  /** Null if the vendor did not say. */
  until: string | null;
}

/** Work that has begun goes first, so that it ends. A single run comes next, since a person may be waiting for it. */
export const RANK = { begun: 0, run: 1, task: 2 } as const;

/** Something that needs a place for one worker. */
export interface Waiting {
  rank: (typeof RANK)[keyof typeof RANK];
  /** When its plan was first submitted. */
  since: string;
  /** The length of the longest chain of tasks that begins with it. */
  chain: number;
  /** What must be among `done` first. */
  after: readonly string[];
  done: ReadonlySet<string>;
  /** Who may do it, in order of preference. */
  adapters: readonly string[];
  /** Where it may run, if not only on this machine. */
  machines?: readonly string[];
  /** When a person last asked for it. */
  askedAt: string;
}

export type Outages = ReadonlyMap<string, Outage>;

/** The outage that keeps work from an adapter. One with no known end is tried again for whatever is asked after it. */
export function outageFor(
  { askedAt }: Pick<Waiting, 'askedAt'>,
  adapter: string,
  outages: Outages,
): Outage | undefined {
  const outage = outages.get(adapter);
  return outage && (outage.until !== null || outage.since >= askedAt) ? outage : undefined;
}

export function isReady({ after, done }: Pick<Waiting, 'after' | 'done'>): boolean {
  return after.every((id) => done.has(id));
}

/**
 * Chooses what takes the free places, with which adapter, and on which of the other machines if any. Equals keep the
 * order in which they are given. Of several machines, the one with the most free places is taken.
 */
export function schedule<Item extends Waiting>(
  waiting: readonly Item[],
  places: number,
  outages: Outages,
  elsewhere: ReadonlyMap<string, FreePlaces> = new Map(),
): { item: Item; adapter: string; machine?: string }[] {
  const free = new Map([[LOCAL, places], ...[...elsewhere].map(([name, each]) => [name, each.free] as const)]);
  // A machine that has not been reached may have any adapter.
  const mayHave = (machine: string, adapter: string): boolean =>
    elsewhere.get(machine)?.adapters.includes(adapter) ?? true;
  const byAge = (a: string, b: string): number => Number(a > b) - Number(a < b);
  const inOrder = waiting
    .filter(isReady)
    .toSorted((a, b) => a.rank - b.rank || byAge(a.since, b.since) || b.chain - a.chain);
  return inOrder.flatMap((item) => {
    const { machines = [LOCAL] } = item;
    const adapter = item.adapters.find(
      (name) => !outageFor(item, name, outages) && machines.some((machine) => mayHave(machine, name)),
    );
    const able = adapter === undefined ? [] : machines.filter((name) => free.get(name)! > 0 && mayHave(name, adapter));
    if (able.length === 0) return [];
    const machine = able.reduce((best, next) => (free.get(next)! > free.get(best)! ? next : best));
    free.set(machine, free.get(machine)! - 1);
    return { item, adapter: adapter!, ...(machine !== LOCAL && { machine }) };
  });
}

/** Says why none of these adapters can start, and whether that ends by itself. Undefined if one can. */
export function describeOutages(
  work: Pick<Waiting, 'askedAt' | 'adapters'>,
  outages: Outages,
): { reason: string; hasEnd: boolean } | undefined {
  const found = work.adapters.map((adapter) => outageFor(work, adapter, outages));
  if (found.includes(undefined)) return undefined;
  const [first] = found.flatMap((outage) => outage!.until ?? []).toSorted();
  const who = `${work.adapters.join(' and ')} ${work.adapters.length === 1 ? 'is' : 'are'} out of quota`;
  return { reason: first ? `${who} until ${first}` : `${who}, with no known reset`, hasEnd: first !== undefined };
}
