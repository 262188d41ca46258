// The commits that a workspace depends on, and the one that its work is measured from.
import type { Lease } from '@crewd/protocol';
import type { Git } from './git.js';
import { setRefs } from './refs.js';
import { mergeTrees } from './tree-merge.js';

export type Committed = NonNullable<Lease['committed']>[number];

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

/** Whether a commit is one that Crew made to hold a tree. It may have files that the person has not committed. */
export async function isSnapshot(main: Git, commit: string): Promise<boolean> {
  return (await main.text('log', '-1', '--no-show-signature', '--format=%cn<%ce>', commit, '--')) === 'Crew<>';
}

/** Whether a history holds a commit, which garbage collection may have deleted. */
export async function holds(main: Git, tip: string | null, commit: string): Promise<boolean> {
  return tip !== null && (await main.commitOf(commit)) !== null && main.isAncestor(commit, tip);
}

/** The last time that Crew committed a workspace's work to a history that `destination` still holds, since its base. */
async function lastCommitted(main: Git, lease: Lease, destination: string | null): Promise<Committed | undefined> {
  for (const entry of (lease.committed ?? []).toReversed()) {
    if (!(await holds(main, destination, entry.commit)) || (await main.commitOf(entry.work)) === null) continue;
    return (await holds(main, await main.commitOf(lease.baseRevision!), entry.commit)) ? undefined : entry;
  }
  return undefined;
}

/** Gives a commit with the changes of both. Where they conflict it has markers, so that a merge from it conflicts too. */
async function combine(main: Git, base: string, common: string): Promise<string> {
  const fork = (await main.commitOf(base)) && (await main.ask('merge-base', base, common));
  if (!fork || fork === base) return common;
  const { tree } = await mergeTrees(main, { from: fork, to: base }, common);
  if (tree === (await main.treeOf(common))) return common;
  return main.commitTree(tree, [common, base], 'What a Crew workspace started with, and what it has taken in');
}

/**
 * Gives the commit that a workspace's changes are measured from, for bringing them to `destination`. Neither what it
 * started with is its work, nor the newer commits that the worker took in, from there or from the branch it started on.
 */
export async function baseOf(
  main: Git,
  lease: Lease,
  head: string | null,
  destination: string | null,
): Promise<string> {
  const committed = await lastCommitted(main, lease, destination);
  const base = committed?.work ?? lease.baseRevision!;
  if (lease.isolationKind === 'shared' || head === null || head === base) return base;
  const tips = [destination, await tipOf(main, lease.branch)].filter((tip) => tip !== null);
  const common = tips.length > 0 ? await main.ask('merge-base', head, ...tips) : null;
  if (common === null || (await holds(main, await main.commitOf(base), common))) return base;
  // A copy's uncommitted files, and the commits of a named base, stay in the workspace whatever the worker takes in.
  const startedElsewhere = lease.isolationKind === 'copy' || lease.baseName !== undefined;
  const isReplaced = committed ? await holds(main, common, committed.commit) : !(await holds(main, head, base));
  return isReplaced && !startedElsewhere ? common : combine(main, base, common);
}
