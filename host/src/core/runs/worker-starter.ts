import { messageOf, RpcError } from '@crewd/protocol';
import type { Config, Lease } from '@crewd/protocol';
import { service } from '../../system/injection.js';
import { Journal } from '../journal/journal.js';
import type { Change } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import type { DisplayPreference } from '../panes/pane-opener.js';
import type { MessageText } from '../sessions/keeper-client.js';
import type { LaunchPlan } from '../sessions/launch-planner.js';
import { Launches } from '../sessions/launches.js';
import { Supervisor } from '../sessions/supervisor.js';
import { Leases } from '../workspaces/leases.js';
import { RunEditors } from './run-editor.js';

export interface WorkerStart {
  plan: LaunchPlan;
  /** Stores the reason for the start, such as a new run or a message, in the same change as the launch. */
  store: (change: Change) => void;
  /** Gives the worker's first message. It is called once the workspace is ready. */
  firstMessage: () => MessageText | undefined;
  /** A workspace to make first. */
  newLease?: Lease;
  displayPreference?: DisplayPreference;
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
  ) {}

  /** Checks the limits, stores the launch, and starts the worker. The caller must hold the run's lock. */
  async start({ plan, store, firstMessage, newLease, displayPreference }: WorkerStart): Promise<void> {
    await this.journal.commit((change) => {
      this.requireRoom(plan.context.settings.config);
      store(change);
      this.launches.save(plan.record);
      if (newLease) this.leases.request(this.editors.open(change, plan.record.runId), newLease);
    });
    if (newLease) await this.makeWorkspace(newLease, plan);
    try {
      await this.supervisor.launch(plan, firstMessage(), displayPreference);
    } catch (error) {
      // No worker ever ran in the new workspace, so it is not left behind.
      if (newLease) await this.leases.release(newLease.leaseId);
      throw error;
    }
  }

  /**
   * Refuses if a limit on workers is reached. Call it inside a change, so that two starts cannot both take the last
   * slot.
   */
  requireRoom({ limits }: Config): void {
    const live = this.launches.live().map(({ runId }) => this.records.runs.get(runId));
    const open = live.filter(({ completedAt }) => completedAt === null);
    const busy = open.filter(({ flags }) => !flags.turnSettled);
    if (busy.length >= limits.maxConcurrentWorkers) {
      const cause = `concurrency ceiling ${limits.maxConcurrentWorkers} reached; ${busy.length} active runs`;
      throw new RpcError('too_many_workers', cause, 'Wait for a turn to end, or raise limits.maxConcurrentWorkers.');
    }
    if (open.length >= limits.maxLiveSessions) {
      const cause = `live session limit ${limits.maxLiveSessions} reached; ${open.length} live workers`;
      throw new RpcError('too_many_sessions', cause, 'Finish a waiting run, or raise limits.maxLiveSessions.');
    }
  }

  private async makeWorkspace(lease: Lease, { record, context }: LaunchPlan): Promise<void> {
    const { runId } = record;
    const isReady = await this.leases
      .materialize(lease, context.settings.config.workspace, context.callerEnv)
      .catch(async (error: unknown) => {
        await this.supervisor.recordDeadWorker(record, `its workspace could not be made: ${messageOf(error)}`);
        throw error;
      });
    if (isReady) return;
    const cause = 'it was cancelled while its workspace was being made';
    await this.editors.commit(runId, (editor) => {
      this.launches.save({ ...record, live: false });
      editor.end('cancelled', cause);
    });
    throw new RpcError('start_cancelled', `run ${runId} did not start: ${cause}`, 'Start another run.', { runId });
  }
}
