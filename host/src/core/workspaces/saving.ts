import { existsSync } from 'node:fs';
import { RpcError } from '@crewd/protocol';
import type { Lease } from '@crewd/protocol';
import { service } from '../../system/injection.js';
import { Records } from '../journal/records.js';
import { Checkouts } from './checkouts.js';
import type { StartingPoint } from './checkouts.js';
import { linesOf } from './git.js';
import { setRefs } from './refs.js';
import { baseOf, holds, pin, pinsOf, tipOf } from './revisions.js';
import { copyIndex, withPrivateIndex } from './private-index.js';
import type { Snapshot } from './snapshot.js';
import { entriesIn, checkoutHolds, holdsChange, pathsIn } from './tree-merge.js';

/** The pin of what a workspace held before Crew itself rewrote its files. */
const REPLACED = 'replaced';

/** Saves the work in a workspace under a ref, and finds it again for a new workspace to start from. */
@service()
export class SavedWork {
  constructor(
    private readonly records: Records,
    private readonly checkouts: Checkouts,
  ) {}

  /** Keeps a commit of a workspace's files, which Crew is about to rewrite. It is saved with the workspace. */
  async keepReplaced(lease: Lease, commit: string): Promise<void> {
    const { main } = this.checkouts;
    const earlier = await main.commitOf(pinsOf(lease) + REPLACED);
    const both = earlier && (await main.commitTree(`${commit}^{tree}`, [commit, earlier], 'What Crew replaced'));
    await pin(main, lease, REPLACED, both ?? commit);
  }

  /**
   * Saves a workspace's files, and the commits that only it holds, under a ref, unless a branch or the main checkout has
   * all of that.
   */
  async save(lease: Lease, snapshot?: Snapshot): Promise<{ savedRef: string | null; omitted: string[] }> {
    const { main } = this.checkouts;
    const { name } = this.records.runs.get(lease.runId);
    const savedRef = `refs/crew/saved/${name === undefined ? '' : `${name}-`}${lease.leaseId}`;
    const [earlier, head] = [await main.commitOf(savedRef), await main.commitOf(`worktrees/${lease.leaseId}/HEAD`)];
    if (!existsSync(lease.path)) {
      // The workspace was deleted, but git may still know its last commit.
      const commit = earlier ?? (head === lease.baseRevision ? null : head);
      if (commit !== null) await setRefs(main, { [savedRef]: commit });
      return { savedRef: commit && savedRef, omitted: [] };
    }
    const { tree, omitted } = snapshot ?? (await this.checkouts.snapshot(lease));
    const unreferenced = await this.findHidden(lease, tree);
    // An earlier save is brought up to date, since a rebuilt workspace starts from it.
    if (!earlier && unreferenced.length === 0 && (await this.isKept(lease, tree))) return { savedRef: null, omitted };
    const needed = [lease.baseRevision!, ...(lease.committed ?? []).map(({ work }) => work)];
    const parents = [head, ...unreferenced, earlier];
    for (const commit of needed) if (!(await holds(main, head, commit))) parents.push(await main.commitOf(commit));
    const message = `The workspace of Crew run ${lease.runId}, as it was left\n\nParents after the first are commits that it had left behind.`;
    await setRefs(main, { [savedRef]: await main.commitTree(tree, parents, message) });
    return { savedRef, omitted };
  }

  /** Gives commits of what a workspace holds beyond its files and the branches: its own commits, and what is only staged. */
  async findHidden(lease: Lease, tree: string): Promise<string[]> {
    const git = this.checkouts.gitOf(lease);
    const staged = await withPrivateIndex(git, this.checkouts.scratch, async (indexed, indexFile) => {
      await copyIndex(git, indexFile);
      // An index with unmerged entries has no tree. Their versions come from commits.
      return (await indexed.attempt(['write-tree'])).stdout.toString().trim();
    });
    const [commits, head] = [await this.findUnreferencedCommits(lease), await git.head()];
    if (staged === '' || head === null) return commits;
    const unsaved = new Set(await pathsIn(git, { from: staged, to: tree }));
    const isHidden = (await entriesIn(git, { from: head, to: staged })).some(
      ({ path, status }) => status !== 'D' && unsaved.has(path),
    );
    return isHidden ? [...commits, await git.commitTree(staged, [head], 'What was staged')] : commits;
  }

