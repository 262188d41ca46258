import { RpcError } from '@crewd/protocol';
import type { Params, PlanTask, Result, Run } from '@crewd/protocol';
import type { Service } from '../../core/feature.js';
import { Journal } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { Redactor } from '../../core/journal/redactor.js';
import { requireWorkerText } from '../../core/runs/text-limits.js';
import { Leases } from '../../core/workspaces/leases.js';
import { Measuring } from '../../core/workspaces/measuring.js';
import { service } from '../../system/injection.js';
import { WorkerRoutes } from '../worker-tools/index.js';
import { PlanStore } from './plan-store.js';
import { askAgain, halt, newWorker, retire } from './task-states.js';
import type { TaskChanges } from './task-states.js';

/** Has a task's work reviewed, and returns the findings to its author. */
@service()
export class Review implements Service {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly routes: WorkerRoutes,
    private readonly leases: Leases,
    private readonly measuring: Measuring,
    private readonly store: PlanStore,
  ) {}

  register(): void {
    this.routes.write('coordination/review', (params, run) => this.take(params, run));
  }

  /** The next step of a task whose author has answered. Work that changed nothing needs no review. */
  async begin(task: PlanTask): Promise<TaskChanges> {
    const { review: adapter } = task.terms;
    const landing = { stage: 'land', state: 'landing', reason: null } as const;
    if (adapter === null) return landing;
    const [author, briefRevision] = [task.authors[0]!, this.records.tasks.get(task.taskId).briefRevision!];
    const { tree, files } = await this.measuring.measure(this.leases.idle(author.leaseId!));
    if (files === 0) return { ...landing, review: null };
    // An approval also covers what the author then does about a conflict or a failed check.
    const isApproved = task.review?.verdict === 'approve' && task.review.briefRevision === briefRevision;
    if (isApproved && (task.review!.tree === tree || author.request === 'landing')) return landing;
    const review = { tree, briefRevision, verdict: null, findings: null };
    return { stage: 'review', state: 'reviewing', reason: null, review, reviewer: newWorker([adapter], 'review') };
  }

  /** The next step of a task that is in review. */
  async next(task: PlanTask): Promise<TaskChanges> {
    const [reviewer, { tree, verdict, findings }] = [task.reviewer!, task.review!];
    // A verdict stands even if its turn was then cut short.
    if (reviewer.state === 'running' || (reviewer.state === 'waiting' && verdict === null))
      return { state: 'reviewing', reason: reviewer.state === 'waiting' ? reviewer.note : null };
    const isAnswered = reviewer.state === 'answered';
    if (verdict === null && isAnswered && reviewer.request === 'review')
      return { reviewer: askAgain(reviewer, 'verdict') };
    const over = { stage: 'work', reviewer: null, ...retire(task, [reviewer]) } as const;
    if (verdict === null || reviewer.state === 'cancelled') {
      const reason = isAnswered ? 'its reviewer gave no verdict' : `its review did not end: ${reviewer.note}`;
      return { ...over, ...halt('needsYou', reason), review: { ...task.review!, verdict: null } };
    }
    if (verdict === 'approve') {
      const now = await this.measuring.measure(this.leases.idle(task.authors[0]!.leaseId!));
      if (now.tree === tree) return { ...over, stage: 'land', state: 'landing', reason: null };
      return {
        ...over,
        ...halt('needsYou', 'its files changed while they were reviewed'),
        review: { ...task.review!, verdict: null },
      };
    }
    const rejections = task.rejections + 1;
    if (rejections >= task.terms.attempts)
      return {
        ...over,
        rejections,
        ...halt(
          'needsYou',
          `its reviewer has rejected ${rejections === 1 ? 'its one attempt' : `all ${rejections} attempts`}: ${findings}`,
        ),
      };
    const authors = [askAgain(task.authors[0]!, 'findings')];
    return { ...over, rejections, authors, state: 'waiting', reason: `its reviewer rejected it: ${findings}` };
  }

  private take({ verdict, findings }: Params<'coordination/review'>, run: Run): Promise<Result<'coordination/review'>> {
    if (verdict === 'reject' || findings?.trim())
      requireWorkerText(findings ?? '', '$.findings', 'Say it more briefly.');
    return this.journal.commitReply((change) => {
      const task = this.store.findTask(run.taskId);
      if (task?.reviewer?.runId !== run.runId || task.reviewer.state !== 'running')
        throw new RpcError(
          'not_applicable',
          'you were not asked to review anything',
          'Say what you think in your answer.',
        );
      const review = {
        ...task.review!,
        verdict,
        findings: findings?.trim() ? this.redactor.text(findings) : null,
      };
      this.store.saveTask(change, task, { review });
      return { verdict };
    });
  }
}
