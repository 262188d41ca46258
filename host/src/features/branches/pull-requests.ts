import { messageOf, RpcError } from '@crewd/protocol';
import type { Branch, Environment, Params, PullRequest, Result } from '@crewd/protocol';
import type { Service } from '../../core/feature.js';
import { Journal } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { Redactor } from '../../core/journal/redactor.js';
import type { Actor } from '../../core/rpc/actor.js';
import type { Router } from '../../core/rpc/router.js';
import { LaunchPlanner } from '../../core/sessions/launch-planner.js';
import { Checkouts } from '../../core/workspaces/checkouts.js';
import { linesOf } from '../../core/workspaces/git.js';
import { Clock } from '../../system/clock.js';
import { service } from '../../system/injection.js';
import { shortId } from '../../system/text.js';
import { verdictOn, Work } from '../landing/index.js';
import { Branches } from './branches.js';
import { createPullRequest, readState } from './gh.js';
import { BRANCH_TABLE } from './tables.js';

/** GitHub takes a body of 65,536 characters. */
const TASK_CHARS = 30_000;
/** How long a state that has been read is not read again for the inbox, and how many are read at once. */
const FRESH_MS = 60_000;
const READS_AT_ONCE = 8;

/** Shows a text as it is, so that nothing in it mentions a person or closes an issue. */
function fenced(text: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, ticks) => Math.max(most, ticks.length), 2);
  const fence = '`'.repeat(longest + 1);
  return `${fence}text\n${text}\n${fence}`;
}

/** Records pushes, opens pull requests and follows their state. */
@service()
export class PullRequests implements Service {
  /** When each branch's pull request was last read. */
  private readonly readAt = new Map<string, number>();

  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly planner: LaunchPlanner,
    private readonly checkouts: Checkouts,
    private readonly work: Work,
    private readonly branches: Branches,
    private readonly clock: Clock,
  ) {}

  register(router: Router): void {
    router.add('branch/pushed', 'lead', (params, actor) => this.pushed(params, actor));
    router.add('branch/refresh', 'lead', (params) => this.refresh(params));
  }

  private update(branchId: string, changes: Partial<Branch>): Promise<Branch> {
    return this.journal.commit((change) =>
      this.branches.store(change, { ...this.records.table(BRANCH_TABLE).get(branchId), ...changes }),
    );
  }

  private async pushed(params: Params<'branch/pushed'>, { role }: Actor): Promise<Result<'branch/pushed'>> {
    if (role !== 'operator')
      throw new RpcError('not_allowed', 'only a person may publish a branch', 'They can use `crewd branch --pr`.');
    const { branchId, remote, commit } = params;
    const { callerEnv } = this.planner.contextFor(params.callerEnv);
    this.redactor.requireClean(remote, '$.remote');
    let branch = await this.update(branchId, { pushed: { remote, commit } });
    if (params.pullRequest && branch.pullRequest) branch = await this.read(branch, callerEnv);
    if (params.pullRequest && branch.pullRequest?.state !== 'open')
      branch = await this.update(branchId, { pullRequest: await this.open(branch, callerEnv) });
    return { ...branch, sequence: this.journal.lastSequence };
  }

  private async open(branch: Branch, env: Environment): Promise<PullRequest> {
    const title = this.work.titleOf(this.records.runs.get(branch.runId));
    const terms = {
      head: await this.headOf(branch),
      base: await this.baseOf(branch),
      title,
      body: await this.bodyOf(branch),
    };
    return { url: await createPullRequest(this.checkouts.main.directory, env, terms), state: 'open' };
  }

  /** Names the branch's owner if another remote has another owner, since the branch is then in a fork. */
  private async headOf({ name, pushed }: Branch): Promise<string> {
    const urls = linesOf((await this.checkouts.main.ask('config', '--get-regexp', '^remote\\..*\\.url$')) ?? '');
    const ownerIn = (line: string | undefined): string | undefined => /[:/]([\w.-]+)\/[^/]+\/?$/.exec(line ?? '')?.[1];
    const owner = ownerIn(urls.find((line) => line.startsWith(`remote.${pushed!.remote}.url `)));
    return owner && urls.some((line) => ownerIn(line) !== owner) ? `${owner}:${name}` : name;
  }

  /** The branch that the run started from, if a remote has it. */
  private async baseOf({ leaseId }: Branch): Promise<string | undefined> {
    const { baseName, branch } = this.records.leases.get(leaseId);
    const published = linesOf(
      await this.checkouts.main.text('for-each-ref', '--format=%(refname:lstrip=2)', 'refs/remotes'),
    );
    const withoutRemote = (ref: string): string => ref.slice(ref.indexOf('/') + 1);
    const find = (name: string | null | undefined): string | undefined =>
      published.find((ref) => !ref.endsWith('/HEAD') && (ref === name || withoutRemote(ref) === name));
    const found = find(baseName) ?? find(branch);
    return found && withoutRemote(found);
  }

  private async bodyOf({ runId, leaseId, pushed }: Branch): Promise<string> {
    const prompts = [...new Set([this.records.leases.get(leaseId).runId, runId])].flatMap(
      (id) => this.records.promptOf(id)?.prompt ?? [],
    );
    const task = prompts.join('\n\n');
    const verdict = verdictOn(this.records, await this.checkouts.main.treeOf(pushed!.commit));
    const { adapter, model } = this.records.runs.get(runId);
    return [
      '## Task',
      fenced(task.length > TASK_CHARS ? `${task.slice(0, TASK_CHARS)} [cut]` : task),
      '## Verification',
      verdict
        ? `This command ${verdict.state} on the files of ${shortId(pushed!.commit)}:\n\n${fenced(verdict.command)}`
        : `Crew has not verified the files of ${shortId(pushed!.commit)}.`,
      `Made by ${adapter}${model ? ` (${model})` : ''} in Crew run ${shortId(runId)}.`,
    ].join('\n\n');
  }

  private async read(branch: Branch, env: Environment): Promise<Branch> {
    const { url, state: known } = branch.pullRequest!;
    this.readAt.set(branch.branchId, this.clock.now());
    const state = await readState(this.checkouts.main.directory, env, url);
    return state === known ? branch : this.update(branch.branchId, { pullRequest: { url, state } });
  }

  private async refresh({ runId, callerEnv }: Params<'branch/refresh'>): Promise<Result<'branch/refresh'>> {
    const table = this.records.table(BRANCH_TABLE);
    const ageOf = ({ branchId }: Branch): number => this.clock.now() - (this.readAt.get(branchId) ?? -FRESH_MS);
    const due =
      runId === undefined
        ? table.all({ pullRequest: 'open', settled: false }).filter((branch) => ageOf(branch) >= FRESH_MS)
        : table.all({ leaseId: this.records.runs.get(runId).leaseId ?? runId, pullRequest: { not: 'merged' } });
    const env = due.length > 0 ? this.planner.contextFor(callerEnv).callerEnv : {};
    const reads = due
      .toSorted((a, b) => ageOf(b) - ageOf(a))
      .slice(0, READS_AT_ONCE)
      .map((branch) => this.read(branch, env));
    const failures = (await Promise.allSettled(reads)).flatMap((read) =>
      read.status === 'rejected' ? this.redactor.detail(messageOf(read.reason)) : [],
    );
    return { warnings: [...new Set(failures)], sequence: this.journal.lastSequence };
  }
}
