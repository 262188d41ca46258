// What makes a plan or one of its tasks go on.
import { action, ACTIONS, actionsFor, commandOf } from '@crewd/protocol';
import type { Action, Plan, PlanTask, Run } from '@crewd/protocol';
import type { Records } from '../../core/journal/records.js';
import { isHeld, workersOf } from './task-states.js';

/** The open runs of a task's workers. */
export function openRunsOf(records: Records, task: PlanTask): Run[] {
  return workersOf(task).flatMap(({ state, runId }) => (state === 'running' && records.runs.find(runId!)) || []);
}

export function withCommands(actions: Action[]): { actions: Action[]; commands: string[] } {
  return { actions, commands: actions.map((each) => commandOf(each)) };
}

export function actionsForPlan({ name, state, maxCostUsd, reason }: Plan): Action[] {
  const cancel = action('Cancel the plan', 'plan/cancel', { name });
  const raise = action('Set a higher budget', 'plan/resume', { name }, { input: 'maxCostUsd' });
  if (state === 'paused') return maxCostUsd === null ? [] : [raise, cancel];
  return isHeld({ state, reason }) ? [action('Resume', 'plan/resume', { name }), cancel] : [];
}

export function actionsForTask(records: Records, task: PlanTask): Action[] {
  const { taskId, plan: name, id, state, isHalted, authors } = task;
  if (state !== 'needsYou' && state !== 'failed') return [];
  if (!isHalted) {
    const runs = openRunsOf(records, task);
    const run = runs.find(({ attention }) => attention) ?? runs[0];
    if (run?.attention) return actionsFor(run.runId, run.attention);
    return run ? [ACTIONS.send(run.runId), ACTIONS.attach(run.runId)] : [];
  }
  const resume = action('Resume the plan', 'plan/resume', { name });
  const cancel = action('Cancel the task', 'plan/cancel', { name, ids: [id] });
  const answered = authors.filter(
    (author) => author.state === 'answered' && records.leases.find(author.leaseId!)?.state === 'active',
  );
  if (answered.length === 0) return [resume, cancel];
  if (authors.length === 1) return [resume, ...(state === 'failed' ? [] : [ACTIONS.land(answered[0]!.runId!)]), cancel];
  const picks = answered.map(({ runId, adapters }) => ({ ...ACTIONS.pick(runId!), label: `Pick ${adapters[0]}` }));
  return [action('Compare', 'task/compare', { taskId }, { subject: `${name}/${id}` }), ...picks, cancel];
}