  /** Gives the start of a workspace that goes on from this one, whether it is still there or released. */
  async startFrom(lease: Lease): Promise<StartingPoint> {
    const { main } = this.checkouts;
    const last = lease.committed?.at(-1);
    const tip = (await tipOf(main, lease.branch)) ?? (await main.head());
    const left = await this.findFiles(lease);
    if (left && (lease.state !== 'released' || !(await this.isIn(tip, left)))) return left;
    if (!left && last && !(await holds(main, tip, last.commit)) && (await main.commitOf(last.commit))) {
      const { base } = lease.committed!.find(({ branch }) => branch === last.branch)!;
      const onBranch = { head: last.commit, base, files: await main.treeOf(last.commit) };
      if (!(await this.isIn(tip, onBranch))) return onBranch;
    }
    const isUnchanged = !left && !last && lease.mergedRevision === null && lease.baseRevision !== null;
    const head = (isUnchanged ? await main.commitOf(lease.baseRevision!) : null) ?? tip;
    if (head !== null) return { head, base: head };
    throw new RpcError('workspace_gone', `nothing is left of the workspace of run ${lease.runId}`, 'Start a new run.');
  }

  /** Finds a workspace's last files: on disk, as saved, or as merged. */
  private async findFiles(lease: Lease): Promise<(StartingPoint & { files: string }) | undefined> {
    const { main } = this.checkouts;
    if (lease.state !== 'released') {
      const head = (await this.checkouts.gitOf(lease).head()) ?? lease.baseRevision!;
      return { head, base: await this.checkouts.baseOf(lease), files: (await this.checkouts.snapshot(lease)).tree };
    }
    const name = lease.savedRef ?? (lease.committed ? null : lease.mergedRevision);
    const kept = name && (await main.commitOf(name));
    if (!kept) return undefined;
    const head = (await main.commitOf(`${kept}^`)) ?? kept;
    const base = await main.commitOf(await baseOf(main, lease, head, await main.head()));
    return { head, base: base ?? head, files: await main.treeOf(kept) };
  }

  /** Whether a commit's files have all of this work. */
  private async isIn(tip: string | null, { base, files }: StartingPoint & { files: string }): Promise<boolean> {
    return tip !== null && holdsChange(this.checkouts.main, { from: base, to: files }, tip);
  }

  /** Looks afresh, because a branch may have been reset, and merged files discarded, since Crew wrote them. */
  private async isKept(lease: Lease, tree: string): Promise<boolean> {
    const { main, scratch } = this.checkouts;
    const change = { from: await this.checkouts.baseOf({ ...lease, committed: undefined }), to: tree };
    for (const { commit } of await this.stillCommitted(lease)) if (await holdsChange(main, change, commit)) return true;
    return checkoutHolds(main, scratch, change);
  }

  private async stillCommitted(lease: Lease): Promise<NonNullable<Lease['committed']>> {
    const { main } = this.checkouts;
    const held = [];
    for (const each of lease.committed ?? []) {
      const isHeld = await holds(main, await tipOf(main, each.branch), each.commit);
      if (isHeld && (await main.commitOf(each.work))) held.push(each);
    }
    return held;
  }

  /**
   * Finds the tips of the commits that the workspace's HEAD has visited and no branch or tag holds, as after a reset or
   * a stopped rebase. A commit of which Crew has put a copy on a branch counts as held.
   */
  private async findUnreferencedCommits(lease: Lease): Promise<string[]> {
    const git = this.checkouts.gitOf(lease);
    const visited = linesOf((await git.attempt(['rev-list', '--walk-reflogs', 'HEAD'])).stdout);
    const own = [await git.head(), ...visited, await git.commitOf(pinsOf(lease) + REPLACED)];
    const tips = [...new Set(own)].filter((commit) => commit !== null);
    const copied = (await this.stillCommitted(lease)).flatMap(({ work, hasEveryCommit }) =>
      hasEveryCommit ? work : [],
    );
    const kept = ['--not', '--branches', '--tags', '--remotes', lease.baseRevision!, ...copied];
    const unheld = new Set(
      linesOf(await git.bytes(['rev-list', '--stdin', ...kept], Buffer.from(`${tips.join('\n')}\n`))),
    );
    const unreferenced = tips.filter((commit) => unheld.has(commit));
    return unreferenced.length > 1
      ? linesOf(await git.bytes(['merge-base', '--independent', ...unreferenced]))
      : unreferenced;
  }
}
