import { RpcError } from '@crewd/protocol';
import type { Plan, PlanTask } from '@crewd/protocol';
import type { Actor } from '../../core/rpc/actor.js';
import type { LaunchContext } from '../../core/sessions/launch-planner.js';
import { Checkouts } from '../../core/workspaces/checkouts.js';
import { tipOf } from '../../core/workspaces/revisions.js';
import { service } from '../../system/injection.js';
import { shortId } from '../../system/text.js';
import { findCheckoutOf, listFiles, moveBranch, requireMayLand, verifyCommandOf, Work } from '../landing/index.js';
import { surveyBranch } from './branch-survey.js';
import type { Survey } from './branch-survey.js';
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
    { name, onto: given }: { name: string; onto?: string },
    known: Plan | undefined,
    context: LaunchContext,
    actor: Actor,
  ): Promise<Target> {
    const [main, own] = [await this.work.requireHistory(), `crew/${name}`];
    const named = given?.replace(/^refs\/heads\//, '');
    await this.work.requireBranchName(named ?? own).catch(() => {
      throw badPlan('$.onto', `"${named}" cannot be the name of a branch`, 'See `git help check-ref-format`.');
    });
    const onto = await this.work.realBranchOf(named ?? own);
    const existing = await tipOf(main, onto);
    const isOwnBranch = onto === own && (existing === null || (known?.onto === own && known.isOwnBranch));
    if (!isOwnBranch || (actor.role === 'leader' && (await findCheckoutOf(main, `refs/heads/${onto}`))))
      requireMayLand(actor, onto, context.settings);
    if (verifyCommandOf(context.settings) === null)
      context.warnings.push('nothing is checked, because no verify.command is set');
    await this.work.requireIdentity(context.callerEnv);
    await this.checkouts.requirePossible('gitWorktree');
    if (existing === null) await this.requireFreeName(onto);
    const target = { onto, isOwnBranch, tip: existing ?? (await main.head())!, isNew: existing === null };
    context.warnings.unshift(...(await this.describeStart(target, known !== undefined || onto !== own)));
    return target;
  }

  async make({ onto, tip, isNew }: Target, { callerEnv }: LaunchContext): Promise<void> {
    const move = { ref: `refs/heads/${onto}`, from: null, to: tip, reason: 'crew: start a plan' };
    if (isNew) await moveBranch(this.checkouts.main.asCaller(callerEnv), this.checkouts.scratch, move);
  }

  survey({ tip }: Pick<Target, 'tip'>, tasks: Parameters<typeof surveyBranch>[2]): Promise<Survey> {
    return surveyBranch(this.checkouts.main, tip, tasks);
  }

  /** Refuses to start a task on a branch that is gone, or has been reset to before the tasks that it is after. */
  async requireWorkOf({ name, onto }: Plan, before: PlanTask[]): Promise<void> {
    const { main } = this.checkouts;
    const remedy = `Put the branch back, or use \`crewd plan resume ${name}\`, which does what is missing again.`;
    const tip = await tipOf(main, onto);
    if (tip === null) throw new RpcError('not_found', `the branch ${onto} is gone`, remedy);
    const commits = before.flatMap(({ landed }) => landed?.commit ?? []);
    if (commits.length === 0 || (await main.ask('rev-list', '-1', ...commits, `^${tip}`, '--')) === '') return;
    const { missing } = await this.survey({ tip }, before);
    if (missing.size > 0)
      throw new RpcError('not_found', `${onto} no longer has the work of ${listFiles([...missing.keys()])}`, remedy);
  }

  /** Says what a person may expect the branch to have, and it does not. */
  private async describeStart({ onto, tip, isNew }: Target, isKnown: boolean): Promise<string[]> {
    const { main } = this.checkouts;
    if (isNew) {
      const isDirty = (await main.text('--no-optional-locks', 'status', '--porcelain', '--untracked-files=no')) !== '';
      return [
        `the branch ${onto} starts from HEAD (${shortId(tip)})${isDirty ? ', without your uncommitted changes' : ''}`,
      ];
    }
    const behind = isKnown ? 0 : Number(await main.text('rev-list', '--count', 'HEAD', `^${tip}`, '--'));
    return behind > 0 ? [`the branch ${onto} exists already, and lacks ${behind} of the commits in HEAD`] : [];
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
    const remedy = `Make a local branch of it with \`git branch\` and name that, or name a new one.`;
    if (remote !== '') throw badPlan('$.onto', `there is no local branch ${onto}, only the remote ${remote}`, remedy);
    if (await this.work.isAmbiguous(onto))
      throw badPlan('$.onto', `${onto} reads as the name of a tag or another ref`, 'Name a branch in `onto`.');
  }
}
