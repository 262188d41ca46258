// The inbox's items for plans, and the notices that tell of them.
import { NIL_ID } from '@crewd/protocol';
import type { Envelope, Plan, PlanTask } from '@crewd/protocol';
import type { InboxEntry, Service } from '../../core/feature.js';
import { Journal } from '../../core/journal/journal.js';
import type { Records } from '../../core/journal/records.js';
import { service } from '../../system/injection.js';
import { Notifier } from '../inbox/index.js';
import { PlanStore } from './plan-store.js';
import { actionsForPlan, actionsForTask, openRunsOf } from './remedies.js';
import { PLAN_TABLE, PLAN_TASKS } from './tables.js';
import { isDone, workersOf } from './task-states.js';

/** The items about a task's runs that its plan sees to. */
const COVERED: InboxEntry['kind'][] = ['work', 'landing', 'report', 'quota', 'apiError'];

function ofPlan(plan: Plan): InboxEntry[] {
  const { planId: id, name, state, reason, updatedAt: since } = plan;
  if (reason === null) return [];
  const detail = state === 'needsYou' ? reason : `it is ${state}: ${reason}`;
  const actions = actionsForPlan(plan);
  return [{ id, kind: 'plan', runId: NIL_ID, subject: { taskId: NIL_ID, name }, since, detail, actions }];
}

function ofTask(records: Records, task: PlanTask): InboxEntry[] {
  const { taskId, plan, id, title, state, reason, authors, updatedAt: since } = task;
  // A worker's request has an item of its own.
  if (!task.isHalted && openRunsOf(records, task).some(({ attention }) => attention)) return [];
  const runId = authors.flatMap((author) => (author.runId && records.runs.find(author.runId)?.runId) || [])[0];
  return [
    {
      id: taskId,
      kind: 'planTask',
      runId: runId ?? NIL_ID,
      subject: { taskId, name: `${plan}/${id}`, title },
      since,
      detail: state === 'failed' ? `it failed: ${reason}` : reason!,
      actions: actionsForTask(records, task),
    },
  ];
}

export function planEntries(records: Records): InboxEntry[] {
  const tasks = records.table(PLAN_TASKS);
  return [
    ...records.table(PLAN_TABLE).all({ ended: false }).flatMap(ofPlan),
    ...[...tasks.all({ state: 'needsYou' }), ...tasks.all({ state: 'failed' })].flatMap((task) =>
      ofTask(records, task),
    ),
  ];
}

/** Whether a message is the prompt of an ended run that a plan has replaced, or will. */
function isAskedAgain(records: Records, messageId: string): boolean {
  const { kind, runId } = records.messages.get(messageId);
  const { taskId, completedAt } = records.runs.get(runId);
  const task = kind === 'assign' && completedAt !== null ? records.table(PLAN_TASKS).find(taskId) : undefined;
  if (!task) return false;
  return records.runs.last({ taskId })!.runId !== runId || workersOf(task).some((worker) => worker.runId === runId);
}

export function coversEntry(records: Records, { id, kind, runId }: InboxEntry): boolean {
  if (kind === 'unknownDelivery') return isAskedAgain(records, id);
  const task = COVERED.includes(kind) ? records.table(PLAN_TASKS).find(records.runs.get(runId).taskId) : undefined;
  if (!task) return false;
  return kind === 'quota' || task.retiredRunIds.includes(runId) || (!isDone(task) && task.state !== 'cancelled');
}

/** Tells `notify.command` of a task that has stopped, and of a plan that has. */
@service()
export class PlanNotices implements Service {
  /** What was last told, by a plan's name or a task's id. */
  private readonly told = new Map<string, string>();

  constructor(
    private readonly journal: Journal,
    private readonly store: PlanStore,
    private readonly notifier: Notifier,
  ) {}

  register(): void {
    this.journal.onCommit((envelopes) => envelopes.forEach((envelope) => this.consider(envelope)));
  }

  start(): void {
    for (const { name, state } of this.store.open()) this.told.set(name, state);
  }

  private consider(envelope: Envelope): void {
    const { event } = envelope;
    if (event.type === 'planEvent') {
      const { name, state, endedAt } = event.payload.plan;
      const fields = endedAt === null ? { event: 'attention', attention: 'plan' } : { event: 'planEnded' };
      const isNews = endedAt !== null || (state !== 'running' && state !== 'cancelled');
      if (this.isNew(name, isNews ? state : undefined)) this.notifier.post({ ...fields, plan: name, state }, envelope);
    }
    if (event.type !== 'planTaskEvent') return;
    const { taskId, plan, id: task, state, isHalted, runIds } = event.payload.task;
    const fields = { event: 'attention', attention: 'planTask', plan, task, taskId, runId: runIds.at(-1), state };
    if (this.isNew(taskId, isHalted && state !== 'cancelled' ? state : undefined)) this.notifier.post(fields, envelope);
  }

  private isNew(key: string, state: string | undefined): boolean {
    const before = this.told.get(key);
    if (state === undefined) this.told.delete(key);
    else this.told.set(key, state);
    return state !== undefined && state !== before;
  }
}
