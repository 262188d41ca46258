import { randomUUID } from 'node:crypto';
import { RpcError } from '@crewd/protocol';
import type { Branch, Lease, Params, Result, Run } from '@crewd/protocol';
import type { Service } from '../../core/feature.js';
import { Jobs } from '../../core/jobs.js';
import { Journal } from '../../core/journal/journal.js';
import type { Change } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { Redactor } from '../../core/journal/redactor.js';
import type { Actor } from '../../core/rpc/actor.js';
import type { Router } from '../../core/rpc/router.js';
import { RunEditors } from '../../core/runs/run-editor.js';
import { LaunchPlanner } from '../../core/sessions/launch-planner.js';
import { Checkouts } from '../../core/workspaces/checkouts.js';
import { Leases } from '../../core/workspaces/leases.js';
import { holds, isSnapshot, tipOf } from '../../core/workspaces/revisions.js';
import { Clock } from '../../system/clock.js';
import { service } from '../../system/injection.js';
import { shortId } from '../../system/text.js';
import { findCheckoutOf, LandingMethods, listFiles, moveBranch, Work, WRITING } from '../landing/index.js';
import { BRANCH_TABLE } from './tables.js';

type Committed = Result<'branch/commit'>;

const NAME_WORDS = 5;

/** Commits a run's work to a branch of its own. It only ever adds to a branch, so a push needs no force. */
@service()
export class Branches implements Service {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly editors: RunEditors,
    private readonly planner: LaunchPlanner,
    private readonly checkouts: Checkouts,
    private readonly leases: Leases,
    private readonly work: Work,
    private readonly landing: LandingMethods,
    private readonly jobs: Jobs,
    private readonly clock: Clock,
  ) {}

  register(router: Router): void {
    router.add('branch/commit', 'lead', (params, actor) => {
      const leaseId = this.work.leaseIdOf(params.runId);
      return this.leases.exclusively(leaseId, actor, () => this.commit(leaseId, params, actor));
    });
    router.add('branch/list', 'read', ({ runId, ...page }) => {
      const leaseId = runId && (this.records.runs.get(runId).leaseId ?? runId);
      const { items, nextCursor } = this.records.table(BRANCH_TABLE).page({ leaseId }, { ...page, newestFirst: true });
      return { branches: items, nextCursor };
    });
  }

  /** Journals a branch as it now is. */
  store(change: Change, stated: Omit<Branch, 'updatedAt' | 'isSettled'>): Branch {
    const isReleased = this.records.leases.get(stated.leaseId).state === 'released';
    const branch = { ...stated, updatedAt: this.clock.timestamp(), isSettled: isReleased || undefined };
    this.editors.open(change, branch.runId).append({ type: 'branchEvent', payload: { branch } });
    return branch;
  }

  private async commit(leaseId: string, params: Params<'branch/commit'>, { role }: Actor): Promise<Committed> {
    const run = this.records.runs.get(params.runId);
    const { runId, taskId } = run;
    const { callerEnv } = this.planner.contextFor(params.callerEnv);
    const main = await this.work.requireHistory();
    const earlier = this.records.table(BRANCH_TABLE).all({ leaseId });
    const name = params.name ?? earlier.at(-1)?.name ?? (await this.chooseName(run));
    this.redactor.requireClean(name, '$.name');
    await this.work.requireBranchName(name);
    const [known, tip] = [earlier.find((branch) => branch.name === name), await tipOf(main, name)];
    if (tip === null) await this.requireUnambiguous(name);
    // The name may since have been given to another branch, such as one that work is landed on.
    if (tip !== null && !(known && (await this.isOwn(known, tip))))
      throw new RpcError(
        'already_set',
        `there already is a branch ${name}`,
        'Choose another name, or use `crewd land --onto`.',
      );
    // A branch can still be pushed after its workspace is released.
    if (known && tip !== null && (await this.work.isReleasedOn(this.records.leases.get(leaseId), name)))
      return { ...known, commit: tip, commits: [], sequence: this.journal.lastSequence };

    if (role !== 'operator' && (await findCheckoutOf(main, `refs/heads/${name}`))) {
      const cause = `a leader may not add to ${name} while it is checked out, since that is not verified`;
      throw new RpcError('not_allowed', cause, 'Land the work, or name a new branch.');
    }
    this.landing.requireNotLanding(leaseId);
    const lease = this.work.requireReady(leaseId);
    await this.work.requireIdentity(callerEnv);
    const work = await this.work.capture(lease, params.message?.trim() ?? this.work.titleOf(run));
    const onto = tip ?? (await this.forkPointOf(lease));
    const { conflicts, commits, hasEveryCommit } = await this.work.commit(
      { lease, runId, work, onto, squash: false },
      callerEnv,
    );
    if (conflicts.length > 0) {
      const cause = `nothing was committed, because these conflict, or have conflict markers: ${listFiles(conflicts)}`;
      throw new RpcError('merge_conflict', cause, 'Have the worker resolve that, or name a new branch.');
    }
    if (tip === null && commits.length === 0)
      throw new RpcError('not_applicable', `run ${shortId(runId)} has changed nothing`, 'No branch was made.');

    const commit = commits.at(-1)?.commit ?? onto;
    const branch = { branchId: randomUUID(), runId, taskId, leaseId, name, pushed: null, pullRequest: null, ...known };
    // Journals a new branch first, so that a crash leaves none that Crew does not know as its own.
    if (tip === null) await this.journal.commit((change) => this.store(change, { ...branch, commit }));
    if (commits.length > 0) await this.move(name, tip, commit, runId, callerEnv);
    const committed = await this.work.noteCommitted(lease, { branch: name, work, base: onto, commit, hasEveryCommit });
    return this.journal.commitReply((change) => {
      this.leases.amend(change, leaseId, 'workCommitted', committed);
      const stored = this.store(change, { ...this.records.table(BRANCH_TABLE).get(branch.branchId), commit });
      return { ...stored, commits: commits.map((each) => ({ ...each, subject: this.redactor.detail(each.subject) })) };
    });
  }

  /** Names a branch after its run's name if that is free, and otherwise after its title and its id. */
  private async chooseName(run: Run): Promise<string> {
    if (run.name !== undefined && (await tipOf(this.checkouts.main, `crew/${run.name}`)) === null)
      return `crew/${run.name}`;
    const words =
      run.name ??
      this.records
        .titleOf(run)
        .normalize('NFD')
        .toLowerCase()
        .replace(/\p{M}/gu, '')
        .match(/[a-z0-9]{1,20}/g)
        ?.slice(0, NAME_WORDS);
    return `crew/${[words ?? [], shortId(run.runId)].flat().join('-')}`;
  }

  /** Refuses a name that would hide a tag or a remote's branch. */
  private async requireUnambiguous(name: string): Promise<void> {
    if (!(await this.work.isAmbiguous(name))) return;
    throw new RpcError(
      'already_set',
      `git would confuse a branch ${name} with a tag or a remote's branch`,
      'Choose another name.',
    );
  }

  /** Whether a branch still has Crew's last commit, or a rebased copy of one of its commits. */
  private async isOwn({ commit, runId }: Branch, tip: string): Promise<boolean> {
    const { main } = this.checkouts;
    return (
      (await holds(main, tip, commit)) ||
      (await main.text('rev-list', '-1', '--fixed-strings', `--grep=${runId}`, tip)) !== ''
    );
  }

  /** The commit that a new branch starts from. It is never one of Crew's own, which may hold the person's uncommitted files. */
  private async forkPointOf(lease: Lease): Promise<string> {
    const { main } = this.checkouts;
    const head = await this.checkouts.gitOf(lease).head();
    for (const base of [await this.checkouts.baseOf(lease), lease.baseRevision!])
      if ((await holds(main, head, base)) && !(await isSnapshot(main, base))) return base;
    return (await tipOf(main, lease.branch)) ?? main.text('rev-parse', 'HEAD');
  }

  private async move(
    name: string,
    from: string | null,
    to: string,
    runId: string,
    callerEnv: Record<string, string>,
  ): Promise<void> {
    const { main, scratch } = this.checkouts;
    const move = { ref: `refs/heads/${name}`, from, to, reason: `crew: branch of run ${shortId(runId)}` };
    const inTheWay = await this.jobs.exclusively(WRITING, () => moveBranch(main.asCaller(callerEnv), scratch, move));
    if (inTheWay.length === 0) return;
    const cause = `${name} is checked out, with uncommitted changes in ${listFiles(inTheWay)}`;
    throw new RpcError('merge_conflict', cause, 'Commit them, or move them away.');
  }
}
