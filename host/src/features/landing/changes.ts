import { RpcError } from '@crewd/protocol';
import type { Lease, Params, Result } from '@crewd/protocol';
import { Jobs } from '../../core/jobs.js';
import { Journal } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { Artifacts } from '../../core/workspaces/artifacts.js';
import { Checkouts } from '../../core/workspaces/checkouts.js';
import { linesOf } from '../../core/workspaces/git.js';
import type { Git } from '../../core/workspaces/git.js';
import { Leases } from '../../core/workspaces/leases.js';
import { pin } from '../../core/workspaces/revisions.js';
import { filesChangedBy, submodulesMovedBy } from '../../core/workspaces/tree-merge.js';
import type { TreeChange } from '../../core/workspaces/tree-merge.js';
import { service } from '../../system/injection.js';
import { changeOfPatch, landChange, landCommits, WRITING } from './applying.js';
import { requireWholeWork } from './obstacles.js';
import { summarize, writePatch } from './patches.js';

/** How many commits or paths a reply lists. */
export const MAX_LISTED = 1_000;
const PREVIEW_FILE_BYTES = 512 * 1024;

/** Collects the work in a workspace, and lands it in another. */
@service()
export class Changes {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly checkouts: Checkouts,
    private readonly leases: Leases,
    private readonly artifacts: Artifacts,
    private readonly jobs: Jobs,
  ) {}

  async inspect(leaseId: string): Promise<Result<'workspace/inspect'>> {
    const lease = this.leases.usable(leaseId);
    const git = this.checkouts.gitOf(lease);
    const [{ change, head, omitted }, status] = await Promise.all([this.read(lease), this.checkouts.status(lease)]);
    const commits = linesOf(await git.text('rev-list', '--reverse', head ?? change.from, `^${change.from}`));
    const untrackedFileCount = status.filter((entry) => entry.startsWith('??')).length;
    return {
      patchArtifactId: await this.storePatch(lease, change, head, true),
      commitCount: commits.length,
      commitIds: commits.slice(-MAX_LISTED),
      dirtyFileCount: status.length - untrackedFileCount,
      untrackedFileCount,
      baseRevision: change.from,
      currentRevision: head,
      summary: await summarize(git, change),
      files: (await filesChangedBy(git, change)).slice(0, MAX_LISTED),
      omitted,
      sequence: this.journal.lastSequence,
    };
  }

  /**
   * Gives a workspace's patch without journaling anything. Each file is whole, or only named if binary or large. Null
   * if the workspace was released with nothing saved or committed.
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
    if (kept !== null) return between(checkouts.main, await checkouts.baseOf(lease, kept), kept);
    const last = lease.committed?.at(-1);
    return last ? between(checkouts.main, last.base, last.commit) : null;
  }

  apply({
    leaseId,
    strategy,
    artifactId,
    expectedTargetRevision,
  }: Params<'workspace/apply'>): Promise<Result<'workspace/apply'>> {
    return this.jobs.exclusively(WRITING, async () => {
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
      const { scratch } = this.checkouts;
      if (strategy === 'cherryPick') {
        const commits = await target.text('rev-list', '--reverse', '--first-parent', headRevision ?? base!, `^${base}`);
        return this.report(lease, target, await landCommits(target, scratch, linesOf(commits)));
      }
      const change = await changeOfPatch(target, scratch, base!, await this.artifacts.fileOf(artifact));
      return this.report(lease, target, (await landChange(target, scratch, change)).conflicts);
    });
  }

  /**
   * Merges a workspace into the main checkout. `admit` gets the exact change to be merged, and rejects to refuse it.
   * `isExact` tells whether the checkout's files are now those of the workspace, or else were left as they were.
   */
  merge(
    leaseId: string,
    admit: (change: TreeChange) => Promise<void>,
  ): Promise<Omit<Result<'workspace/merge'>, 'warnings'> & { isExact: boolean }> {
    return this.jobs.exclusively(WRITING, async () => {
      const lease = this.leases.usable(leaseId);
      this.leases.requireSharedFree('readOnly');
      const { main, scratch } = this.checkouts;
      await requireWholeWork(this.checkouts.gitOf(lease));
      const { change, head, omitted } = await this.read(lease);
      await admit(change);
      const patchArtifactId = await this.storePatch(lease, change, head, false);
      let mergedRevision = lease.mergedRevision && (await main.commitOf(lease.mergedRevision));
      const earlier = mergedRevision ? { from: `${mergedRevision}^`, to: mergedRevision } : undefined;
      const { conflicts, written } = await landChange(main, scratch, change, earlier);
      if (conflicts.length === 0) {
        const merged = await main.commitTree(change.to, [change.from], 'What Crew has merged');
        mergedRevision = await pin(main, lease, 'merged', merged);
      }
      const applied = await this.report({ ...lease, mergedRevision }, main, conflicts);
      const isExact = written.to === change.to || written.to === written.from;
      // A merge changes files and not the index, which is where a submodule's commit is kept.
      const left = [...new Set([...omitted, ...(await submodulesMovedBy(main, written))])];
      return {
        ...applied,
        patchArtifactId,
        omitted: left,
        isExact,
        summary: await summarize(main, written, '--ignore-submodules'),
      };
    });
  }

  private async read(lease: Lease): Promise<{ change: TreeChange; head: string | null; omitted: string[] }> {
    const from = await this.checkouts.baseOf(lease);
    const { tree: to, omitted } = await this.checkouts.snapshot(lease);
    return {
      change: { from, to },
      head: await this.checkouts.gitOf(lease).head(),
      omitted: omitted.slice(0, MAX_LISTED),
    };
  }

  private async storePatch(
    lease: Lease,
    change: TreeChange,
    head: string | null,
    isPortable: boolean,
  ): Promise<string> {
    const label = { kind: 'patch' as const, mediaType: 'text/x-diff', baseRevision: change.from, headRevision: head };
    const write = (file: string): Promise<void> => writePatch(this.checkouts.gitOf(lease), change, file, isPortable);
    const artifactId = await this.artifacts.store(lease.runId, label, write);
    await this.leases.note(lease, 'workspaceInspected');
    return artifactId;
  }

  private async report(lease: Lease, target: Git, conflicts: string[]): Promise<Result<'workspace/apply'>> {
    const success = conflicts.length === 0;
    const description = { kind: 'conflictReport' as const, mediaType: 'application/json' };
    const report = Buffer.from(JSON.stringify({ conflicts }));
    const conflictArtifactId = success ? null : await this.artifacts.store(lease.runId, description, report);
    const { mergedRevision } = lease;
    await this.leases.note(
      lease,
      success ? 'applyCompleted' : 'applyConflict',
      mergedRevision ? { mergedRevision } : {},
    );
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
