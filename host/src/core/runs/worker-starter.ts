import { existsSync, realpathSync, statSync } from 'node:fs';
import { relative } from 'node:path';
import { messageOf, RpcError } from '@crewd/protocol';
import type { Attention, Config, Lease, Run } from '@crewd/protocol';
import { service } from '../../system/injection.js';
import { isInside } from '../../system/private-files.js';
import { Jobs } from '../jobs.js';
import { Journal } from '../journal/journal.js';
import type { Change } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import type { DisplayPreference } from '../panes/pane-opener.js';
import type { MessageText } from '../sessions/keeper-client.js';
import type { LaunchPlan } from '../sessions/launch-planner.js';
import { Launches } from '../sessions/launches.js';
import { Supervisor } from '../sessions/supervisor.js';
import type { StartingPoint } from '../workspaces/checkouts.js';
import { Leases } from '../workspaces/leases.js';
import { RunEditors } from './run-editor.js';

export interface WorkerStart {
  plan: LaunchPlan;
  /** Aborts when the start is cancelled. */
  signal: AbortSignal;
  /** Stores the reason for the start, such as a new run or a message, in the same change as the launch. */
  store: (change: Change) => void;
  /** Gives the worker's first message. It is called once the workspace is ready. */
  firstMessage: () => MessageText | undefined;
  /** A workspace to make first, and what it starts with. */
  newLease?: Lease;
  from?: StartingPoint;
  displayPreference?: DisplayPreference;
  /** Set for work that has waited for a place. It may take that of a worker which waits for a person. */
  isScheduled?: boolean;
}

/** What a worker waits for with its turn open, using neither the model nor the machine. */
const WAITS_FOR_PERSON: (Attention['kind'] | undefined)[] = ['approval', 'dialog', 'budget', 'quarantine'];

/** Whether an open run counts against `limits.maxConcurrentWorkers`. */
export function takesPlace({ flags, attention }: Run, isScheduled: boolean): boolean {
  return !flags.turnSettled && !(isScheduled && WAITS_FOR_PERSON.includes(attention?.kind));
}

export function startCancelled(runId: string, signal: AbortSignal): RpcError {
  const cause = `run ${runId} did not start: ${String(signal.reason)}`;
  return new RpcError('start_cancelled', cause, 'No prompt was sent. Start another run.', { runId });
}

/** Refuses a subdirectory that the workspace lacks, or that a symlink leads out of it. */
function requireDirectory({ workspace: { path }, spec: { cwd } }: LaunchPlan): void {
  if (
    cwd === path ||
    (existsSync(cwd) && statSync(cwd).isDirectory() && isInside(realpathSync(path), realpathSync(cwd)))
  )
    return;
  const remedy = 'Name a directory in it. An isolated workspace has only those with committed files.';
  throw new RpcError('file_unusable', `the workspace has no directory ${relative(path, cwd)}`, remedy);
}

