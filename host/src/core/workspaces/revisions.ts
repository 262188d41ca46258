// The commits that a workspace depends on, and the one that its work is measured from.
import type { Lease } from '@crewd/protocol';
import type { Git } from './git.js';
import { setRefs } from './refs.js';

export function pinsOf({ leaseId }: Pick<Lease, 'leaseId'>): string {
  return `refs/crew/leases/${leaseId}/`;
}

/** Keeps a commit from garbage collection for as long as the lease lasts. */
export async function pin(main: Git, lease: Pick<Lease, 'leaseId'>, name: string, commit: string): Promise<string> {
  await setRefs(main, { [pinsOf(lease) + name]: commit });
  return commit;
}

export function tipOf(main: Git, branch: string | null | undefined): Promise<string | null> {
  return branch ? main.commitOf(`refs/heads/${branch}`) : Promise.resolve(null);
}

/** Whether a history holds a commit, which garbage collection may have deleted. */
export async function holds(main: Git, tip: string | null, commit: string): Promise<boolean> {
  return tip !== null && (await main.commitOf(commit)) !== null && main.isAncestor(commit, tip);
}

/** The workspace's files as they were when Crew last committed them to a history that `destination` still holds. */
async function lastCommitted(main: Git, lease: Lease, destination: string | null): Promise<string | undefined> {
  for (const { work, commit } of (lease.committed ?? []).toReversed())
    if ((await holds(main, destination, commit)) && (await main.commitOf(work)) !== null) return work;
  return undefined;
}

/**
 * Gives the commit that a workspace's changes are measured from, for bringing them to `destination`. Newer commits that
 * the worker took in, from there or from the branch that it started on, are not its work.
 */
export async function baseOf(
  main: Git,
  lease: Lease,
  head: string | null,
  destination: string | null,
): Promise<string> {
  const base = (await lastCommitted(main, lease, destination)) ?? lease.baseRevision!;
  if (lease.isolationKind === 'shared' || head === null || head === base) return base;
  const tips = [destination, await tipOf(main, lease.branch)].filter((tip) => tip !== null);
  const common = tips.length > 0 ? await main.ask('merge-base', head, ...tips) : null;
  return common === null || (await holds(main, base, common)) ? base : common;
}
