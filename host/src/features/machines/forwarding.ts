import { FORWARDED_METHODS, isFinal } from '@crewd/protocol';
import type { MethodName, Params, Result } from '@crewd/protocol';
import type { Service } from '../../core/feature.js';
import { Journal } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { Router } from '../../core/rpc/router.js';
import { Tasks } from '../../core/runs/tasks.js';
import { Clock } from '../../system/clock.js';
import { service } from '../../system/injection.js';
import { Followers } from './followers.js';
import { Links } from './links.js';
import { RemoteWorkspaces } from './remote-workspaces.js';

/** How long a command waits for the files that are on a machine now, before it takes those that came last. */
const FETCH_MS = 5_000;

type Forwarded = (typeof FORWARDED_METHODS)[number];

/** Has a run's machine answer the calls that need its worker. */
@service()
export class Forwarding implements Service {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly tasks: Tasks,
    private readonly links: Links,
    private readonly followers: Followers,
    private readonly workspaces: RemoteWorkspaces,
    private readonly clock: Clock,
  ) {}

  register(router: Router): void {
    const { approvals, violations } = this.records;
    this.forward(router, 'approval/decide', ({ approvalId }) => approvals.get(approvalId).runId);
    this.forward(router, 'policy/violation/decide', ({ violationId }) => violations.get(violationId).runId);
    this.forward(router, 'run/extend', ({ runId }) => runId);
    this.forward(router, 'run/timeoutAck', ({ runId, decision }) => (decision === 'abort' ? undefined : runId));
    this.forward(router, 'run/cancel', ({ runId, scope }) => (scope === 'turn' ? runId : undefined));
    const { runs } = this.records;
    this.fetchBefore(router, 'workspace/inspect', ({ leaseId }) => [leaseId]);
    this.fetchBefore(router, 'landing/start', ({ runIds }) => runIds.map((runId) => runs.get(runId).leaseId));
    for (const method of ['workspace/merge', 'branch/commit'] as const)
      this.fetchBefore(router, method, ({ runId }) => [runs.get(runId).leaseId]);
  }

  private forward<Method extends Forwarded>(
    router: Router,
    method: Method,
    runOf: (params: Params<Method>) => string | undefined,
  ): void {
    router.wrap(method, async (params, caller, next) => {
      const follower = this.followers.of(runOf(params) ?? '');
      if (!follower || isFinal(this.records.runs.get(follower.runId).state)) return next();
      await this.tasks.claimRun(follower.runId, caller);
      const link = await this.links.connectNow(follower.machine);
      const result = await link.call('link/forward', {
        role: caller.role === 'operator' ? 'operator' : 'leader',
        method,
        params,
      });
      link.requireValid(method, result);
      await follower.catchUp();
      return { ...result, sequence: this.journal.lastSequence } as Result<Method>;
    });
  }

  /** A worker's own processes may write after its turn has ended. */
  private fetchBefore<Method extends MethodName>(
    router: Router,
    method: Method,
    leasesOf: (params: Params<Method>) => (string | undefined)[],
  ): void {
    router.wrap(method, async (params, _caller, next) => {
      const stale = (await Promise.all(leasesOf(params).map((leaseId) => this.fetchLatest(leaseId)))).flat();
      const result = (await next()) as Result<Method> & { warnings?: string[] };
      if (stale.length === 0) return result;
      return Object.assign({}, result, { warnings: [...(result.warnings ?? []), ...stale] });
    });
  }

  /** Gives a warning if the machine has not answered in time. */
  private async fetchLatest(leaseId: string | undefined): Promise<string[]> {
    const run = leaseId === undefined ? undefined : this.records.runs.last({ leaseId });
    if (run?.machine === undefined || (!this.followers.of(run.runId) && !this.workspaces.find(run)?.problem)) return [];
    let warnings = [`${run.machine} has not answered, so these are the files that last came from it`];
    const fetching = this.links.connect(run.machine).then((link) => this.workspaces.pull(link, leaseId!));
    await this.clock.waitAtMost(
      FETCH_MS,
      fetching.then(
        () => (warnings = []),
        () => undefined,
      ),
    );
    return warnings;
  }
}