/** The one way to start a worker, for a new run and for a resumed one. */
@service()
export class WorkerStarter {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly editors: RunEditors,
    private readonly launches: Launches,
    private readonly leases: Leases,
    private readonly supervisor: Supervisor,
    private readonly jobs: Jobs,
  ) {}

  /** Checks the limits, stores the launch, and starts the worker. The caller must hold the run's lock. */
  async start(start: WorkerStart): Promise<void> {
    const { plan, signal, store, firstMessage, newLease, from, displayPreference, isScheduled } = start;
    if (!newLease) requireDirectory(plan);
    await this.journal.commit((change) => {
      this.requireRoom(plan.context.settings.config, isScheduled);
      store(change);
      this.launches.save(plan.record);
      if (newLease) this.leases.request(this.editors.open(change, plan.record.runId), newLease);
    });
    if (newLease) await this.makeWorkspace(newLease, from, plan, signal);
    try {
      if (signal.aborted) await this.abandon(plan, signal);
      if (newLease) await this.requireMadeDirectory(plan);
      await this.supervisor.launch(plan, firstMessage(), displayPreference, signal);
    } catch (error) {
      // No worker ever ran in the new workspace, so it is not left behind.
      if (newLease && this.records.leases.get(newLease.leaseId).state !== 'released')
        await this.leases.release(newLease.leaseId);
      throw error;
    }
  }

  /** The open runs that have a worker, and those of them that take a place. */
  countWorkers(isScheduled: boolean): { open: number; busy: number; asking: number } {
    const live = this.launches.live().map(({ runId }) => this.records.runs.get(runId));
    const open = live.filter(({ completedAt }) => completedAt === null);
    const busy = open.filter((run) => takesPlace(run, isScheduled));
    const asking = open.filter(
      ({ attention }) => attention?.kind === 'question' || WAITS_FOR_PERSON.includes(attention?.kind),
    );
    return { open: open.length, busy: busy.length, asking: asking.length };
  }

  /**
   * Refuses if a limit on workers is reached. Call it inside a change, so that two starts cannot both take the last
   * slot.
   */
  requireRoom({ limits }: Config, isScheduled: boolean = false): void {
    const { open, busy } = this.countWorkers(isScheduled);
    if (busy >= limits.maxConcurrentWorkers) {
      const cause = `concurrency ceiling ${limits.maxConcurrentWorkers} reached; ${busy} active runs`;
      throw new RpcError(
        'too_many_workers',
        cause,
        'Wait for a turn to end, queue the run with --queue, or raise limits.maxConcurrentWorkers.',
      );
    }
    if (open >= limits.maxLiveSessions) {
      const cause = `live session limit ${limits.maxLiveSessions} reached; ${open} live workers`;
      throw new RpcError('too_many_sessions', cause, 'Finish a waiting run, or raise limits.maxLiveSessions.');
    }
  }

  /** Stops one worker that has answered and needs nobody, among those that `mayStop`. A message resumes it. */
  async freeSession(mayStop: (runId: string) => boolean): Promise<void> {
    const isIdle = ({ runId, state, attention, flags }: Run): boolean =>
      state === 'waitingUser' &&
      attention === null &&
      !flags.needsReconciliation &&
      mayStop(runId) &&
      this.records.pendingMessages(runId).length === 0 &&
      this.supervisor.sessionOf(runId)?.launch.effective.capabilities.durability === 'vendorResumable';
    const { runId } = this.records.openRuns().find(isIdle) ?? {};
    if (runId === undefined) return;
    await this.jobs.exclusively(`run:${runId}`, async () => {
      if (isIdle(this.records.runs.get(runId))) await this.supervisor.sessionOf(runId)!.release('the queue needs room');
    });
  }

  private async makeWorkspace(
    lease: Lease,
    from: StartingPoint | undefined,
    plan: LaunchPlan,
    signal: AbortSignal,
  ): Promise<void> {
    const { record, context } = plan;
    const isReady = await this.leases
      .materialize(
        lease,
        context.settings.config.workspace,
        { ...context.callerEnv, ...plan.workspace.variables },
        signal,
        from,
      )
      .catch(async (error: unknown) => {
        await this.supervisor.recordDeadWorker(record, `its workspace could not be made: ${messageOf(error)}`);
        throw error;
      });
    if (!isReady) await this.abandon(plan, signal);
  }

  private async requireMadeDirectory(plan: LaunchPlan): Promise<void> {
    try {
      requireDirectory(plan);
    } catch (error) {
      await this.supervisor.recordDeadWorker(plan.record, messageOf(error));
      throw error;
    }
  }

  /** Gives up a cancelled start. A new run ends, and a run that was being resumed goes back to waiting. */
  private async abandon({ record }: LaunchPlan, signal: AbortSignal): Promise<never> {
    await this.editors.commit(record.runId, (editor) => {
      this.launches.save({ ...record, live: false });
      if (editor.requeue()) return;
      if (editor.run.state === 'starting') editor.end('cancelled', String(signal.reason));
      else editor.releaseWorker(String(signal.reason));
    });
    throw startCancelled(record.runId, signal);
  }
}
