import { randomUUID } from 'node:crypto';
import { RpcError } from '@crewd/protocol';
import type { Landing, Lease, Params, Result } from '@crewd/protocol';
import type { Settings } from '../../core/config/settings.js';
import type { Service } from '../../core/feature.js';
import { Hooks } from '../../core/hooks.js';
import { Journal } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import type { Actor, Caller } from '../../core/rpc/actor.js';
import type { Router } from '../../core/rpc/router.js';
import { RunWatcher } from '../../core/runs/run-watcher.js';
import { LaunchPlanner } from '../../core/sessions/launch-planner.js';
import type { LaunchContext } from '../../core/sessions/launch-planner.js';
import { Checkouts } from '../../core/workspaces/checkouts.js';
import { Leases } from '../../core/workspaces/leases.js';
import { holds, tipOf } from '../../core/workspaces/revisions.js';
import { Clock } from '../../system/clock.js';
import { Semaphore } from '../../system/concurrency.js';
import { service } from '../../system/injection.js';
import { shortId } from '../../system/text.js';
import { findCheckoutOf } from './branch-move.js';
import { CandidateCommits } from './candidates.js';
import { verifyCommandOf } from './checks.js';
import { isInQueue, Landings, UNBUILT } from './landings.js';
import { MergeGate } from './merge-gate.js';
import { isLanded } from './outcomes.js';
import { LANDINGS } from './tables.js';
import { Work } from './work.js';

type Start = Params<'landing/start'>;

/** What a part of the daemon that queues work itself may add to the request. */
export interface LandingTerms {
  /** Whether the branch was made for the caller's work alone, so that the limits on leaders apply only while it is checked out. */
  isOwnBranch?: boolean;
  /** Runs in the change that queues the work. Throw to refuse it. */
  guard?: () => void;
}

/** Refuses a leader a branch that the config does not list, and work that nothing would check. */
export function requireMayLand({ role }: Actor, branch: string, settings: Settings): void {
  const matches = (name: string): boolean =>
    name.endsWith('*') ? branch.startsWith(name.slice(0, -1)) : name === branch;
  if (role === 'operator') return;
  if (!settings.config.land.leaderBranches.some(matches)) {
    const remedy = 'A person can use `crewd land`, or list that branch in land.leaderBranches in crew.json.';
    throw new RpcError('not_allowed', `a leader may not land on ${branch}`, remedy);
  }
  if (verifyCommandOf(settings) !== null) return;
  const remedy = 'A person can set it in crew.json, or use `crewd land`.';
  throw new RpcError('not_configured', 'a leader may land only checked work, and no verify.command is set', remedy);
}

