// Tells which of a plan's tasks a branch has. It may have been rebased, squashed or reset, so no commit is known by its id.
import type { PlanTask } from '@crewd/protocol';
import type { Git } from '../../core/workspaces/git.js';
import { holds } from '../../core/workspaces/revisions.js';
import { holdsChange, pathsIn } from '../../core/workspaces/tree-merge.js';
import { listFiles } from '../landing/index.js';
import { isBusy, isDone, hasRunning, retire, unstarted, workersOf } from './task-states.js';
import type { TaskChanges } from './task-states.js';

/** How far back a branch is read. */
const MOST_COMMITS = 20_000;
const LOG = ['log', '--no-show-signature', '--no-notes', '-z'];

type Landed = NonNullable<PlanTask['landed']>;
type Surveyed = Pick<PlanTask, 'plan' | 'id' | 'promptHash'> & Partial<Pick<PlanTask, 'state' | 'landed' | 'runIds'>>;

/** By the tasks' ids. */
export interface Survey {
  /** Those that are not known to be done, and whose commits the branch has. */
  found: Map<string, Landed>;
  /** Those that had landed, as this commit, and that the branch lacks. */
  missing: Map<string, string>;
  /** Those that had landed, and of which that cannot be told. They stay done. */
  unsure: string[];
}

/** The line in a task's commits by which it is known without its journal, as after a restore or in another worktree. */
export function trailerOf({ plan, id, promptHash }: Surveyed): string {
  return `Crew-Task: ${plan}/${id} ${promptHash.slice(0, 8)}`;
}

/** Gives the newest commit that has each of Crew's trailers. */
async function readTrailers(git: Git, tip: string): Promise<Map<string, Landed>> {
  const oldest = await git.text('rev-list', `--skip=${MOST_COMMITS}`, '-1', tip, '--');
  const range = [tip, ...(oldest ? [`^${oldest}`] : []), '--'];
  const commits = await git.text(...LOG, '--format=%H %P%n%B', '-F', '--grep=Crew-Run: ', ...range);
  const entries = commits.split('\0').flatMap((text) => {
    const [commit = '', base = commit] = text.split(/\s/, 2).filter(Boolean);
    const runId = /Crew-Run: ([0-9a-f-]{36})/.exec(text)?.[1];
    const trailers = runId ? text.match(/Crew-Run: \S+|Crew-Task: \S+ \S+/g)! : [];
    return trailers.map((trailer) => [trailer, { runId: runId!, base, commit, commits: 1 }] as const);
  });
  return new Map(entries.toReversed());
}

/** Whether a branch holds a change. Undefined if that cannot be told, as once it was squashed and edited further. */
async function holdsWork(git: Git, tip: string, { base, commit }: Landed, all: Landed[]): Promise<boolean | undefined> {
  const change = { from: base, to: commit };
  if (!(await git.commitOf(commit))) return undefined;
  if (await holdsChange(git, change, tip)) return true;
  const since = [`-${MOST_COMMITS}`, tip, `^${base}`, '--'];
  const touched = new Set(await git.paths(...LOG, '--format=', '--name-only', '--no-renames', ...since));
  // A squash would have touched each of its files, except one that a later task had changed back.
  const paths = await pathsIn(git, change);
  let lacking = paths.filter((path) => !touched.has(path));
  for (const { commit: later } of lacking.length < paths.length ? all : []) {
    if (lacking.length === 0 || !(await holds(git, await git.commitOf(later), commit))) continue;
    const changed = new Set(await pathsIn(git, { from: base, to: later }));
    lacking = lacking.filter((path) => changed.has(path));
  }
  return lacking.length === 0 ? undefined : false;
}

export async function surveyBranch(git: Git, tip: string, tasks: Surveyed[]): Promise<Survey> {
  const survey: Survey = { found: new Map(), missing: new Map(), unsure: [] };
  const [named, all] = [await readTrailers(git, tip), tasks.flatMap(({ landed }) => landed ?? [])];
  for (const task of tasks) {
    const { id, state = 'waiting', landed, runIds = [] } = task;
    const trailers = [trailerOf(task), ...[...runIds, landed?.runId].map((runId) => `Crew-Run: ${runId}`)];
    const found = trailers.map((trailer) => named.get(trailer)).find(Boolean);
    if (found && !isDone({ state })) survey.found.set(id, found);
    if (found || !landed?.commits) continue;
    const isHeld = await holdsWork(git, tip, landed, all);
    if (isHeld === false) survey.missing.set(id, landed.commit);
    if (isHeld === undefined) survey.unsure.push(id);
  }
  return survey;
}

/** Gives the changes that make a task agree with its branch. One that has gone on since the survey is left alone. */
export function changesAfter({ found, missing }: Survey, task: PlanTask): TaskChanges {
  if (task.landed && missing.get(task.id) === task.landed.commit) return unstarted(task.terms);
  const landed = found.get(task.id);
  if (!landed || isDone(task) || isBusy(task) || hasRunning(task)) return {};
  const reason = 'the branch has it already';
  return { ...unstarted(task.terms), state: 'landed', reason, landed, ...retire(task, workersOf(task)) };
}

export function warningsOf({ found, missing, unsure }: Survey, onto: string): string[] {
  const notes: [string[], string][] = [
    [[...found.keys()], `${onto} has the commits of these already, so they count as done`],
    [[...missing.keys()], `${onto} lacks the work of these, so they are done again`],
    [
      unsure,
      `these stay done, though it cannot be told whether ${onto} still has their work; give one a new id to do it again`,
    ],
  ];
  return notes.flatMap(([ids, note]) => (ids.length > 0 ? `${note}: ${listFiles(ids)}` : []));
}
