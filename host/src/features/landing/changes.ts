import { RpcError } from '@crewd/protocol';
import type { Lease, Params, Result } from '@crewd/protocol';
import { Journal } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { Artifacts } from '../../core/workspaces/artifacts.js';
import { Checkouts } from '../../core/workspaces/checkouts.js';
import type { Git } from '../../core/workspaces/git.js';
import { Leases } from '../../core/workspaces/leases.js';
import { pin } from '../../core/workspaces/revisions.js';
import { allBut } from '../../core/workspaces/snapshot.js';
import { Semaphore } from '../../system/concurrency.js';
import { service } from '../../system/injection.js';
import { changeOfPatch, landChange, landCommits } from './applying.js';

/** How many commits or paths a reply lists. */
const MAX_LISTED = 1_000;
const PREVIEW_FILE_BYTES = 512 * 1024;

/** Collects the work in a workspace, and lands it in another. */
@service()
export class Changes {
  /** Merges run one at a time, since each must see the files that the one before wrote. */
  private readonly landings = new Semaphore(1);

  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly checkouts: Checkouts,
    private readonly leases: Leases,
    private readonly artifacts: Artifacts,
  ) {}

  async inspect(leaseId: string): Promise<Result<'workspace/inspect'>> {
    return (await this.collect(this.leases.usable(leaseId))).inspection;
  }

  /**
   * Gives a workspace's patch without journaling anything. Each file is whole, or only named if binary or large. Null
   * if the workspace was released with nothing saved.
   */
  async preview(leaseId: string): Promise<Buffer | null> {
    const { checkouts } = this;
    const lease = this.records.leases.get(leaseId);
    const between = (git: Git, from: string, to: string): Promise<Buffer> =>
      git.bytes([
        '-c',
        `core.bigFileThreshold=${PREVIEW_FILE_BYTES}`,
        'diff-tree',
        '-r',
        `-U${PREVIEW_FILE_BYTES}`,
        '-M',
        from,
        to,
      ]);
    if (lease.state !== 'released') {
      const git = checkouts.gitOf(this.leases.usable(leaseId));
      return between(git, await checkouts.baseOf(lease), (await checkouts.snapshot(lease)).tree);
    }
    const kept = lease.savedRef ?? lease.mergedRevision;
    return kept === null ? null : between(checkouts.main, await checkouts.baseOf(lease, kept), kept);
  }

  apply({
    leaseId,
    strategy,
    artifactId,
    expectedTargetRevision,
  }: Params<'workspace/apply'>): Promise<Result<'workspace/apply'>> {
    return this.landings.run(async () => {
      const lease = this.leases.usable(leaseId);
      const artifact = this.records.artifacts.get(artifactId);
      if (lease.mode !== 'write')
        throw new RpcError('not_applicable', `lease ${leaseId} is read-only`, 'Acquire a write lease.');
      if (artifact.kind !== 'patch') {
        throw new RpcError(
          'not_applicable',
          `artifact ${artifactId} is no patch`,
          'Pass the patchArtifactId of workspace/inspect.',
        );
      }
      const target = this.checkouts.gitOf(lease);
      const head = await target.head();
      if (head !== expectedTargetRevision) {
        const stale = { success: false, errorCode: 'STALE_REVISION' as const, conflictArtifactId: null, conflicts: [] };
        return { ...stale, targetRevisionAfter: head, sequence: this.journal.lastSequence };
      }
      const { baseRevision: base, headRevision } = artifact;
      if (strategy === 'cherryPick') {
        const commits = await target.text('rev-list', '--reverse', '--first-parent', headRevision ?? base!, `^${base}`);
        return this.report(lease, target, await landCommits(target, commits.split('\n').filter(Boolean)));
      }
      const { scratch } = this.checkouts;
      const change = await changeOfPatch(target, scratch, base!, await this.artifacts.read(artifact));
      return this.report(lease, target, await landChange(target, scratch, change));
    });
  }

  /** Merges a workspace into the main checkout. `admit` gets the exact tree to be merged, and rejects to refuse it. */
  merge(leaseId: string, admit: (tree: string) => Promise<void>): Promise<Omit<Result<'workspace/merge'>, 'warnings'>> {
    return this.landings.run(async () => {
      const lease = this.leases.usable(leaseId);
      this.leases.requireSharedFree('readOnly');
      const { main, scratch } = this.checkouts;
      const { inspection, tree } = await this.collect(lease);
      await admit(tree);
      // Takes only the changes since the last merge, so that what the person has changed or undone since is not brought
      // back.
      const from = lease.mergedRevision ?? inspection.baseRevision;
      const conflicts = await landChange(main, scratch, { from, to: tree });
      let { mergedRevision } = lease;
      if (conflicts.length === 0) {
        mergedRevision = await pin(
          main,
          lease,
          'merged',
          await main.commitTree(tree, [inspection.baseRevision], 'What Crew has merged'),
        );
      }
      const { patchArtifactId, omitted } = inspection;
      const applied = await this.report({ ...lease, mergedRevision }, main, conflicts);
      return { ...applied, patchArtifactId, omitted, summary: await summarize(main, from, tree) };
    });
  }

  private async collect(lease: Lease): Promise<{ inspection: Result<'workspace/inspect'>; tree: string }> {
    const git = this.checkouts.gitOf(lease);
    const base = await this.checkouts.baseOf(lease);
    const { tree, omitted } = await this.checkouts.snapshot(lease);
    const head = await git.head();
    const commits = (await git.text('rev-list', '--reverse', head ?? base, `^${base}`)).split('\n').filter(Boolean);
    const status = await git.paths(
      'status',
      '--porcelain',
      '-z',
      '--untracked-files=all',
      '--no-renames',
      ...allBut(lease.excluded),
    );
    const untrackedFileCount = status.filter((entry) => entry.startsWith('??')).length;
    // Uses a plumbing command, so that no diff setting of the user's changes the format.
    const patch = await git.bytes(['diff-tree', '-r', '-p', '--binary', '--find-renames', base, tree]);
    const description = { kind: 'patch' as const, mediaType: 'text/x-diff', baseRevision: base, headRevision: head };
    const patchArtifactId = await this.artifacts.store(lease.runId, description, patch);
    await this.leases.note(lease, 'workspaceInspected');
    const inspection = {
      patchArtifactId,
      commitCount: commits.length,
      commitIds: commits.slice(-MAX_LISTED),
      dirtyFileCount: status.length - untrackedFileCount,
      untrackedFileCount,
      baseRevision: base,
      currentRevision: head,
      summary: await summarize(git, base, tree),
      omitted: omitted.slice(0, MAX_LISTED),
      sequence: this.journal.lastSequence,
    };
    return { inspection, tree };
  }

  private async report(lease: Lease, target: Git, conflicts: string[]): Promise<Result<'workspace/apply'>> {
    const success = conflicts.length === 0;
    const description = { kind: 'conflictReport' as const, mediaType: 'application/json' };
    const report = Buffer.from(JSON.stringify({ conflicts }));
    const conflictArtifactId = success ? null : await this.artifacts.store(lease.runId, description, report);
    await this.leases.note(lease, success ? 'applyCompleted' : 'applyConflict', lease.mergedRevision);
    return {
      success,
      errorCode: success ? null : 'CONFLICT',
      conflictArtifactId,
      conflicts: conflicts.slice(0, MAX_LISTED),
      targetRevisionAfter: await target.head(),
      sequence: this.journal.lastSequence,
    };
  }
}

async function summarize(git: Git, from: string, to: string): Promise<string> {
  return (await git.text('diff-tree', '-r', '--shortstat', '--find-renames', from, to)) || 'no changes';
}
