import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { isCheckout, messageOf, RpcError } from '@crewd/protocol';
import type { Config, EventPayload, Lease, Params, Result, Run, RuntimePaths } from '@crewd/protocol';
import { inject, PATHS, service } from '../../system/injection.js';
import { Jobs } from '../jobs.js';
import { Journal } from '../journal/journal.js';
import type { Change } from '../journal/journal.js';
import { Log } from '../journal/log.js';
import { Records } from '../journal/records.js';
import { Redactor } from '../journal/redactor.js';
import type { Actor } from '../rpc/actor.js';
import { RunEditors } from '../runs/run-editor.js';
import type { RunEditor } from '../runs/run-editor.js';
import { hasOpenTurn } from '../runs/state-machine.js';
import { Tasks } from '../runs/tasks.js';
import { Launches } from '../sessions/launches.js';
import { Checkouts } from './checkouts.js';
import type { StartingPoint } from './checkouts.js';
import { SavedWork } from './saving.js';
import { Measuring } from './measuring.js';
import { Preparation } from './preparation.js';
import type { Snapshot } from './snapshot.js';
import { shortId } from '../../system/text.js';
import { Hooks } from '../hooks.js';

type WorkspaceEvent = EventPayload<'workspaceEvent'>;

export function isolationOf(mode: NonNullable<Params<'run/submit'>['workspaceMode']>): Lease['isolationKind'] {
  return mode === 'isolated' ? 'gitWorktree' : mode;
}

/**
 * Creates and releases leases. A lease is journaled before its directory is made, so that a crash leaves no unknown
 * directory.
 */
