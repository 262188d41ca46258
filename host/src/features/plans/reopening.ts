import { RpcError } from '@crewd/protocol';
import type { Plan, PlanTask, PlanWorker } from '@crewd/protocol';
import { Records } from '../../core/journal/records.js';
import { ConnectedLeaders } from '../../core/rpc/actor.js';
import type { Actor } from '../../core/rpc/actor.js';
import { service } from '../../system/injection.js';
import { askAgain, hasRunning, isDone, retire, unstarted } from './task-states.js';
import type { TaskChanges } from './task-states.js';

/** Decides who may make a plan go on, and where each of its stopped tasks goes on from. */
@service()
export class Reopening {
  constructor(
    private readonly records: Records,
    private readonly leaders: ConnectedLeaders,
  ) {}

  /** Refuses a leader a person's plan, which may do more than a leader could, and that of another connected leader. */
  requireOwner({ name, requestedBy }: Plan, { role, id }: Actor): void {
    if (role === 'operator' || (requestedBy.role === 'leader' && requestedBy.id === id)) return;
    if (requestedBy.role === 'operator')
      throw new RpcError('not_allowed', `the plan ${name} is a person's`, 'Ask them, or use a plan of another name.');
    if (!this.leaders.has(requestedBy.id)) return;
    const cause = `the plan ${name} belongs to the leader ${requestedBy.id}, which is still connected`;
    throw new RpcError('not_owner', cause, 'Make the change from that leader, or with the crewd command.');
  }

  /** Gives a task that has stopped new attempts, from its files as they are. */
  changesFor(task: PlanTask, takesCancelled: boolean): TaskChanges {
    const staysCancelled = task.state === 'cancelled' && (!takesCancelled || hasRunning(task));
    if (!task.isHalted || isDone(task) || staysCancelled) return {};
    const fresh = unstarted(task.terms);
    const authors = task.authors.map((author, index) =>
      this.reopen(author, task, fresh.authors[task.authors.length > 1 ? index : 0]?.adapters ?? author.adapters),
    );
    const isNewWork = authors.some(({ state, request }) => state === 'waiting' && request === 'task');
    const isApproved = task.review?.verdict === 'approve' && !isNewWork;
    const keepsReview =
      isApproved || authors.some(({ state, request }) => state === 'waiting' && request === 'findings');
    return {
      ...fresh,
      state: authors.some(({ state }) => state !== 'waiting') ? 'running' : 'waiting',
      authors,
      review: keepsReview ? task.review : null,
      ...retire(task, [task.reviewer]),
    };
  }

  private reopen(author: PlanWorker, { taskId }: PlanTask, adapters: string[]): PlanWorker {
    if (author.state === 'running') return author;
    const { leaseId, request, note } = author;
    // A person who has released the workspace wants a new start.
    if (leaseId === null || (this.records.leases.find(leaseId)?.state ?? 'released') === 'released')
      return { ...askAgain(author, 'task'), adapters, leaseId: null, runId: null };
    // A person may have continued its conversation meanwhile.
    const last = this.records.runs.last({ leaseId })!;
    const known = { ...author, adapters, runId: last.runId, hasChanges: undefined, verificationId: undefined };
    if (last.completedAt === null) return { ...known, state: 'running' };
    const isOwn = last.runId === author.runId;
    if (isOwn && last.adoptedBriefRevision !== this.records.tasks.get(taskId).briefRevision)
      return askAgain(known, 'task');
    const hasAnswered = isOwn ? author.state === 'answered' : last.state === 'succeeded';
    return hasAnswered ? { ...known, state: 'answered', note: null } : askAgain(known, request, note);
  }
}
