import type { Plan, PlanTask } from '@crewd/protocol';
import type { Actor } from '../../core/rpc/actor.js';
import type { LaunchContext } from '../../core/sessions/launch-planner.js';
import { Checkouts } from '../../core/workspaces/checkouts.js';
import { tipOf } from '../../core/workspaces/revisions.js';
import { holdsChange } from '../../core/workspaces/tree-merge.js';
import { service } from '../../system/injection.js';
import { moveBranch, requireMayLand, verifyCommandOf, Work } from '../landing/index.js';
import { badPlan } from './definition.js';

/** The branch that a plan is to land on. */
export interface Target extends Pick<Plan, 'onto' | 'isOwnBranch'> {
  /** Its tip, or the commit that it will be made at. */
  tip: string;
  isNew: boolean;
}

/** Finds or makes a plan's branch, and tells which of its tasks that has. */
@service()
export class PlanBranch {
  constructor(
    private readonly checkouts: Checkouts,
    private readonly work: Work,
  ) {}

  /** Refuses a branch on which the caller's work could not land. It changes nothing. */
  async choose(
    { name, onto: named }: { name: string; onto?: string },
    known: Plan | undefined,
    context: LaunchContext,
    actor: Actor,
  ): Promise<Target> {
    const [main, own] = [await this.work.requireHistory(), `crew/${name}`];
    await this.work.requireBranchName(named ?? own).catch(() => {
      throw badPlan('$.onto', `"${named}" cannot be the name of a branch`, 'See `git help check-ref-format`.');
    });
    const onto = await this.work.realBranchOf(named ?? own);
    const existing = await tipOf(main, onto);
    const isOwnBranch = onto === own && (existing === null || (known?.onto === own && known.isOwnBranch));
    if (!isOwnBranch) requireMayLand(actor, onto, context.settings);
    if (verifyCommandOf(context.settings) === null)
      context.warnings.push('nothing is checked, because no verify.command is set');
    await this.work.requireIdentity(context.callerEnv);
    await this.checkouts.requirePossible('gitWorktree');
    if (existing === null) await this.requireFreeName(onto);
    return { onto, isOwnBranch, tip: existing ?? (await main.head())!, isNew: existing === null };
  }

  async make({ onto, tip, isNew }: Target, { callerEnv }: LaunchContext): Promise<void> {
    const move = { ref: `refs/heads/${onto}`, from: null, to: tip, reason: 'crew: start a plan' };
    if (isNew) await moveBranch(this.checkouts.main.asCaller(callerEnv), this.checkouts.scratch, move);
  }

  /** The landed tasks that a branch lacks. It may have been rebased or squashed, so commits are not known by their ids. */
  async findMissing({ tip }: Target, tasks: PlanTask[]): Promise<Set<string>> {
    const [{ main }, missing] = [this.checkouts, new Set<string>()];
    const landed = tasks.flatMap(({ id, landed: work }) => (work && work.commits > 0 ? { id, ...work } : []));
    if (landed.length === 0) return missing;
    const messages = await main.text('log', '--no-show-signature', '--format=%B', '-F', '--grep=Crew-Run: ', tip, '--');
    const named = new Set(messages.match(/(?<=Crew-Run: )[0-9a-f-]{36}/g));
    for (const { id, base, commit } of landed.filter(({ runId }) => !named.has(runId))) {
      const isThere = (await main.commitOf(commit)) && (await holdsChange(main, { from: base, to: commit }, tip));
      if (!isThere) missing.add(id);
    }
    return missing;
  }

  /** Refuses a name that git cannot have beside another branch, as with `crew` and `crew/units`, or a remote's name. */
  private async requireFreeName(onto: string): Promise<void> {
    const { main } = this.checkouts;
    const names = (await main.text('for-each-ref', '--format=%(refname:lstrip=2)', 'refs/heads')).split('\n');
    const other = names.find((each) => onto.startsWith(`${each}/`) || each.startsWith(`${onto}/`));
    if (other) throw badPlan('$.onto', `git cannot make ${onto} beside the branch ${other}`, 'Name another in `onto`.');
    const remote = await main.text(
      'for-each-ref',
      '--count=1',
      '--format=%(refname:lstrip=2)',
      `refs/remotes/${onto}`,
      `refs/remotes/*/${onto}`,
    );
    if (remote === '') return;
    const remedy = `Make a local branch of it with \`git branch\` and name that, or name a new one.`;
    throw badPlan('$.onto', `there is no local branch ${onto}, only the remote ${remote}`, remedy);
  }
}
