// How large a workspace's change is, and how far it has got.
import type { Lease } from '@crewd/protocol';
import { Clock } from '../../system/clock.js';
import { service } from '../../system/injection.js';
import { Records } from '../journal/records.js';
import { Checkouts } from './checkouts.js';
import { baseOf, holds, tipOf } from './revisions.js';
import { SavedWork } from './saving.js';
import type { Snapshot } from './snapshot.js';
import { filesChangedBy, checkoutHolds, holdsChange } from './tree-merge.js';

export type Measured = NonNullable<Lease['measured']>;

@service()
export class Measuring {
  constructor(
    private readonly records: Records,
    private readonly checkouts: Checkouts,
    private readonly saved: SavedWork,
    private readonly clock: Clock,
  ) {}

  /** Whether a worker, or Crew, has done something in a workspace since it was measured. */
  isDue(lease: Lease): boolean {
    return lease.isolationKind !== 'shared' && lease.measured?.stamp !== this.stampOf(lease);
  }

  /** Measures all of a workspace's work, including what has landed. It stores nothing. */
  async measure(lease: Lease, snapshot?: Snapshot): Promise<Measured> {
    const [{ main }, stamp] = [this.checkouts, this.stampOf(lease)];
    const { tree, omitted } = snapshot ?? (await this.checkouts.snapshot(lease));
    const head = await this.checkouts.gitOf(lease).head();
    const base = await baseOf(main, { ...lease, committed: undefined }, head, await main.head());
    const changed = await filesChangedBy(main, { from: base, to: tree });
    const sum = (key: 'insertions' | 'deletions'): number =>
      changed.reduce((total, file) => total + (file[key] ?? 0), 0);
    const files = new Set([...changed.map(({ path }) => path), ...omitted]).size;
    const isHidden = files === 0 && !lease.committed && (await this.saved.findHidden(lease, tree)).length > 0;
    const isBranchGone = lease.branch && (await tipOf(main, lease.branch)) === null;
    const obstacle = omitted.length > 0 ? 'omitted' : isHidden ? 'hidden' : isBranchGone && 'noBranch';
    const place = omitted.length > 0 ? 'workspace' : await this.placeOf(lease, base, tree, files);
    return {
      tree,
      files,
      insertions: sum('insertions'),
      deletions: sum('deletions'),
      place,
      ...(obstacle && { obstacle }),
      stamp,
      at: this.clock.timestamp(),
    };
  }

  private stampOf({ leaseId, committed, mergedRevision, baseRevision }: Lease): string {
    const { runId = '', turns = 0, flags } = this.records.runs.last({ leaseId }) ?? {};
    return [runId, turns, flags?.turnSettled, committed?.length, mergedRevision, baseRevision]
      .map((part) => String(part ?? '').slice(0, 8))
      .join('/');
  }

  private async placeOf(lease: Lease, base: string, tree: string, files: number): Promise<Measured['place']> {
    const { main } = this.checkouts;
    const isSame = async (commit: string | null): Promise<boolean> =>
      commit !== null && (await main.commitOf(commit)) !== null && (await main.treeOf(commit)) === tree;
    const last = lease.committed?.at(-1);
    const isCommitted =
      last && (await isSame(last.work)) && (await holds(main, await tipOf(main, last.branch), last.commit));
    if (isCommitted && last.branch === lease.branch) return 'landed';
    // The person may have committed it themselves, or merged its pull request.
    const tip = files > 0 && ((await tipOf(main, lease.branch)) ?? (await main.head()));
    if (tip && (await holdsChange(main, { from: base, to: tree }, tip))) return 'landed';
    if (isCommitted) return 'branch';
    // The person may have discarded what was merged.
    const isMerged = files > 0 && (await isSame(lease.mergedRevision));
    return isMerged && (await checkoutHolds(main, this.checkouts.scratch, { from: base, to: tree }))
      ? 'merged'
      : 'workspace';
  }
}
