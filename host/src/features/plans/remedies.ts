// The commands that make a plan or one of its tasks go on.
import { commandsFor } from '@crewd/protocol';
import type { Plan, PlanTask, Run } from '@crewd/protocol';
import type { Records } from '../../core/journal/records.js';
import { shortId } from '../../system/text.js';
import { workersOf } from './task-states.js';

/** The open runs of a task's workers. */
export function openRunsOf(records: Records, task: PlanTask): Run[] {
  return workersOf(task).flatMap(({ state, runId }) => (state === 'running' && records.runs.find(runId!)) || []);
}

export function commandsForPlan({ name, state, maxCostUsd, reason }: Plan): string[] {
  const resume = `crewd plan resume ${name}`;
  if (state === 'paused')
    return maxCostUsd === null ? [] : [`${resume} --max-cost-usd USD`, `crewd plan cancel ${name}`];
  return state === 'held' || (state === 'needsYou' && reason !== null) ? [resume, `crewd plan cancel ${name}`] : [];
}

export function commandsForTask(records: Records, task: PlanTask): string[] {
  const { plan, id, state, isHalted, authors } = task;
  if (state !== 'needsYou' && state !== 'failed') return [];
  if (!isHalted) {
    const runs = openRunsOf(records, task);
    const run = runs.find(({ attention }) => attention) ?? runs[0];
    if (run?.attention) return commandsFor(run.runId, run.attention);
    return run ? [`crewd send ${shortId(run.runId)} TEXT`, `crewd attach ${shortId(run.runId)}`] : [];
  }
  const [resume, cancel] = [`crewd plan resume ${plan}`, `crewd plan cancel ${plan} ${id}`];
  const answered = authors.filter((author) => author.state === 'answered').map(({ runId }) => shortId(runId!));
  if (answered.length === 0) return [resume, cancel];
  if (authors.length > 1) return [`crewd compare ${plan}/${id}`, ...answered.map((run) => `crewd pick ${run}`), cancel];
  return [resume, ...(state === 'failed' ? [] : [`crewd land ${answered[0]}`]), cancel];
}
