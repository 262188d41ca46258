import { titleFrom } from '@crewd/protocol';
import type { Landing, Plan, PlanTask } from '@crewd/protocol';
import { Records } from '../../core/journal/records.js';
import { service } from '../../system/injection.js';
import { shortId } from '../../system/text.js';
import { isLanded, LandingMethods, LANDINGS, WorkspaceMove } from '../landing/index.js';
import { trailerOf } from './branch-survey.js';
import { PlanStore } from './plan-store.js';
import { askAgain, halt, retire, workersOf } from './task-states.js';
import type { TaskChanges } from './task-states.js';

/** The task was cancelled or edited as its work was about to be queued. */
class WithdrawnError extends Error {}

/**
 * Lands a task's work, and returns a conflict or a failed check to its author. The plan does that in place of the merge
 * queue, so that the author's next turn waits for a place, a quota and the budget like any other.
 */
@service()
export class TaskLanding {
  constructor(
    private readonly records: Records,
    private readonly landings: LandingMethods,
    private readonly move: WorkspaceMove,
    private readonly store: PlanStore,
  ) {}

  /** The latest landing on the plan's branch that has not been acted on, whether the plan or a person asked for it. */
  find({ onto }: Plan, { authors, landingId }: PlanTask): Landing | undefined {
    const latest = authors.flatMap(({ leaseId }) => (leaseId && this.records.table(LANDINGS).last({ leaseId })) || []);
    const fresh = latest.filter((landing) => landing.onto === onto && landing.landingId !== landingId);
    return fresh.find(({ state }) => isLanded(state)) ?? fresh.find(({ endedAt }) => endedAt === null) ?? fresh[0];
  }

  /** Ends a task whose work is on the branch. */
  complete(task: PlanTask, { landingId, runId, leaseId, state, candidate, commits, reason }: Landing): TaskChanges {
    const answer = titleFrom(this.records.lastTurnOf(this.records.runs.get(runId))?.lastText ?? '');
    const author = task.authors.find((each) => each.leaseId === leaseId)!;
    return {
      state: state as 'landed' | 'empty',
      reason: reason ?? (state === 'empty' ? `it changed nothing${answer && `, and said: ${answer}`}` : null),
      isHalted: false,
      landingId,
      landed: { runId, base: candidate!.parent, commit: candidate!.commit, commits: commits.length },
      authors: [{ ...author, state: 'answered' }],
      reviewer: null,
      ...retire(
        task,
        workersOf(task).filter((worker) => worker !== author),
      ),
    };
  }

  /** The next step of a task whose work is to land. `landing` is what `find` gave. */
  async next(plan: Plan, task: PlanTask, landing: Landing | undefined): Promise<TaskChanges> {
    if (!landing) return this.queue(plan, task);
    const { landingId, state, reason, log, conflicts } = landing;
    const isTheWork = state === 'conflict' ? conflicts.length > 0 : state === 'failed' && log !== null;
    if (!isTheWork) return { landingId, ...halt('needsYou', reason ?? 'its landing was cancelled') };
    const failedLandings = task.failedLandings + 1;
    if (failedLandings >= task.terms.attempts) {
      const lastLine = log?.trimEnd().split('\n').at(-1);
      const attempts = failedLandings > 1 ? `after ${failedLandings} attempts, ` : '';
      const where = log === null ? '' : ` (see \`crewd show ${shortId(landing.runId)}\`)`;
      return {
        landingId,
        failedLandings,
        ...halt('failed', `${attempts}${reason}${where}${lastLine ? `: ${lastLine}` : ''}`),
      };
    }
    // Files that have changed since they were queued are tried as they are now.
    if (!(await this.move.run(landing))) return { landingId, failedLandings };
    const authors = [askAgain(task.authors[0]!, 'landing')];
    return {
      landingId,
      failedLandings,
      authors,
      stage: 'work',
      state: 'waiting',
      reason: `it is sent back: ${reason}`,
    };
  }

  async cancel(plan: Plan, { runId }: Landing): Promise<void> {
    // A landing that has gone too far to be cancelled ends by itself.
    await this.landings.cancel(runId, plan.requestedBy).catch(() => undefined);
  }

  private async queue(plan: Plan, task: PlanTask): Promise<TaskChanges> {
    const { taskId, authors, title } = task;
    const message = `${title}\n\n${trailerOf(task)}`;
    const guard = (): void => {
      const { isHalted, promptHash } = this.store.task(taskId);
      if (isHalted || promptHash !== task.promptHash) throw new WithdrawnError();
    };
    const params = { runIds: [authors[0]!.runId!], onto: plan.onto, message, callerEnv: this.store.envOf(plan) };
    await this.landings
      .begin(params, plan.requestedBy, { isOwnBranch: plan.isOwnBranch, guard })
      .catch((error: unknown) => {
        if (!(error instanceof WithdrawnError)) throw error;
      });
    return { state: 'landing', reason: null };
  }
}
