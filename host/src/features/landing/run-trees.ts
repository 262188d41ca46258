import { isCheckout } from '@crewd/protocol';
import type { Run } from '@crewd/protocol';
import { Records } from '../../core/journal/records.js';
import { Checkouts } from '../../core/workspaces/checkouts.js';
import { setRefs } from '../../core/workspaces/refs.js';
import { takeSnapshot } from '../../core/workspaces/snapshot.js';
import { service } from '../../system/injection.js';

function refOf(runId: string): string {
  return `refs/crew/reports/${runId}`;
}

/** The files of a run's workspace as one git tree, which is what reports and verifications are bound to. */
@service()
export class RunTrees {
  constructor(
    private readonly records: Records,
    private readonly checkouts: Checkouts,
  ) {}

  /**
   * Gives the tree of a run's current files. Null if the workspace is gone, or is a shared directory outside git, which
   * could be any size.
   */
  async current({ leaseId }: Pick<Run, 'leaseId'>): Promise<string | null> {
    const { main, scratch } = this.checkouts;
    const lease = leaseId === undefined ? undefined : this.records.leases.get(leaseId);
    const isThere = isCheckout(lease?.path ?? main.directory) && lease?.baseRevision !== null;
    if (!isThere) return null;
    return (await (lease ? this.checkouts.snapshot(lease) : takeSnapshot(main, { scratch, base: null }))).tree;
  }

  /** Keeps a tree from garbage collection, along with those kept for this run before. */
  async keep(runId: string, tree: string): Promise<void> {
    const { main } = this.checkouts;
    const earlier = await main.commitOf(refOf(runId));
    const commit = await main.commitTree(tree, [earlier], `The files that Crew run ${runId} reported on`);
    await setRefs(main, { [refOf(runId)]: commit });
  }

  async forget(runIds: string[]): Promise<void> {
    if (runIds.length === 0) return;
    const deletions = runIds.map((runId) => `delete ${refOf(runId)}\n`).join('');
    await this.checkouts.main.attempt(['update-ref', '--stdin'], Buffer.from(deletions));
  }
}
