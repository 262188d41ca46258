import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { messageOf, RpcError } from '@crewd/protocol';
import type { Config, EventPayload, Lease, Params, Result, RuntimePaths } from '@crewd/protocol';
import { inject, singleton } from 'tsyringe';
import { Journal } from '../journal/journal.js';
import { Log } from '../journal/log.js';
import { Records } from '../journal/records.js';
import { Redactor } from '../journal/redactor.js';
import { RunEditors } from '../runs/run-editor.js';
import type { RunEditor } from '../runs/run-editor.js';
import { PATHS } from '../system/tokens.js';
import { Checkouts } from './checkouts.js';
import { Preparation } from './preparation.js';

type WorkspaceEvent = EventPayload<'workspaceEvent'>;

export function isolationOf(mode: NonNullable<Params<'run/submit'>['workspaceMode']>): Lease['isolationKind'] {
  return mode === 'isolated' ? 'gitWorktree' : mode;
}

/** A lease's life. It is journaled before its directory is made, so that a crash can leave none unaccounted for. */
@singleton()
export class Leases {
  /** Releases in progress. Nothing may start using those workspaces. */
  private readonly releasing = new Set<string>();

  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly editors: RunEditors,
    private readonly checkouts: Checkouts,
    private readonly preparation: Preparation,
    private readonly log: Log,
  ) {}

  /** Refuses a kind that this repository cannot have. It stores nothing. */
  async plan(runId: string, mode: Lease['mode'], isolationKind: Lease['isolationKind']): Promise<Lease> {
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
    };
  }

  request(editor: RunEditor, lease: Lease): void {
    if (lease.isolationKind === 'shared') this.requireSharedFree(lease.mode);
    editor.append({ type: 'workspaceEvent', payload: { kind: 'leaseRequested', leaseId: lease.leaseId, lease } });
  }

  /** Makes the workspace of a requested lease. If that fails or is cancelled, neither is left. Resolves with whether it is ready. */
  materialize(lease: Lease, config: Config['workspace'], env: Record<string, string>): Promise<boolean> {
    return this.preparation.cancellable(lease.runId, async (signal) => {
      let isReady = false;
      try {
        const baseRevision = await this.checkouts.create(lease, config);
        const steps = lease.isolationKind === 'shared' ? [] : config.prepare;
        const prepared = await this.preparation.run(lease, steps, env, signal);
        if (!signal.aborted)
          await this.record({ ...lease, ...prepared, baseRevision, state: 'active' }, 'leaseAcquired');
        return (isReady = !signal.aborted);
      } finally {
        if (!isReady) await this.discard(lease);
      }
    });
  }

  /** For a workspace in which no worker has ever run. */
  async discard(lease: Lease): Promise<void> {
    try {
      await this.checkouts.destroy(lease);
      await this.record({ ...lease, state: 'released' }, 'leaseReleased');
    } catch (error) {
      await this.record({ ...lease, state: 'cleanupFailed' }, 'cleanupFailed', messageOf(error));
    }
  }

  /** Those that a daemon died in the middle of making. */
  async discardUnfinished(): Promise<void> {
    await this.checkouts.sweep();
    for (const lease of this.records.leases.all({ 'state = ?': 'allocating' })) {
      await this.discard(lease).catch((error: unknown) => this.log.failure('cleanup_failed', error));
    }
  }

  /** The lease, if its workspace is there to be used. */
  usable(leaseId: string): Lease {
    const lease = this.records.leases.get(leaseId);
    if ((lease.state === 'active' || lease.state === 'cleanupFailed') && !this.releasing.has(leaseId)) return lease;
    const state = this.releasing.has(leaseId) ? 'being released' : lease.state;
    const remedy = lease.savedRef
      ? `Its work is saved: \`${this.checkouts.restoreCommand(lease.savedRef)}\`.`
      : 'See workspace/get.';
    throw new RpcError('invalid_params', `the workspace of lease ${leaseId} is ${state}`, remedy);
  }

  requireSharedFree(mode: Lease['mode']): void {
    const holder = this.records.leases
      .all({ 'state != ?': 'released' })
      .find((other) => other.isolationKind === 'shared' && (mode === 'write' || other.mode === 'write'));
    if (!holder) return;
    const cause = `run ${holder.runId} holds a ${holder.mode} lease on the shared checkout`;
    throw new RpcError('invalid_params', cause, `Release lease ${holder.leaseId} first.`);
  }

  async release(leaseId: string): Promise<Result<'workspace/release'>> {
    const lease = this.usable(leaseId);
    this.releasing.add(leaseId);
    let { savedRef } = lease;
    try {
      await this.record(lease, 'leaseReleaseRequested');
      const saved =
        lease.isolationKind === 'shared' ? { savedRef: null, omitted: [] } : await this.checkouts.save(lease);
      savedRef = saved.savedRef ?? savedRef;
      if (saved.omitted.length > 0)
        throw new Error(`git cannot save ${saved.omitted.join(', ')}; move that away, or delete it`);
      await this.checkouts.destroy(lease);
      await this.record({ ...lease, state: 'released', savedRef }, 'leaseReleased');
      const detail = savedRef && `its work is saved, and \`${this.checkouts.restoreCommand(savedRef)}\` gets it back`;
      return { released: true, cleanupFailed: false, savedRef, detail, sequence: this.journal.lastSequence };
    } catch (error) {
      const detail = this.redactor.detail(
        `${lease.path} was not removed: ${messageOf(error)}${savedRef ? `. The rest is saved as ${savedRef}` : ''}`,
      );
      await this.record({ ...lease, state: 'cleanupFailed', savedRef }, 'cleanupFailed', detail);
      return { released: false, cleanupFailed: true, savedRef, detail, sequence: this.journal.lastSequence };
    } finally {
      this.releasing.delete(leaseId);
    }
  }

  /** Journals something that was done with a lease, and that leaves its state as it is. */
  note({ leaseId }: Lease, kind: WorkspaceEvent['kind'], mergedRevision?: string | null): Promise<void> {
    return this.record({ ...this.records.leases.get(leaseId), ...(mergedRevision && { mergedRevision }) }, kind);
  }

  private record(lease: Lease, kind: WorkspaceEvent['kind'], reason?: string): Promise<void> {
    const because = reason === undefined ? {} : { reason: this.redactor.detail(reason) };
    return this.editors.commit(lease.runId, (editor) =>
      editor.append({ type: 'workspaceEvent', payload: { kind, leaseId: lease.leaseId, lease, ...because } }),
    );
  }
}
