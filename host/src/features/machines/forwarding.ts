import { FORWARDED_METHODS, isFinal } from '@crewd/protocol';
import type { Params, Result } from '@crewd/protocol';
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

/** How long a diff waits for the files that are on a machine now, before it shows those that came last. */
const FETCH_MS = 10_000;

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
    router.wrap('workspace/inspect', async ({ leaseId }, _caller, next) => {
      await this.fetchLatest(leaseId);
      return next();
    });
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

  private async fetchLatest(leaseId: string): Promise<void> {
    const run = this.records.runs.last({ leaseId });
    if (run?.machine === undefined || (run.completedAt !== null && !this.workspaces.find(run)?.problem)) return;
    const fetching = this.links.connect(run.machine).then((link) => this.workspaces.pull(link, leaseId));
    await this.clock.waitAtMost(
      FETCH_MS,
      fetching.catch(() => undefined),
    );
  }
}
