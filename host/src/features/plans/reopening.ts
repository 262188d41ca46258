import { existsSync } from 'node:fs';
import type { PlanTask, PlanWorker } from '@crewd/protocol';
import { Records } from '../../core/journal/records.js';
import { service } from '../../system/injection.js';
import { adaptersFor, askAgain, hasRunning, isDone, retire, unstarted } from './task-states.js';
import type { TaskChanges } from './task-states.js';

/** Decides where each stopped task of a plan goes on from. */
@service()
export class Reopening {
  constructor(private readonly records: Records) {}

  /** Gives a task that has stopped new attempts, from its files as they are. */
  changesFor(task: PlanTask, takesCancelled: boolean): TaskChanges {
    const staysCancelled = task.state === 'cancelled' && (!takesCancelled || hasRunning(task));
    const hasLostFiles = task.authors.some((author) => author.state === 'waiting' && this.hasLostFiles(author));
    if (!(task.isHalted || hasLostFiles) || isDone(task) || staysCancelled) return {};
    const authors = task.authors.map((author) => this.reopen(author, task));
    const isNewWork = authors.some(({ state, request }) => state === 'waiting' && request === 'task');
    return {
      ...unstarted(task.terms),
      state: authors.some(({ state }) => state !== 'waiting') ? 'running' : 'waiting',
      authors,
      review: isNewWork ? null : task.review,
      ...retire(task, [task.reviewer]),
    };
  }

  /** Whether its workspace has been released or deleted, or was in no backup. */
  hasLostFiles({ leaseId }: PlanWorker): boolean {
    if (leaseId === null) return false;
    const lease = this.records.leases.find(leaseId);
    return !lease || lease.state === 'released' || !existsSync(lease.path);
  }

  private reopen(author: PlanWorker, { terms }: PlanTask): PlanWorker {
    if (author.state === 'running') return author;
    const { leaseId, request, note } = author;
    if (leaseId === null || this.hasLostFiles(author))
      return { ...askAgain(author, 'task'), adapters: adaptersFor(terms, author, false), leaseId: null, runId: null };
    // A person may have continued its conversation meanwhile.
    const last = this.records.runs.last({ leaseId })!;
    const adapters = adaptersFor(terms, author, true);
    const known = { ...author, adapters, runId: last.runId, hasChanges: undefined, verificationId: undefined };
    if (last.completedAt === null) return { ...known, state: 'running' };
    const hasAnswered = last.runId === author.runId ? author.state === 'answered' : last.state === 'succeeded';
    return hasAnswered ? { ...known, state: 'answered', note: null } : askAgain(known, request, note);
  }
}
