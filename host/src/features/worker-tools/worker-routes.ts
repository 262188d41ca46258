import type { MethodName, Params, Result, Run } from '@crewd/protocol';
import { requireUnquarantined } from '../../core/approvals/quarantine.js';
import { Records } from '../../core/journal/records.js';
import { Router } from '../../core/rpc/router.js';
import { trace } from '../../core/sessions/keeper-client.js';
import { Launches } from '../../core/sessions/launches.js';
import { Scopes } from '../../core/sessions/scopes.js';
import { Supervisor } from '../../core/sessions/supervisor.js';
import { Clock } from '../../system/clock.js';
import { service } from '../../system/injection.js';
import { WriteAllowance } from './limits.js';

type Handler<Method extends MethodName> = (
  params: Params<Method>,
  run: Run,
) => Result<Method> | Promise<Result<Method>>;

/** Adds the methods that workers call. Each acts as the run that the caller's token fixes. */
@service()
export class WorkerRoutes {
  private readonly allowance = new WriteAllowance();

  constructor(
    private readonly router: Router,
    private readonly records: Records,
    private readonly scopes: Scopes,
    private readonly launches: Launches,
    private readonly supervisor: Supervisor,
    private readonly clock: Clock,
  ) {}

  readonly read = <Method extends MethodName>(method: Method, handler: Handler<Method>): void =>
    this.router.add(method, 'work', async (params, { scope }) => {
      const run = this.scopes.runOf(scope!);
      const launch = this.launches.find(run.runId)!;
      try {
        return await handler(params, run);
      } finally {
        // Traces the call after it is handled, since a vendor goes on once it has the reply, and a replay must do the
        // same.
        trace(launch, { kind: 'call', method, params });
      }
    });

  readonly write = <Method extends MethodName>(method: Method, handler: Handler<Method>): void =>
    this.read(method, async (params, run) => {
      this.allowance.spend(run.workerId, this.clock.now());
      // Reads the pending evidence first. The call can arrive before the evidence of the turn or the subagent that made
      // it.
      await this.supervisor.sessionOf(run.runId)?.catchUp();
      requireUnquarantined(this.records, run.runId);
      return handler(params, run);
    });
}
