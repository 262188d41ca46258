import { RpcError } from '@crewd/protocol';
import type { Config, Lease, Params, Run } from '@crewd/protocol';
import { service } from '../../system/injection.js';
import { shortId, showControls, startOf, withoutMentions } from '../../system/text.js';
import { requireUnquarantinedLease } from '../approvals/quarantine.js';
import { Records, turnId } from '../journal/records.js';
import { Checkouts } from '../workspaces/checkouts.js';
import type { StartingPoint } from '../workspaces/checkouts.js';
import { isolationOf, Leases } from '../workspaces/leases.js';
import { tipOf } from '../workspaces/revisions.js';
import { SavedWork } from '../workspaces/saving.js';

/** How much of an earlier run's prompt, and of its answer, the next worker is told. */
const TOLD_CHARS = 32 * 1024;

export interface WorkspaceWish extends Pick<Params<'run/start'>, 'workspaceMode' | 'base' | 'fromRunId'> {
  /** The lease of an earlier run, whose workspace this run continues in. */
  leaseId?: string;
  /** The branch at whose tip it starts, and which its work then lands on by default. */
  branch?: string;
  /** A workspace that has been decided on already. */
  chosen?: ChosenWorkspace;
}

export interface ChosenWorkspace {
  /** Its state is `allocating` if the workspace has yet to be made. */
  lease: Lease;
  from?: StartingPoint;
  /** What the worker should know of the files that it starts with. */
  introduction?: string;
}

/** Gives another worker's text under a heading, cut to a length that suits a prompt. */
export function quoted(heading: string, text: string | null | undefined): string[] {
  if (!text) return [];
  return [
    `${heading}\n${withoutMentions(showControls(startOf(text, TOLD_CHARS)))}${text.length > TOLD_CHARS ? ' [cut]' : ''}`,
  ];
}

/** Decides which workspace a new run gets, and what that starts with. It stores nothing. */
@service()
export class WorkspaceChoice {
  constructor(
    private readonly records: Records,
    private readonly checkouts: Checkouts,
    private readonly leases: Leases,
    private readonly saved: SavedWork,
  ) {}

  /** Undefined for the shared checkout, where a run takes no lease. A run on another machine cannot have that. */
  async choose(
    runId: string,
    wish: WorkspaceWish,
    config: Config,
    machine?: string,
  ): Promise<ChosenWorkspace | undefined> {
    const { workspaceMode, leaseId, base, fromRunId } = wish;
    if (wish.chosen) return wish.chosen;
    if (machine !== undefined && workspaceMode === 'shared')
      throw new RpcError(
        'params_conflict',
        `a run on ${machine} cannot work in your checkout`,
        'Use the workspace mode isolated or copy.',
      );
    if (leaseId !== undefined) return this.continueIn(leaseId);
    if (wish.branch !== undefined) return this.startOn(runId, wish.branch);
    if (base === undefined && fromRunId === undefined) {
      const asked = isolationOf(workspaceMode ?? config.workspace.defaultMode);
      const kind = asked === 'shared' && machine !== undefined ? 'gitWorktree' : asked;
      return kind === 'shared' ? undefined : { lease: await this.leases.draft(runId, 'write', kind) };
    }
    if (base !== undefined && fromRunId !== undefined)
      throw new RpcError('params_conflict', 'a workspace starts at a base or from a run, not both', 'Leave one out.');
    if (workspaceMode === 'shared' || workspaceMode === 'copy') {
      const cause = `a run that starts at a base or from a run is isolated, so its workspace cannot be ${workspaceMode}`;
      throw new RpcError('params_conflict', cause, 'Leave the workspace mode out.');
    }
    return base === undefined ? this.startFromRun(runId, this.records.runs.get(fromRunId!)) : this.startAt(runId, base);
  }

  private async continueIn(leaseId: string): Promise<ChosenWorkspace> {
    const lease = this.records.leases.get(leaseId);
    if (lease.state !== 'released') return { lease: this.leases.usable(leaseId) };
    const introduction =
      'About your workspace: it was removed, and has been made again with your work or the branch that now has it. Read a file again before you edit it.';
    return { lease: this.leases.draftAgain(lease), from: await this.saved.startFrom(lease), introduction };
  }

  private async startAt(runId: string, base: string): Promise<ChosenWorkspace> {
    const lease = await this.leases.draft(runId, 'write', 'gitWorktree');
    const head = await this.checkouts.main.commitOf(base);
    if (head !== null) return { lease: { ...lease, baseName: base }, from: { head, base: head } };
    throw new RpcError(
      'not_found',
      `git knows no commit "${base}"`,
      'Name a branch, a tag or a commit. Fetch a remote one first.',
    );
  }

  private async startOn(runId: string, branch: string): Promise<ChosenWorkspace> {
    const head = await tipOf(this.checkouts.main, branch);
    if (head === null) throw new RpcError('not_found', `there is no branch ${branch}`, 'Make it with `git branch`.');
    return {
      lease: { ...(await this.leases.draft(runId, 'write', 'gitWorktree')), branch },
      from: { head, base: head },
    };
  }

  private async startFromRun(runId: string, earlier: Run): Promise<ChosenWorkspace> {
    const { leaseId } = earlier;
    if (leaseId === undefined) {
      const cause = `run ${shortId(earlier.runId)} has no workspace of its own`;
      throw new RpcError(
        'no_workspace',
        cause,
        'Its files are in the checkout. Use `--workspace copy` in place of `--from`.',
      );
    }
    requireUnquarantinedLease(this.records, leaseId);
    const isReleased = this.records.leases.get(leaseId).state === 'released';
    const source = isReleased ? this.records.leases.get(leaseId) : this.leases.idle(leaseId);
    const lease = await this.leases.draft(runId, 'write', source.isolationKind);
    return {
      lease: { ...lease, baseName: source.baseName },
      from: await this.saved.startFrom(source),
      introduction: this.introduce(earlier, source),
    };
  }

  private introduce({ runId, turns }: Run, lease: Lease): string {
    const prompts = [...new Set([lease.runId, runId])].map((id) => this.records.promptOf(id)?.prompt);
    const answers = Array.from({ length: turns }, (_, index) => this.records.turns.find(turnId(runId, index + 1)));
    return [
      'Your workspace starts with the files that another worker left.',
      ...quoted('Its task was:', prompts[0]),
      ...quoted('It was later asked:', prompts[1]),
      ...quoted(
        'Its last answer, which nobody has checked, was:',
        answers.findLast((turn) => turn?.lastText)?.lastText,
      ),
    ].join('\n\n');
  }
}