@service()
export class Leases {
  /** The releases in progress, by lease id. Nothing may start using their workspaces. */
  private readonly releasing = new Map<string, Promise<Result<'workspace/release'>>>();

  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly editors: RunEditors,
    private readonly checkouts: Checkouts,
    private readonly saved: SavedWork,
    private readonly measuring: Measuring,
    private readonly preparation: Preparation,
    private readonly log: Log,
    private readonly jobs: Jobs,
    private readonly tasks: Tasks,
    private readonly launches: Launches,
    private readonly hooks: Hooks,
  ) {}

  /** Builds a lease without storing it. Refuses a kind that this repository cannot have. */
  async draft(runId: string, mode: Lease['mode'], isolationKind: Lease['isolationKind']): Promise<Lease> {
    await this.checkouts.requirePossible(isolationKind);
    const leaseId = randomUUID();
    const path = isolationKind === 'shared' ? this.paths.repository : join(this.checkouts.scratch, leaseId);
    return {
      leaseId,
      runId,
      mode,
      isolationKind,
      path,
      state: 'allocating',
      baseRevision: null,
      mergedRevision: null,
      savedRef: null,
      branch: isCheckout(this.paths.repository) ? await this.checkouts.main.branch() : null,
    };
  }

  /** Builds a released lease anew. It keeps its path, under which a vendor may have filed the session. */
  draftAgain(lease: Lease): Lease {
    const path = join(this.checkouts.scratch, lease.leaseId);
    return { ...lease, path, state: 'allocating', notes: undefined, excluded: undefined };
  }

  request(editor: RunEditor, lease: Lease): void {
    if ((this.records.leases.find(lease.leaseId)?.state ?? 'released') !== 'released')
      throw new RpcError('workspace_in_use', 'another run is making that workspace again', 'Try again.');
    if (lease.isolationKind === 'shared') this.requireSharedFree(lease.mode);
    editor.append({ type: 'workspaceEvent', payload: { kind: 'leaseRequested', leaseId: lease.leaseId, lease } });
  }

  /**
   * Makes a requested lease's workspace, and resolves with whether it is ready. On failure or cancellation, both are
   * discarded.
   */
  async materialize(
    lease: Lease,
    config: Config['workspace'],
    env: Record<string, string>,
    signal: AbortSignal,
    from?: StartingPoint,
  ): Promise<boolean> {
    let isReady = false;
    try {
      const baseRevision = await this.checkouts.create(lease, config, signal, from);
      const steps = lease.isolationKind === 'shared' ? [] : config.prepare;
      const prepared = await this.preparation.run(lease, steps, {
        env,
        signal,
        maxBytes: config.cacheMaxBytes,
        mayFill: steps.some(({ cache }) => cache) && (await this.checkouts.isFromMain(from)),
      });
      if (!signal.aborted) await this.record({ ...lease, ...prepared, baseRevision, state: 'active' }, 'leaseAcquired');
      return (isReady = !signal.aborted);
    } catch (error) {
      if (signal.aborted) return false;
      throw error;
    } finally {
      if (!isReady) await this.discard(lease);
    }
  }

  /** Removes a workspace without saving it. Use it only if no worker has run there. */
  async discard(lease: Lease): Promise<void> {
    try {
      await this.checkouts.destroy(lease);
      await this.record({ ...lease, state: 'released' }, 'leaseReleased');
    } catch (error) {
      await this.record({ ...lease, state: 'cleanupFailed' }, 'cleanupFailed', messageOf(error));
    }
  }

  /** Discards the workspaces that an earlier daemon was still making when it died. */
  async discardUnfinished(): Promise<void> {
    await this.checkouts.sweep();
    for (const lease of this.records.leases.all({ state: 'allocating' })) {
      await this.discard(lease).catch((error: unknown) => this.log.failure('cleanup_failed', error));
    }
  }

  /** Gives a lease, or refuses if its workspace cannot be used. */
  usable(leaseId: string): Lease {
    const lease = this.records.leases.get(leaseId);
    if ((lease.state === 'active' || lease.state === 'cleanupFailed') && !this.releasing.has(leaseId)) return lease;
    const state = this.releasing.has(leaseId) ? 'being released' : lease.state;
    const remedy = lease.savedRef
      ? `Its work is saved: \`${this.checkouts.restoreCommand(lease.savedRef)}\`.`
      : state === 'released'
        ? '`crewd run ADAPTER --continue RUN TEXT` makes it again.'
        : 'Try again in a moment.';
    throw new RpcError('workspace_gone', `the workspace of lease ${leaseId} is ${state}`, remedy);
  }

  /** As `usable`, but also refuses while a worker is at work there, since its files are then half done. */
  idle(leaseId: string): Lease {
    const busy = this.busyRunIn(leaseId);
    if (!busy) {
      const lease = this.usable(leaseId);
      this.hooks.call('takingWork', leaseId);
      return lease;
    }
    throw new RpcError(
      'run_busy',
      `run ${busy.runId} is still at work`,
      `Wait for it with \`crewd wait ${busy.runId}\`.`,
    );
  }

  /** The run whose worker is at work in a workspace, or has a message on its way. */
  busyRunIn(leaseId: string): Run | undefined {
    const isBusy = (run: Run): boolean =>
      hasOpenTurn(run) || (run.state !== 'paused' && this.records.pendingMessages(run.runId).length > 0);
    return this.usersOf(leaseId).find((run) => run.completedAt === null && isBusy(run));
  }

  /** Runs `work` under the lease's lock, once the actor has claimed its task. */
  exclusively<Value>(leaseId: string, actor: Actor, work: () => Promise<Value>): Promise<Value> {
    return this.jobs.exclusively(`lease:${leaseId}`, async () => {
      await this.tasks.claimRun(this.records.leases.get(leaseId).runId, actor);
      return work();
    });
  }

  /** The runs in a workspace that are open, or whose worker has yet to exit. */
  usersOf(leaseId: string): Run[] {
    const live = this.launches.live().map(({ runId }) => this.records.runs.get(runId));
    return [...this.records.openRuns(), ...live].filter((run) => run.leaseId === leaseId);
  }

  requireSharedFree(mode: Lease['mode']): void {
    const holder = this.records.leases
      .all({ state: { not: 'released' } })
      .find((other) => other.isolationKind === 'shared' && (mode === 'write' || other.mode === 'write'));
    if (!holder) return;
    const cause = `run ${holder.runId} holds a ${holder.mode} lease on the shared checkout`;
    const verb = this.records.runs.get(holder.runId).completedAt === null ? 'finish' : 'release';
    const remedy = `Release lease ${holder.leaseId} first, as \`crewd ${verb} ${shortId(holder.runId)}\` does.`;
    throw new RpcError('workspace_in_use', cause, remedy);
  }

  /** Releases the leases that an ended run holds on the shared checkout. They have no files to save. */
  releaseShared(change: Change, runId: string): void {
    for (const lease of this.records.leases.all({ runId })) {
      if (lease.isolationKind !== 'shared' || lease.state !== 'active') continue;
      this.amend(change, lease.leaseId, 'leaseReleased', { state: 'released' });
      this.jobs
        .exclusively(`lease:${lease.leaseId}`, () => this.checkouts.destroy(lease))
        .catch((error: unknown) => this.log.failure('cleanup_failed', error));
    }
  }

  /**
   * Saves and removes a workspace. If that is already in progress, gives its result. `taken` is a snapshot from just
   * now, with no worker in the workspace.
   */
  async release(leaseId: string, taken?: Snapshot): Promise<Result<'workspace/release'>> {
    const inProgress = this.releasing.get(leaseId);
    if (inProgress) return inProgress;
    const { state, runId, isolationKind, savedRef: earlier } = this.records.leases.get(leaseId);
    // A shared lease ends with its run, and its holder may still release it afterwards.
    if (state === 'released' && isolationKind === 'shared')
      return {
        released: true,
        cleanupFailed: false,
        savedRef: null,
        detail: null,
        sequence: this.journal.lastSequence,
      };
    if (state === 'released') {
      const remedy = earlier
        ? `Its work is saved: \`${this.checkouts.restoreCommand(earlier)}\`.`
        : 'Its lease is released, so there is nothing more to do.';
      throw new RpcError('workspace_gone', `the workspace of run ${shortId(runId)} was already released`, remedy);
    }
    const release = this.saveAndRemove(this.usable(leaseId), taken).finally(() => this.releasing.delete(leaseId));
    this.releasing.set(leaseId, release);
    return release;
  }

  private async saveAndRemove(stored: Lease, taken?: Snapshot): Promise<Result<'workspace/release'>> {
    // Measures it a last time, so that lists can still say what it held.
    const isDue = this.measuring.isDue(stored);
    const snapshot = taken ?? (isDue ? await this.checkouts.snapshot(stored).catch(() => undefined) : undefined);
    const measured = isDue && snapshot && (await this.measuring.measure(stored, snapshot).catch(() => undefined));
    const lease = measured ? { ...stored, measured } : stored;
    let { savedRef } = lease;
    try {
      await this.record(lease, 'leaseReleaseRequested');
      const saved =
        lease.isolationKind === 'shared' ? { savedRef: null, omitted: [] } : await this.saved.save(lease, snapshot);
      savedRef = saved.savedRef ?? savedRef;
      if (saved.omitted.length > 0)
        throw new Error(`git cannot save ${saved.omitted.join(', ')}; move that away, or delete it`);
      await this.checkouts.destroy(lease);
      await this.record({ ...lease, state: 'released', savedRef }, 'leaseReleased');
      const detail = savedRef && `its work is saved, and \`${this.checkouts.restoreCommand(savedRef)}\` gets it back`;
      return { released: true, cleanupFailed: false, savedRef, detail, sequence: this.journal.lastSequence };
    } catch (error) {
      const remedy = error instanceof RpcError ? `. ${error.remedy}` : '';
      const detail = this.redactor.detail(
        `${lease.path} was not removed: ${messageOf(error)}${savedRef ? `. The rest is saved as ${savedRef}` : ''}${remedy}`,
      );
      await this.record({ ...lease, state: 'cleanupFailed', savedRef }, 'cleanupFailed', detail);
      return { released: false, cleanupFailed: true, savedRef, detail, sequence: this.journal.lastSequence };
    }
  }

  /** Journals something that was done with a lease, and that leaves its state as it is. */
  note({ leaseId, runId }: Lease, kind: WorkspaceEvent['kind'], changes: Partial<Lease> = {}): Promise<void> {
    return this.editors.commit(runId, ({ change }) => this.amend(change, leaseId, kind, changes));
  }

  /** As `note`, inside a change. */
  amend(change: Change, leaseId: string, kind: WorkspaceEvent['kind'], changes: Partial<Lease>): void {
    const lease = { ...this.records.leases.get(leaseId), ...changes };
    this.editors.open(change, lease.runId).append({ type: 'workspaceEvent', payload: { kind, leaseId, lease } });
  }

  private record(lease: Lease, kind: WorkspaceEvent['kind'], reason?: string): Promise<void> {
    const because = reason === undefined ? {} : { reason: this.redactor.detail(reason) };
    return this.editors.commit(lease.runId, (editor) =>
      editor.append({ type: 'workspaceEvent', payload: { kind, leaseId: lease.leaseId, lease, ...because } }),
    );
  }
}
