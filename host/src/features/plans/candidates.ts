import type { Plan, PlanTask, PlanWorker, Verification } from '@crewd/protocol';
import { SettingsSource } from '../../core/config/settings-source.js';
import { Records } from '../../core/journal/records.js';
import { Router } from '../../core/rpc/router.js';
import { Leases } from '../../core/workspaces/leases.js';
import { Measuring } from '../../core/workspaces/measuring.js';
import { service } from '../../system/injection.js';
import { VERIFICATIONS, verifyCommandOf } from '../landing/index.js';
import { PlanStore } from './plan-store.js';
import { halt, retire } from './task-states.js';
import type { TaskChanges } from './task-states.js';

/** Gives the changes that make one candidate the task's author. */
export function pick(task: PlanTask, winner: PlanWorker): TaskChanges {
  const others = task.authors.filter((author) => author !== winner);
  return { authors: [winner], state: 'running', reason: null, isHalted: false, ...retire(task, others) };
}

/** Verifies each candidate's work, until one is picked. */
@service()
export class CandidateChecks {
  constructor(
    private readonly records: Records,
    private readonly router: Router,
    private readonly settings: SettingsSource,
    private readonly leases: Leases,
    private readonly measuring: Measuring,
    private readonly store: PlanStore,
  ) {}

  /** The next step of a task that has several authors. */
  async next(plan: Plan, task: PlanTask): Promise<TaskChanges> {
    const { authors, terms } = task;
    const isChecked = verifyCommandOf(this.settings.read()) !== null;
    const answered = authors.filter(({ state }) => state === 'answered');
    const unexamined = answered.find(
      (author) => author.hasChanges === undefined || (isChecked && author.hasChanges && !this.verificationOf(author)),
    );
    if (unexamined) {
      const examined = await this.examine(plan, unexamined, isChecked);
      return { authors: authors.with(authors.indexOf(unexamined), examined), state: 'running', reason: null };
    }
    // A candidate that changed nothing passes any check, so it wins only if all agree that there is nothing to do.
    const passes = (author: PlanWorker): boolean =>
      author.hasChanges!
        ? !isChecked || this.verificationOf(author)!.state === 'passed'
        : authors.every((each) => each.hasChanges === false);
    const winner = terms.pick === 'firstPassing' ? answered.find(passes) : undefined;
    if (winner) return pick(task, winner);
    const isAtWork = (author: PlanWorker): boolean =>
      author.state === 'running' || this.verificationOf(author)?.state === 'running';
    if (authors.some(isAtWork)) return { state: 'running', reason: null };
    if (authors.some(({ state }) => state === 'waiting')) return { state: 'waiting', reason: null };
    if (answered.length > 0)
      return halt('needsYou', terms.pick === 'person' ? 'pick one of its candidates' : 'none of its candidates passes');
    const notes = authors.map(({ adapters, note }) => `${adapters[0]}: ${note}`).join('; ');
    if (authors.every(({ state }) => state === 'cancelled')) return halt('cancelled', notes);
    return halt(
      authors.some(({ state }) => state === 'stuck') ? 'needsYou' : 'failed',
      `no candidate answered (${notes})`,
    );
  }

  /** One that a stop of the daemon interrupted counts as none. */
  private verificationOf({ verificationId }: PlanWorker): Verification | undefined {
    const verification = verificationId ? this.records.table(VERIFICATIONS).find(verificationId) : undefined;
    return verification?.state === 'interrupted' ? undefined : verification;
  }

  private async examine(plan: Plan, author: PlanWorker, isChecked: boolean): Promise<PlanWorker> {
    if (this.records.leases.get(author.leaseId!).state === 'released')
      return { ...author, state: 'cancelled', note: this.store.reasonOf('its workspace was released') };
    const { files } = await this.measuring.measure(this.leases.idle(author.leaseId!));
    if (files === 0 || !isChecked) return { ...author, hasChanges: files > 0 };
    const params = { runId: author.runId!, current: true, timeoutMs: 0, callerEnv: this.store.envOf(plan) };
    const { verificationId } = await this.router.call(plan.requestedBy, 'workspace/verify', params);
    return { ...author, hasChanges: true, verificationId };
  }
}
