import { RpcError } from '@crewd/protocol';
import type { Params, Result } from '@crewd/protocol';
import { requireUnquarantined, requireUnquarantinedLease } from '../../core/approvals/quarantine.js';
import type { Service } from '../../core/feature.js';
import { Records } from '../../core/journal/records.js';
import type { Actor } from '../../core/rpc/actor.js';
import type { Router } from '../../core/rpc/router.js';
import { hasOpenTurn } from '../../core/runs/state-machine.js';
import { Leases } from '../../core/workspaces/leases.js';
import { service } from '../../system/injection.js';
import { Changes } from './changes.js';
import { MergeGate } from './merge-gate.js';

/** Collects a workspace's changes, and merges them into a checkout. */
@service()
export class MergeMethods implements Service {
  constructor(
    private readonly records: Records,
    private readonly leases: Leases,
    private readonly changes: Changes,
    private readonly gate: MergeGate,
  ) {}

  register(router: Router): void {
    router.add('workspace/inspect', 'lead', ({ leaseId }, actor) =>
      this.leases.exclusively(leaseId, actor, () => {
        requireUnquarantinedLease(this.records, leaseId);
        return this.changes.inspect(leaseId);
      }),
    );
    router.add('workspace/apply', 'lead', (params, actor) =>
      this.leases.exclusively(params.leaseId, actor, () => {
        requireUnquarantinedLease(this.records, params.leaseId);
        requireUnquarantined(this.records, this.records.artifacts.get(params.artifactId).runId);
        return this.changes.apply(params);
      }),
    );
    router.add('workspace/merge', 'lead', (params, actor) => this.merge(params, actor));
  }

  merge({ runId, force = false }: Params<'workspace/merge'>, actor: Actor): Promise<Result<'workspace/merge'>> {
    const { leaseId } = this.records.runs.get(runId);
    if (leaseId === undefined) {
      throw new RpcError(
        'no_workspace',
        `run ${runId} has no workspace of its own`,
        'What it did is already in the checkout.',
      );
    }
    return this.leases.exclusively(leaseId, actor, async () => {
      requireUnquarantinedLease(this.records, leaseId);
      const busy = this.leases.usersOf(leaseId).find((run) => run.completedAt === null && hasOpenTurn(run));
      if (busy) {
        const remedy = `Wait for it with \`crewd wait ${busy.runId}\`.`;
        throw new RpcError('run_busy', `run ${busy.runId} is still at work`, remedy);
      }
      const warnings: string[] = [];
      const admit = async (tree: string): Promise<void> =>
        void warnings.push(...(await this.gate.admit(runId, tree, force)));
      return { ...(await this.changes.merge(leaseId, admit)), warnings };
    });
  }
}
