// What follows from the record of a task or a plan alone.
import { LOCAL } from '@crewd/protocol';
import type { Config, Plan, PlanTask, PlanWorker, Redacted } from '@crewd/protocol';
import { STOPPED } from '../../core/jobs.js';
import { Records } from '../../core/journal/records.js';
import { expandMachines } from '../machines/index.js';

export const ALL_WAIT = 'as many workers wait for you as limits.maxLiveSessions allows; see `crewd inbox`';

/** Changes to a task. Its reason is redacted as it is stored. */
export type TaskChanges = Partial<Omit<PlanTask, 'reason'> & { reason: string | null }>;

export function isDone({ state }: Pick<PlanTask, 'state'>): boolean {
  return state === 'landed' || state === 'empty';
}

/** Whether it has ended with its work not done. */
export function isGivenUp({ state }: Pick<PlanTask, 'state'>): boolean {
  return state === 'failed' || state === 'blocked' || state === 'cancelled';
}

/** Whether a plan as a whole waits for `plan resume`. */
export function isHeld({ state, reason }: Pick<Plan, 'state' | 'reason'>): boolean {
  return state === 'held' || (state === 'needsYou' && reason !== null && reason !== ALL_WAIT);
}

export function workersOf({ authors, reviewer }: PlanTask): PlanWorker[] {
  return reviewer ? [...authors, reviewer] : authors;
}

export function hasBegun({ authors }: PlanTask): boolean {
  return authors.some(({ runId }) => runId !== null);
}

/** The workers that are to start once they have a place. */
export function waitingIn(task: PlanTask): PlanWorker[] {
  const isOver = isDone(task) || isGivenUp(task) || task.isHalted;
  return isOver ? [] : workersOf(task).filter(({ state }) => state === 'waiting');
}

export function hasRunning(task: PlanTask): boolean {
  return workersOf(task).some(({ state }) => state === 'running');
}

/** Whether something is being done for it, which needs no person and no place. */
export function isBusy(task: PlanTask): boolean {
  const { state, reviewer, retiredRunIds } = task;
  if (retiredRunIds.length > 0 || (state === 'cancelled' && hasRunning(task))) return true;
  return state === 'running' || state === 'landing' || (state === 'reviewing' && reviewer?.state !== 'waiting');
}

export function newWorker(adapters: string[], request: PlanWorker['request']): PlanWorker {
  return { adapters, request, state: 'waiting', runId: null, leaseId: null, note: null, apiErrors: 0 };
}

/** The worker, waiting to be asked something more in its workspace. */
export function askAgain(worker: PlanWorker, request: PlanWorker['request'], note: Redacted | null = null): PlanWorker {
  return { ...worker, request, state: 'waiting', note, apiErrors: 0 };
}

/** Gives the changes that put `next` in the place of one of a task's workers. */
export function replaceWorker(task: PlanTask, index: number, next: PlanWorker): Pick<PlanTask, 'authors' | 'reviewer'> {
  const { authors, reviewer } = task;
  return index < authors.length ? { authors: authors.with(index, next), reviewer } : { authors, reviewer: next };
}

export function halt(state: 'needsYou' | 'failed' | 'cancelled', reason: string | null): TaskChanges {
  return { state, reason, isHalted: true };
}

/** Who may do an author's part under these terms. With `keepsCurrent`, the one that has its conversation stays first. */
export function adaptersFor(
  { adapters, fallback }: PlanTask['terms'],
  author: Pick<PlanWorker, 'adapters'>,
  keepsCurrent: boolean,
): string[] {
  const own = author.adapters.find((adapter) => adapters.includes(adapter)) ?? adapters[0]!;
  const all = [own, ...fallback.filter((adapter) => !adapters.includes(adapter))];
  const current = author.adapters[0]!;
  return keepsCurrent && all.includes(current) ? [...new Set([current, ...all])] : all;
}

/** The progress of a task that nobody has worked on. */
export function unstarted(
  terms: PlanTask['terms'],
): Pick<
  PlanTask,
  | 'state'
  | 'reason'
  | 'isHalted'
  | 'stage'
  | 'authors'
  | 'reviewer'
  | 'review'
  | 'rejections'
  | 'failedLandings'
  | 'landed'
> {
  return {
    state: 'waiting',
    reason: null,
    isHalted: false,
    stage: 'work',
    authors: terms.adapters.map((adapter) => newWorker(adaptersFor(terms, { adapters: [adapter] }, false), 'task')),
    reviewer: null,
    review: null,
    rejections: 0,
    failedLandings: 0,
    landed: null,
  };
}

/** Gives the changes that have these workers' workspaces removed. */
export function retire({ retiredRunIds }: PlanTask, workers: (PlanWorker | null)[]): Pick<PlanTask, 'retiredRunIds'> {
  return { retiredRunIds: [...retiredRunIds, ...workers.flatMap((worker) => worker?.runId ?? [])] };
}

/**
 * Where a worker may start. One that has begun stays where its conversation and its files are, until a person cancels
 * its run. A reviewer works here, on the copy of the work.
 */
export function machinesFor(
  records: Records,
  task: PlanTask,
  worker: PlanWorker,
  config: Pick<Config, 'machines'>,
): string[] {
  if (worker === task.reviewer) return [LOCAL];
  const allowed = expandMachines(task.terms.on ?? [LOCAL], config);
  const last = worker.leaseId === null ? undefined : records.runs.last({ leaseId: worker.leaseId });
  const isFree = !last || (last.state === 'cancelled' && last.reason !== STOPPED);
  return !isFree && allowed.includes(last.machine ?? LOCAL) ? [last.machine ?? LOCAL] : allowed;
}