/** Puts work into the merge queue, waits for it, and takes it out. */
@service()
export class LandingMethods implements Service {
  /** Requests are taken one at a time, so that a workspace is never queued twice. */
  private readonly requests = new Semaphore(1);

  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly planner: LaunchPlanner,
    private readonly watcher: RunWatcher,
    private readonly checkouts: Checkouts,
    private readonly leases: Leases,
    private readonly work: Work,
    private readonly gate: MergeGate,
    private readonly landings: Landings,
    private readonly candidates: CandidateCommits,
    private readonly hooks: Hooks,
    private readonly clock: Clock,
  ) {}

  register(router: Router): void {
    this.hooks.add({ leaseReleasing: (leaseId) => this.requireNotLanding(leaseId) });
    router.add('landing/start', 'lead', (params, actor) => this.begin(params, actor));
    router.add(
      'landing/wait',
      'lead',
      (params, caller) => this.wait(params, caller),
      () => true,
    );
    router.add('landing/cancel', 'lead', ({ runId }, actor) => this.cancel(runId, actor));
    router.add('landing/list', 'read', ({ runId, ended, ...page }) => {
      const leaseId = runId && (this.records.runs.get(runId).leaseId ?? runId);
      const { items, nextCursor } = this.records
        .table(LANDINGS)
        .page({ leaseId, ended }, { ...page, newestFirst: true });
      return { landings: items, nextCursor };
    });
  }

  requireNotLanding(leaseId: string): void {
    const landing = this.landings.latestIn(leaseId);
    if (landing?.endedAt !== null) return;
    const id = shortId(landing.runId);
    const remedy = `Wait for it with \`crewd land ${id}\`, or use \`crewd land ${id} --cancel\`.`;
    throw new RpcError('workspace_in_use', `run ${id} is being landed on ${landing.onto}`, remedy);
  }

  /** Queues all of the runs, or refuses and queues none. */
  begin(params: Start, actor: Actor, terms: LandingTerms = {}): Promise<Result<'landing/start'>> {
    return this.requests.run(() => this.queue({ ...params, ...terms }, actor));
  }

  private async queue(params: Start & LandingTerms, actor: Actor): Promise<Result<'landing/start'>> {
    const context = this.planner.contextFor(params.callerEnv);
    const [byLease, added, warnings] = [new Map<string, Landing>(), [] as Landing[], [...context.warnings]];
    for (const runId of params.runIds) {
      const leaseId = this.work.leaseIdOf(runId);
      if (byLease.has(leaseId)) continue;
      await this.leases.exclusively(leaseId, actor, async () => {
        const known = await this.findKnown(leaseId, params.onto);
        const landing = known ?? (await this.draft(runId, params, context, actor));
        byLease.set(leaseId, landing);
        if (known) return;
        added.push(landing);
        warnings.push(
          ...this.gate.briefWarnings(this.records.runs.get(runId)).map((text) => `run ${shortId(runId)}: ${text}`),
        );
      });
    }
    if (added.some(({ isChecked }) => !isChecked))
      warnings.push('nothing is checked, because no verify.command is set');
    return this.journal.commitReply((change) => {
      params.guard?.();
      const queuedAt = this.clock.timestamp();
      for (const { leaseId } of added) this.leases.usable(leaseId);
      for (const landing of added) this.landings.append(change, { ...landing, queuedAt });
      const landings = [...byLease.values()].map(({ landingId }) => this.landings.get(landingId));
      for (const landing of landings) this.landings.supply(landing, () => context);
      return { landings, warnings };
    });
  }

  /** Finds the landing that already answers a request, which makes the request safe to repeat. */
  private async findKnown(leaseId: string, onto: string | undefined): Promise<Landing | undefined> {
    const latest = this.landings.latestIn(leaseId);
    if (!latest) return undefined;
    if (onto !== undefined && onto !== latest.onto) {
      this.requireNotLanding(leaseId);
      return undefined;
    }
    if (latest.endedAt === null) return latest;
    const { main } = this.checkouts;
    const hasLanded =
      isLanded(latest.state) && (await this.work.isReleasedOn(this.records.leases.get(leaseId), latest.onto));
    return hasLanded && (await holds(main, await tipOf(main, latest.onto), latest.candidate!.commit))
      ? latest
      : undefined;
  }

  private async draft(
    runId: string,
    params: Start & LandingTerms,
    { settings, callerEnv }: LaunchContext,
    actor: Actor,
  ): Promise<Landing> {
    const { squash = false, keep = false, sendBack = false } = params;
    const run = this.records.runs.get(runId);
    const lease = this.work.requireReady(run.leaseId!);
    const onto = await this.targetOf(lease, params.onto);
    if (
      actor.role !== 'operator' &&
      (!params.isOwnBranch || (await findCheckoutOf(this.checkouts.main, `refs/heads/${onto}`)))
    )
      requireMayLand(actor, onto, settings);
    const isChecked = verifyCommandOf(settings) !== null;
    await this.work.requireIdentity(callerEnv);
    const last = this.landings.latestIn(lease.leaseId);
    const isRetry = last?.runId === runId && !isLanded(last.state);
    const message = params.message?.trim() ?? (isRetry ? await this.work.messageOf(last.work) : undefined);
    const createdAt = this.clock.timestamp();
    return {
      landingId: randomUUID(),
      runId,
      taskId: run.taskId,
      leaseId: lease.leaseId,
      onto,
      ...UNBUILT,
      requestedBy: { role: actor.role as Landing['requestedBy']['role'], id: actor.id },
      squash,
      keep,
      isChecked,
      attempt: 1,
      maxAttempts: sendBack ? settings.config.land.attempts : 1,
      work: await this.work.capture(lease, message ?? this.work.titleOf(run)),
      startedRunIds: [],
      createdAt,
      queuedAt: createdAt,
      endedAt: null,
    };
  }

  private async targetOf(lease: Lease, named: string | undefined): Promise<string> {
    const main = await this.work.requireHistory();
    // A lease of the first release does not know its branch.
    const branch = named ?? (lease.branch === undefined ? await main.branch() : lease.branch);
    if (branch === null) {
      const cause = `no branch was checked out when run ${shortId(lease.runId)} started`;
      throw new RpcError('not_found', cause, 'Name one with --onto.');
    }
    await this.work.requireBranchName(branch);
    await this.candidates.tipOf(branch);
    return this.work.realBranchOf(branch);
  }

  private async wait(
    { landingIds, timeoutMs, callerEnv }: Params<'landing/wait'>,
    { gone, id, role }: Caller,
  ): Promise<Result<'landing/wait'>> {
    const read = (): Landing[] => landingIds.map((landingId) => this.landings.get(landingId));
    for (const landing of read())
      if (callerEnv && (role === 'operator' || id === landing.requestedBy.id))
        this.landings.supply(landing, () => this.planner.contextFor(callerEnv));
    const waits = read().map(({ runId, landingId }) =>
      this.watcher.until(runId, () => this.records.table(LANDINGS).find(landingId)?.endedAt !== null, {
        timeoutMs,
        signal: gone,
      }),
    );
    const timedOut = (await Promise.all(waits)).includes(false);
    return { landings: read(), timedOut };
  }

  cancel(runId: string, actor: Actor): Promise<Result<'landing/cancel'>> {
    const leaseId = this.work.leaseIdOf(runId);
    return this.leases.exclusively(leaseId, actor, async () => {
      const landing = this.landings.latestIn(leaseId);
      const tip = landing ? await tipOf(this.checkouts.main, landing.onto) : null;
      const hasMoved = tip !== null && (await this.candidates.isOnBranch(landing!, tip));
      if (!landing || hasMoved || (!isInQueue(landing) && landing.state !== 'sentBack')) {
        const cause = `run ${shortId(runId)} is not waiting to land${landing ? ` (state: ${hasMoved ? 'landed' : landing.state})` : ''}`;
        throw new RpcError('already_decided', cause, 'Nothing was changed.');
      }
      const ended = await this.landings.end(landing, { state: 'cancelled', reason: null });
      return { ...ended, sequence: this.journal.lastSequence };
    });
  }
}
