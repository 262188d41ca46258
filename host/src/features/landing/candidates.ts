import { RpcError } from '@crewd/protocol';
import type { Landing } from '@crewd/protocol';
import { requireUnquarantinedLease } from '../../core/approvals/quarantine.js';
import { Jobs } from '../../core/jobs.js';
import { Journal } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { Redactor } from '../../core/journal/redactor.js';
import { Checkouts } from '../../core/workspaces/checkouts.js';
import { Leases } from '../../core/workspaces/leases.js';
import { holds, pin, tipOf } from '../../core/workspaces/revisions.js';
import { submodulesMovedBy } from '../../core/workspaces/tree-merge.js';
import { service } from '../../system/injection.js';
import { shortId } from '../../system/text.js';
import { WRITING } from './applying.js';
import { moveBranch } from './branch-move.js';
import { MAX_LISTED } from './changes.js';
import { BranchMovedError } from './head-move.js';
import { Landings, UNBUILT } from './landings.js';
import { listFiles } from './wording.js';
import { Work } from './work.js';

/** How much of a commit's subject is kept, so that a long list of them fits an event. */
const SUBJECT_CHARS = 200;

/** Builds a landing's candidate, and moves the branch to it. */
@service()
export class CandidateCommits {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly checkouts: Checkouts,
    private readonly leases: Leases,
    private readonly work: Work,
    private readonly landings: Landings,
    private readonly jobs: Jobs,
  ) {}

  async tipOf(branch: string): Promise<string> {
    const tip = await tipOf(this.checkouts.main, branch);
    if (tip !== null) return tip;
    const remedy = 'Name another with --onto, or make it with `git branch`.';
    throw new RpcError('not_found', `there is no branch ${branch}`, remedy);
  }

  /** Gives the landing with its candidate on `parent`. It is journaled before it can land, so that it never lands twice. */
  async build(landing: Landing, parent: string): Promise<Landing> {
    if (landing.candidate?.parent === parent) return landing;
    const { runId, work, squash } = landing;
    const lease = this.leases.usable(landing.leaseId);
    const { callerEnv } = this.landings.contextOf(landing);
    const { tree, conflicts, commits, hasEveryCommit } = await this.work.commit(
      { lease, runId, work, squash, onto: parent },
      callerEnv,
    );
    const commit = await pin(this.checkouts.main, lease, 'candidate', commits.at(-1)?.commit ?? parent);
    return this.landings.update(landing, {
      ...UNBUILT,
      candidate: { parent, commit, tree, hasEveryCommit },
      commits: commits.map((each) => ({
        ...each,
        subject: this.redactor.detail(this.redactor.detail(each.subject).slice(0, SUBJECT_CHARS)),
      })),
      conflicts: conflicts.slice(0, MAX_LISTED),
    });
  }

  /** Whether the branch has a landing's candidate already, as when the daemon died just after it moved the branch. */
  async isOnBranch({ candidate, commits }: Landing, tip: string): Promise<boolean> {
    if (!candidate || commits.length === 0 || candidate.parent === tip) return false;
    return holds(this.checkouts.main, tip, candidate.commit);
  }

  /** Moves the branch to a candidate that is built on its tip, and journals the outcome. */
  land(landing: Landing): Promise<unknown> {
    const { landingId, leaseId, runId, onto, candidate, commits } = landing;
    // Holds the lease's lock, so that a cancel comes either before the move or after it.
    return this.jobs.exclusively(`lease:${leaseId}`, async () => {
      if (this.landings.get(landingId).endedAt !== null) return undefined;
      if (commits.length === 0) return this.recordLanded(landing);
      requireUnquarantinedLease(this.records, this.leases.usable(leaseId).leaseId);
      const { main, scratch } = this.checkouts;
      if ((await main.branch()) === onto) this.leases.requireSharedFree('readOnly');
      const move = {
        ref: `refs/heads/${onto}`,
        from: candidate!.parent,
        to: candidate!.commit,
        reason: `crew: land run ${shortId(runId)}`,
      };
      const committer = main.asCaller(this.landings.contextOf(landing).callerEnv);
      const inTheWay = await this.jobs.exclusively(WRITING, () => moveBranch(committer, scratch, move));
      if (inTheWay.length === 0) return this.recordLanded(landing);
      if ((await this.tipOf(onto)) !== move.from) throw new BranchMovedError(move.ref);
      const reason = this.redactor.detail(
        `uncommitted changes are in the way, in ${listFiles(inTheWay)}. Commit them, or move them away`,
      );
      return this.landings.end(landing, { state: 'blocked', reason, conflicts: inTheWay.slice(0, MAX_LISTED) });
    });
  }

  async recordLanded({ landingId, leaseId, onto: branch, work, candidate, commits }: Landing): Promise<void> {
    const { parent: base, commit, hasEveryCommit } = candidate!;
    const entry = { branch, work, base, commit, hasEveryCommit };
    const committed = await this.work.noteCommitted(this.records.leases.get(leaseId), entry);
    const moved = await submodulesMovedBy(this.checkouts.main, { from: base, to: commit });
    const reason =
      moved.length > 0
        ? this.redactor.detail(`\`git submodule update --init\` brings ${listFiles(moved)} up to date`)
        : null;
    await this.journal.commit((change) => {
      this.landings.amend(change, landingId, { state: commits.length > 0 ? 'landed' : 'empty', reason });
      this.leases.amend(change, leaseId, 'workCommitted', committed);
    });
  }
}
