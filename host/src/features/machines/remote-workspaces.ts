import { existsSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { messageOf, RpcError } from '@crewd/protocol';
import type { Lease, LinkWork, Run } from '@crewd/protocol';
import { SettingsSource } from '../../core/config/settings-source.js';
import type { Service } from '../../core/feature.js';
import { Hooks } from '../../core/hooks.js';
import { isTransient } from '../../core/jobs.js';
import { Diagnostics } from '../../core/journal/diagnostics.js';
import { Journal } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { Redactor } from '../../core/journal/redactor.js';
import { RunEditors } from '../../core/runs/run-editor.js';
import { hasOpenTurn } from '../../core/runs/state-machine.js';
import { Checkouts } from '../../core/workspaces/checkouts.js';
import { GitKilledError } from '../../core/workspaces/git.js';
import { Leases } from '../../core/workspaces/leases.js';
import { setRefs } from '../../core/workspaces/refs.js';
import { pinsOf } from '../../core/workspaces/revisions.js';
import { Semaphore } from '../../system/concurrency.js';
import { service } from '../../system/injection.js';
import { withRemedy } from '../../system/remedies.js';
import { shortId } from '../../system/text.js';
import { hasFilteredCommits, requireFiltersKept } from './filtered-files.js';
import { Link } from './link.js';
import { unreachable } from './route.js';
import { REMOTE_WORKSPACES, unfinishedIn, workspaceId } from './tables.js';
import type { RemoteWorkspace } from './tables.js';
import { fetchCommit, requireSoundWork, sendCommits } from './transfer.js';
import { isSameWork, WorkCopies } from './work-copies.js';

function mayBeTransient(error: unknown): boolean {
  return isTransient(error) || error instanceof GitKilledError;
}

/** Keeps each workspace on a machine in step with its copy here, which is the one that is verified and landed. */
@service()
export class RemoteWorkspaces implements Service {
  private readonly table = this.records.table(REMOTE_WORKSPACES);
  /** By lease. They are not jobs, since a stopping daemon must not wait for a transfer. */
  private readonly locks = new Map<string, Semaphore>();

  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly editors: RunEditors,
    private readonly settings: SettingsSource,
    private readonly checkouts: Checkouts,
    private readonly leases: Leases,
    private readonly copies: WorkCopies,
    private readonly diagnostics: Diagnostics,
    private readonly hooks: Hooks,
  ) {}

  register(): void {
    this.hooks.add({ takingWork: (leaseId) => this.requireWhole(leaseId) });
  }

  find({ leaseId, machine }: Pick<Run, 'leaseId' | 'machine'>): RemoteWorkspace | undefined {
    return this.table.find(workspaceId(leaseId!, machine!));
  }

  /** Brings the machine what has changed here. Gives the work, from which a workspace can be made there. */
  push(link: Link, leaseId: string, signal?: AbortSignal): Promise<LinkWork> {
    return this.locked(leaseId, async () => {
      const [lease, { main }, machine] = [this.leases.usable(leaseId), this.checkouts, link.name];
      const [stored, { work }] = [this.find({ leaseId, machine }), await this.copies.read(lease, 'sent')];
      const from = stored && !isSameWork(stored.here, work) ? stored.here : undefined;
      const sent = stored && !from ? stored.here : work;
      await sendCommits(main, link, [sent.head, sent.commit, ...(from ? [from.commit] : [])], signal);
      if (from) await link.call('link/apply', { leaseId, from, to: work });
      if (from || !stored)
        await this.save(lease, { leaseId, machine, here: work, there: work, problem: stored?.problem ?? null });
      return sent;
    });
  }

  /** Brings here what has changed on the machine. It rejects only if a later try could do better. */
  pull(link: Link, leaseId: string): Promise<void> {
    return this.locked(leaseId, async () => {
      const stored = this.find({ leaseId, machine: link.name });
      // What is left on a machine that the work has moved from is saved when the workspace is released.
      const isWanted = (): boolean =>
        this.isUsable(leaseId) && this.records.runs.last({ leaseId })!.machine === link.name;
      if (!stored || !isWanted()) return;
      const lease = this.records.leases.get(leaseId);
      const changes = await this.fetch(link, lease, stored, isWanted).catch((error: unknown) =>
        mayBeTransient(error)
          ? Promise.reject(error)
          : { incoming: undefined, problem: this.redactor.detail(withRemedy(error)) },
      );
      // A release that has begun meanwhile may have missed these files.
      if (!isDeepStrictEqual({ ...stored, ...changes }, this.find(stored)))
        await this.save(lease, { ...stored, ...changes }, isWanted);
    });
  }

  /** The workspaces on machines whose copies here are gone. */
  leftOver(): RemoteWorkspace[] {
    return this.table.all().filter((each) => this.isLeftOver(each));
  }

  /** Removes a workspace from its machine. Any work that never came here is fetched, and saved under a ref. */
  remove(link: Link, leaseId: string): Promise<void> {
    return this.locked(leaseId, async () => {
      const [{ main }, machine] = [this.checkouts, link.name];
      const stored = this.find({ leaseId, machine });
      if (!stored || !this.isLeftOver(stored)) return;
      const savedRef = `refs/crew/saved/${machine}-${leaseId}`;
      try {
        const { saved } = await link.call('link/release', { leaseId, known: stored.there });
        if (saved !== null) {
          await fetchCommit(main, link, saved, [stored.there.commit, stored.there.head]);
          await setRefs(main, { [savedRef]: saved });
          const lease = this.records.leases.find(leaseId);
          if (lease?.state === 'released' && lease.savedRef === null)
            await this.leases.note(lease, 'leaseReleased', { savedRef });
          const { runId } = this.records.runs.last({ leaseId }) ?? {};
          const payload = { machine, reason: null, savedRef };
          if (runId) await this.editors.commit(runId, (editor) => editor.append({ type: 'machineEvent', payload }));
        }
      } catch (error) {
        if (mayBeTransient(error) || (error instanceof RpcError && error.data.code === 'workspace_in_use')) throw error;
        this.diagnostics.warn('remote_work_left', [
          `work is left in ${link.description.repository} on ${machine}: ${messageOf(error)}`,
        ]);
      }
      await this.journal.commit(() => this.table.delete(workspaceId(leaseId, machine)));
    });
  }

  private async fetch(
    link: Link,
    lease: Lease,
    stored: RemoteWorkspace,
    isWanted: () => boolean,
  ): Promise<Partial<RemoteWorkspace>> {
    const known = stored.incoming ? { ...stored, ...(await this.takeIn(lease, stored, stored.incoming)) } : stored;
    const { work, problem } = await link.call('link/collect', { leaseId: lease.leaseId });
    const current = { ...known, problem: problem === null ? null : this.redactor.detail(problem) };
    if (work === null || isSameWork(work, known.there)) return current;
    const git = this.checkouts.gitOf(lease);
    await fetchCommit(git, link, work.commit, [known.there.commit, known.there.head]);
    await requireSoundWork(git, known.there, work);
    await requireFiltersKept(git, this.checkouts.scratch, { from: known.there.tree, to: work.tree });
    await this.save(lease, { ...known, incoming: work }, isWanted);
    return { ...current, ...(await this.takeIn(lease, known, work)) };
  }

  private async takeIn(
    lease: Lease,
    { here, there }: RemoteWorkspace,
    work: LinkWork,
  ): Promise<Partial<RemoteWorkspace>> {
    const isBare = work.head !== there.head && (await hasFilteredCommits(this.checkouts.gitOf(lease), work.head));
    const hadEdits = await this.copies.write(lease, {
      from: there,
      to: isBare ? { ...work, head: there.head } : work,
      own: here,
    });
    // Edits that were made here stay a difference, so that they go there with the next message.
    return { incoming: undefined, there: work, here: hadEdits ? work : (await this.copies.read(lease, 'sent')).work };
  }

  private async save(lease: Lease, workspace: RemoteWorkspace, isDue: () => boolean = () => true): Promise<void> {
    const { machine, here, there } = workspace;
    const pins = {
      [`${pinsOf(lease)}here-${machine}-`]: here.commit,
      [`${pinsOf(lease)}there-${machine}-`]: there.commit,
    };
    if (isDue()) await setRefs(this.checkouts.main, pins);
    await this.journal.commit(() => isDue() && this.table.put(workspaceId(lease.leaseId, machine), workspace));
  }

  /** Refuses a copy that is known to lack some of the work, or may. */
  private requireWhole(leaseId: string): void {
    const run = this.table.last({ leaseId }) && this.records.runs.last({ leaseId });
    if (run?.machine === undefined) return;
    const { problem = null } = this.find(run) ?? {};
    if (problem !== null) {
      const remedy = `Once that is mended, \`crewd diff ${shortId(run.runId)}\` fetches it again.`;
      throw new RpcError('file_unusable', `not all of the work has come from ${run.machine}: ${problem}`, remedy);
    }
    const { runId, machine } = run;
    const { deliveryState = 'acknowledged' } =
      this.records.messages.all({ runId }).findLast(({ direction }) => direction === 'toWorker') ?? {};
    // A message whose fate is not known may have begun a turn.
    const isCurrent = run.turns > 0 && !hasOpenTurn(run) && deliveryState === 'acknowledged';
    if (isCurrent || run.completedAt === null || unfinishedIn(this.records, leaseId, machine).length === 0) return;
    if (!Object.hasOwn(this.settings.read().config.machines, machine)) return;
    const remedy = `Try again once it is back. If it is gone for good, \`crewd machine remove ${machine} --force\` lets you take what is here.`;
    throw unreachable(machine, `the last work of run ${shortId(runId)} has not come from it`, remedy);
  }

  private isLeftOver({ leaseId, machine }: RemoteWorkspace): boolean {
    const { state = 'released' } = this.records.leases.find(leaseId) ?? {};
    return state === 'released' && unfinishedIn(this.records, leaseId, machine).length === 0;
  }

  private isUsable(leaseId: string): boolean {
    try {
      return existsSync(this.leases.usable(leaseId).path);
    } catch {
      return false;
    }
  }

  private async locked<Value>(leaseId: string, work: () => Promise<Value>): Promise<Value> {
    const lock = this.locks.get(leaseId) ?? new Semaphore(1);
    this.locks.set(leaseId, lock);
    return lock.run(work).finally(() => lock.isFree && this.locks.delete(leaseId));
  }
}
