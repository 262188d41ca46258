// Checks a plan's tasks against each other, and gives each its defaults.
import { LIMITS, RpcError } from '@crewd/protocol';
import type { Params, PlanTask } from '@crewd/protocol';
import { isRemote } from '../../core/runs/run-terms.js';
import { nearest } from '../../system/spelling.js';

export type Definition = Params<'plan/submit'>;
type Written = Definition['tasks'][number];
type Choices = NonNullable<Definition['defaults']>;

const DEFAULT_ATTEMPTS = 3;
const SHOWN_IDS = 10;

export interface DefinedTask extends Pick<PlanTask, 'id' | 'index' | 'after' | 'chain' | 'terms'> {
  prompt: string;
  title: string | undefined;
  /** Gives the JSON path at which one of its keys is set, which may be among the defaults. */
  pathOf(key: keyof Written): string;
}

export function badPlan(path: string, cause: string, remedy: string): RpcError {
  return new RpcError('bad_plan', cause, remedy, { path });
}

function requireKnownIds(tasks: Written[]): void {
  const ids = new Set<string>();
  for (const [index, { id }] of tasks.entries()) {
    if (ids.has(id)) throw badPlan(`$.tasks[${index}].id`, `two tasks have the id ${id}`, 'Give each its own.');
    ids.add(id);
  }
  for (const [index, { id, after }] of tasks.entries()) {
    const at = after?.findIndex((other) => !ids.has(other)) ?? -1;
    if (at === -1) continue;
    const meant = nearest(after![at]!, [...ids]);
    const remedy = meant ? `Did you mean ${meant}?` : 'Name the id of another task of this plan.';
    throw badPlan(
      `$.tasks[${index}].after[${at}]`,
      `task ${id} is after ${after![at]}, and there is no such task`,
      remedy,
    );
  }
}

/** `left` are the tasks that could not be put in order. Each is after another of them, or before one. */
function cycleError(tasks: Written[], left: Set<string>): RpcError {
  const byId = new Map(tasks.map((task) => [task.id, task]));
  const follower = new Map(
    tasks.flatMap(({ id, after }) => (left.has(id) ? after!.map((each) => [each, id] as const) : [])),
  );
  const visited = new Set<string>();
  let id = [...left][0]!;
  for (; !visited.has(id); id = follower.get(id)!) visited.add(id);
  const cycle = [id, ...[...visited].slice([...visited].indexOf(id)).toReversed()];
  const shown = cycle.length > SHOWN_IDS ? [...cycle.slice(0, SHOWN_IDS - 1), '…', id] : cycle;
  const path = `$.tasks[${tasks.indexOf(byId.get(id)!)}].after[${byId.get(id)!.after!.indexOf(cycle[1]!)}]`;
  return badPlan(path, `the tasks form a cycle: ${shown.join(' is after ')}`, 'Take one of those out of `after`.');
}

/** Gives, for each task, the length of the longest chain of tasks that begins with it. Refuses a cycle. */
export function chainsOf(tasks: Pick<Written, 'id' | 'after'>[]): Map<string, number> {
  const before = new Map(tasks.map(({ id, after }) => [id, new Set(after)]));
  const followers = new Map(tasks.map(({ id }) => [id, 0]));
  for (const ids of before.values()) for (const id of ids) followers.set(id, followers.get(id)! + 1);
  const chains = new Map(tasks.map(({ id }) => [id, 1]));
  const known = tasks.flatMap(({ id }) => (followers.get(id) === 0 ? id : []));
  for (const id of known) {
    for (const other of before.get(id)!) {
      chains.set(other, Math.max(chains.get(other)!, chains.get(id)! + 1));
      followers.set(other, followers.get(other)! - 1);
      if (followers.get(other) === 0) known.push(other);
    }
  }
  if (known.length === tasks.length) return chains;
  const left = new Set(tasks.flatMap(({ id }) => (followers.get(id)! > 0 ? id : [])));
  throw cycleError(
    tasks.map((task) => ({ prompt: '', ...task, after: task.after ?? [] })),
    left,
  );
}

function termsOf(
  task: Written,
  defaults: Choices,
  pathOf: DefinedTask['pathOf'],
  nameOf: (adapter: string) => string,
): PlanTask['terms'] {
  const chosen = { ...defaults, ...task };
  const namesOf = (adapters: string[] | null | undefined): string[] => (adapters ?? []).map(nameOf);
  // A task that names its adapter is not meant for the default candidates.
  const candidates = namesOf(task.adapter !== undefined && task.candidates === undefined ? null : chosen.candidates);
  const own = chosen.adapter === undefined ? undefined : nameOf(chosen.adapter);
  const adapters = candidates.length > 0 ? candidates : [own ?? []].flat();
  if (adapters.length === 0)
    throw badPlan(pathOf('id'), `task ${task.id} has no adapter`, 'Give it `adapter`, or set that under `defaults`.');
  // A model is one vendor's name, so the default one does not pass to a task that has another adapter.
  const isInherited = task.model === undefined;
  const isForOther = isInherited && defaults.adapter !== undefined && nameOf(defaults.adapter) !== own;
  const model = isForOther ? null : (chosen.model ?? null);
  if (model !== null && !isInherited && !adapters.includes(own!)) {
    const remedy = 'Set `adapter` to the candidate that the model is for.';
    throw badPlan(pathOf('model'), `task ${task.id} has a model, and does not say whose it is`, remedy);
  }
  const on = [...new Set([chosen.on ?? []].flat())];
  return {
    adapters,
    model: model === null || own === undefined ? null : { adapter: own, name: model },
    fallback: [...new Set(namesOf(chosen.fallback))],
    review: chosen.review ? nameOf(chosen.review) : null,
    attempts: chosen.attempts ?? DEFAULT_ATTEMPTS,
    pick: chosen.pick ?? 'person',
    permission: chosen.permission ?? null,
    dir: chosen.dir ?? null,
    onApproval: chosen.onApproval ?? null,
    ...(on.some(isRemote) && { on }),
  };
}

/** `nameOf` gives an adapter's own name for any of its names. */
export function defineTasks({ tasks, defaults = {} }: Definition, nameOf: (adapter: string) => string): DefinedTask[] {
  if (tasks.reduce((sum, { after }) => sum + (after?.length ?? 0), 0) > LIMITS.planLinks) {
    const remedy = 'Leave out those that follow from others: a task is also after whatever its own are after.';
    throw badPlan('$.tasks', `the \`after\` lists have over ${LIMITS.planLinks} entries in all`, remedy);
  }
  requireKnownIds(tasks);
  const chains = chainsOf(tasks);
  return tasks.map((task, index) => {
    const pathOf: DefinedTask['pathOf'] = (key) =>
      key in task || !(key in defaults) ? `$.tasks[${index}].${key}` : `$.defaults.${key}`;
    const { id, prompt, title, after } = task;
    const terms = termsOf(task, defaults, pathOf, nameOf);
    return { id, index, prompt, title, after: [...new Set(after)], chain: chains.get(id)!, terms, pathOf };
  });
}
