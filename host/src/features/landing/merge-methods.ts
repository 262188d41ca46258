import { RpcError } from '@crewd/protocol';
import type { Params, Result, RuntimePaths } from '@crewd/protocol';
import { requireUnquarantined, requireUnquarantinedLease } from '../../core/approvals/quarantine.js';
import type { Service } from '../../core/feature.js';
import { Log } from '../../core/journal/log.js';
import { Records } from '../../core/journal/records.js';
import type { Actor } from '../../core/rpc/actor.js';
import type { Router } from '../../core/rpc/router.js';
import { Checkouts } from '../../core/workspaces/checkouts.js';
import { Leases } from '../../core/workspaces/leases.js';
import { inject, PATHS, service } from '../../system/injection.js';
import { shortId } from '../../system/text.js';
import { Changes } from './changes.js';
import { settleWrites } from './checkout-write.js';
import { MergeGate } from './merge-gate.js';
import { findMarkers } from './conflict-markers.js';
import { Work } from './work.js';

function markersLeft(runId: string, files: string[]): RpcError {
  const cause = `nothing was merged, because the run has left conflict markers in ${files.join(', ')}`;
  const remedy = `Have the worker resolve them, or use \`crewd merge ${shortId(runId)} --force\`.`;
  return new RpcError('merge_conflict', cause, remedy);
}

/** Collects a workspace's changes, and merges them into a checkout. */
@service()
export class MergeMethods implements Service {
  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly log: Log,
    private readonly records: Records,
    private readonly checkouts: Checkouts,
    private readonly work: Work,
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

  /** Finishes or undoes the writes that an earlier daemon died in the middle of. */
  async start(): Promise<void> {
    await settleWrites(this.paths.workspaces).catch((error: unknown) => this.log.failure('cleanup_failed', error));
  }

  merge({ runId, force = false }: Params<'workspace/merge'>, actor: Actor): Promise<Result<'workspace/merge'>> {
    const leaseId = this.work.leaseIdOf(runId);
    return this.leases.exclusively(leaseId, actor, async () => {
      const lease = this.work.requireReady(leaseId);
      const warnings: string[] = [];
      const { isExact, ...result } = await this.changes.merge(leaseId, async (change) => {
        const marked = force ? [] : await findMarkers(this.checkouts.gitOf(lease), change);
        if (marked.length > 0) throw markersLeft(runId, marked);
        warnings.push(...(await this.gate.admit(runId, change.to, force)));
      });
      if (!isExact && this.gate.isSet())
        warnings.push(
          'the result was not checked: your checkout has other changes too. `crewd land` checks both together',
        );
      return { ...result, warnings };
    });
  }
}
