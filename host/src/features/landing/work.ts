import { isCheckout, RpcError } from '@crewd/protocol';
import type { Environment, Lease, Run, RuntimePaths } from '@crewd/protocol';
import { requireUnquarantinedLease } from '../../core/approvals/quarantine.js';
import { Records } from '../../core/journal/records.js';
import { Checkouts } from '../../core/workspaces/checkouts.js';
import { linesOf, listedPath } from '../../core/workspaces/git.js';
import type { Git } from '../../core/workspaces/git.js';
import { Leases } from '../../core/workspaces/leases.js';
import { pin } from '../../core/workspaces/revisions.js';
import type { Committed } from '../../core/workspaces/revisions.js';
import type { Snapshot } from '../../core/workspaces/snapshot.js';
import { inject, PATHS, service } from '../../system/injection.js';
import { requireRepository } from '../../system/remedies.js';
import { shortId } from '../../system/text.js';
import { commitForRun, readCommits, rebaseWork } from './commits.js';
import type { Rebase, Rebased } from './commits.js';
import { requireWholeWork } from './obstacles.js';

/** Takes a run's work out of its workspace as commits. It changes no file there, so a worker needs no access to `.git`. */
@service()
export class Work {
  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly records: Records,
    private readonly checkouts: Checkouts,
    private readonly leases: Leases,
  ) {}

  leaseIdOf(runId: string): string {
    const { leaseId, state } = this.records.runs.get(runId);
    if (leaseId !== undefined) return leaseId;
    if (state === 'queued')
      throw new RpcError(
        'no_workspace',
        `run ${shortId(runId)} has not started`,
        '`crewd runs` says what it waits for.',
      );
    const cause = `run ${runId} has no workspace of its own`;
    throw new RpcError('no_workspace', cause, 'What it did is already in the checkout.');
  }

  /** Gives a lease whose work can be taken now. */
  requireReady(leaseId: string): Lease {
    requireUnquarantinedLease(this.records, leaseId);
    return this.leases.idle(leaseId);
  }

  /** Gives the main checkout. Refuses one that has no commit for others to follow. */
  async requireHistory(): Promise<Git> {
    const { main } = this.checkouts;
    requireRepository(this.paths);
    if (
      isCheckout(main.directory) &&
      ((await main.head()) !== null || (await main.text('rev-list', '-1', '--branches', '--')) !== '')
    )
      return main;
    const cause = `${main.directory} is no git repository with a commit`;
    throw new RpcError('no_first_commit', cause, 'Use `crewd merge`, which only changes files.');
  }

  async requireBranchName(name: string): Promise<void> {
    const isValid =
      !name.startsWith('-') &&
      name !== 'HEAD' &&
      (/^[\w-]+(\/[\w-]+)*$/.test(name) ||
        (await this.checkouts.main.ask('check-ref-format', `refs/heads/${name}`)) !== null);
    if (!isValid)
      throw new RpcError('bad_params', `"${name}" cannot be the name of a branch`, 'See `git help check-ref-format`.');
  }

  /** Whether git would confuse a new branch of this name with a tag, a remote's branch or another ref. */
  async isAmbiguous(name: string): Promise<boolean> {
    const { main } = this.checkouts;
    const prefixes = ['refs', 'heads', 'tags', 'remotes', ...linesOf(await main.text('remote'))];
    return (
      prefixes.some((prefix) => name.startsWith(`${prefix}/`)) || (await main.commitOf(`refs/tags/${name}`)) !== null
    );
  }

  /** Follows a branch that is only another name for one, since a move would replace that link. */
  async realBranchOf(name: string): Promise<string> {
    const target = await this.checkouts.main.ask('symbolic-ref', '--quiet', `refs/heads/${name}`);
    return target?.replace('refs/heads/', '') ?? name;
  }

  /** Refuses if git could not make a commit in the caller's name. */
  async requireIdentity(callerEnv: Environment): Promise<void> {
    for (const name of ['GIT_AUTHOR_IDENT', 'GIT_COMMITTER_IDENT']) {
      if ((await this.checkouts.main.asCaller(callerEnv).attempt(['var', name])).status === 0) continue;
      const remedy = 'Set user.name and user.email with `git config`.';
      throw new RpcError('not_configured', 'git does not know your name and address, which a commit needs', remedy);
    }
  }

  /** The message for a run's commit, unless another is given. */
  titleOf(run: Run): string {
    return this.records.titleOf(run) || `The work of run ${shortId(run.runId)}`;
  }

  /** Records a workspace's files as a commit on top of its HEAD, and pins that. Refuses work that is not whole. */
  async capture(lease: Lease, message: string): Promise<string> {
    const git = this.checkouts.gitOf(lease);
    await requireWholeWork(git);
    const { tree, omitted } = await this.checkouts.snapshot(lease);
    if (omitted.length > 0) {
      const cause = `a commit cannot hold all of the work in ${lease.path}: it would lack ${omitted.join(', ')}`;
      throw new RpcError(
        'file_unusable',
        cause,
        'Push what is in a submodule, make unreadable files readable, and move anything else away.',
      );
    }
    const work = await git.commitTree(tree, [(await git.head()) ?? lease.baseRevision], message);
    return pin(git, lease, 'work', work);
  }

  /** The message with which work was captured, unless garbage collection has deleted that. */
  async messageOf(work: string): Promise<string | undefined> {
    const { main } = this.checkouts;
    return (await main.commitOf(work)) ? (await readCommits(main, '-1', work))[0]!.message : undefined;
  }

  /** Whether a workspace's files and HEAD are still as they were captured. */
  async isUnchanged(lease: Lease, work: string, snapshot?: Snapshot): Promise<boolean> {
    const git = this.checkouts.gitOf(lease);
    const isSameHead = (await git.head()) === (await git.commitOf(`${work}^`));
    return isSameHead && (snapshot ?? (await this.checkouts.snapshot(lease))).tree === (await git.treeOf(work));
  }

  rebase(terms: Omit<Rebase, 'withheld'>, callerEnv: Environment): Promise<Rebased> {
    const { lease } = terms;
    const excluded = (lease.excluded ?? []).map((path) => listedPath(path.replace(/^\.\/|\/$/g, '')));
    const withheld = [...excluded, ...this.checkouts.includedIn(lease)];
    return rebaseWork(this.checkouts.gitOf(lease).asCaller(callerEnv), this.checkouts.scratch, { ...terms, withheld });
  }

  /** As `rebase`, with one more commit for the rest of the work. There are no commits if there are conflicts. */
  async commit(terms: Omit<Rebase, 'withheld'>, callerEnv: Environment): Promise<Rebased> {
    const rebased = await this.rebase(terms, callerEnv);
    const { tree, conflicts, commits, message } = rebased;
    if (conflicts.length > 0) return { ...rebased, commits: [] };
    const [git, parent] = [this.checkouts.main.asCaller(callerEnv), commits.at(-1)?.commit ?? terms.onto];
    if (tree !== (await git.treeOf(parent)))
      commits.push(await commitForRun(git, terms.runId, { message }, { tree, parent }));
    return rebased;
  }

  /** Whether a workspace is released, and held nothing then beyond what Crew had last committed to a branch. */
  async isReleasedOn({ state, savedRef, committed }: Lease, name: string): Promise<boolean> {
    const { main } = this.checkouts;
    const last = committed?.findLast(({ branch }) => branch === name);
    if (state !== 'released' || !last) return false;
    const [saved, work] = [savedRef && (await main.commitOf(savedRef)), await main.commitOf(last.work)];
    if (!saved) return last.work === committed!.at(-1)!.work;
    return work !== null && (await main.treeOf(saved)) === (await main.treeOf(work));
  }

  /** Pins captured work that is now on a branch, and gives the change to its lease. */
  async noteCommitted(lease: Lease, entry: Committed): Promise<Pick<Lease, 'committed'>> {
    await pin(this.checkouts.main, lease, `committed-${entry.work}`, entry.work);
    return { committed: [...(lease.committed ?? []), entry] };
  }
}
