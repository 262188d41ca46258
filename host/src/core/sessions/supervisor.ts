import { messageOf } from '@crewd/protocol';
import { KEEPER_VERSION } from '@crewd/protocol/keeper';
import { unlessAborted } from '../../system/concurrency.js';
import { service } from '../../system/injection.js';
import { writePrivateFiles } from '../../system/private-files.js';
import { processAndAncestors } from '../../system/processes.js';
import type { Service, ShutdownRequest } from '../feature.js';
import { Jobs } from '../jobs.js';
import { Log } from '../journal/log.js';
import { Records } from '../journal/records.js';
import { Redactor } from '../journal/redactor.js';
import { PaneOpener } from '../panes/pane-opener.js';
import type { DisplayPreference } from '../panes/pane-opener.js';
import type { LoadedAdapter } from '../plugins/loaded-adapter.js';
import { RunEditors } from '../runs/run-editor.js';
import { KeeperClient } from './keeper-client.js';
import type { MessageText } from './keeper-client.js';
import type { KeeperLink } from './keeper-link.js';
import { Keepers } from './keepers.js';
import { UnavailableError } from './launch-planner.js';
import type { LaunchPlan } from './launch-planner.js';
import { Launches } from './launches.js';
import type { LaunchRecord } from './launches.js';
import { SessionServices } from './live-worker.js';
import { Session } from './session.js';
import { SpareKeepers } from './spare-keepers.js';

/** Holds the session of every live worker. */
@service()
export class Supervisor implements Service {
  private readonly sessions = new Map<string, Session>();

  constructor(
    private readonly sessionServices: SessionServices,
    private readonly keepers: Keepers,
    private readonly spares: SpareKeepers,
    private readonly jobs: Jobs,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly editors: RunEditors,
    private readonly launches: Launches,
    private readonly panes: PaneOpener,
    private readonly log: Log,
  ) {}

  get liveCount(): number {
    return this.sessions.size;
  }

  sessionOf(runId: string): Session | undefined {
    return this.sessions.get(runId);
  }

  /** The socket of a live worker's terminal, on whatever machine. */
  attachSocketOf(runId: string): string | undefined {
    return this.sessions.get(runId)?.launch.sockets.attach ?? this.launches.remote(runId)?.attachSocket;
  }

  /** Stops the worker of a run that has ended, on whatever machine. */
  async stopWorker(runId: string): Promise<void> {
    await (this.sessions.get(runId) ?? this.launches.remote(runId))?.stop();
  }

  isProtocolHealthy(): boolean {
    return [...this.sessions.keys()].every((runId) => !this.records.runs.get(runId).flags.protocolUnhealthy);
  }

  /** The run whose keeper this process descends from, if any. */
  runOfProcess(pid: number): string | undefined {
    if (this.sessions.size === 0) return undefined;
    const ancestors = new Set(Array.from(processAndAncestors(pid), (ancestor) => ancestor.pid));
    return [...this.sessions.values()].find(({ keeper }) => ancestors.has(keeper.keeperProcess.pid))?.launch.runId;
  }

  /** Starts the worker of a plan whose record is already stored. Resolves once its process exists. */
  async launch(
    plan: LaunchPlan,
    first: MessageText | undefined,
    preference: DisplayPreference,
    signal: AbortSignal,
  ): Promise<void> {
    const { record, spec, adapter, context } = plan;
    const { runId } = record;
    let link: KeeperLink | undefined;
    try {
      writePrivateFiles(record.directory, plan.files);
      link = await this.spares.take(record);
      if (first) await link.call('hold', { ...first, secrets: [] });
      await link.call('launch', spec);
      await this.adopt(record, adapter, link);
    } catch (error) {
      await link?.call('stop').catch(() => undefined);
      link?.close();
      const cause = `${adapter.vendor.title} could not be started: ${messageOf(error)}`;
      await this.recordDeadWorker(record, cause);
      throw new UnavailableError(cause, 'See runtime.log in the state directory.', { runId });
    }
    const opening = this.panes
      .open({ runId, attachSocket: record.sockets.attach, preference, context })
      .catch((error: unknown) => this.log.failure('pane_failed', error));
    await unlessAborted(signal, opening);
  }

  /** Takes charge of a keeper's worker, whether it was started a moment ago or by a daemon that has since died. */
  async adopt(stored: LaunchRecord, adapter: LoadedAdapter, link: KeeperLink): Promise<Session> {
    const hello = await link.call('hello');
    if (hello.version > KEEPER_VERSION) throw new Error('its keeper is of a newer crewd');
    if (!hello.worker) throw new Error('its keeper was never given a worker');
    this.redactor.addSecrets(hello.secrets);
    const record = { ...stored, process: hello.worker };
    if (stored.process === null) {
      await this.editors.commit(record.runId, (editor) => {
        const payload = {
          kind: 'adapterProcessStarted',
          pid: record.process.pid,
          exitCode: null,
          signal: null,
        } as const;
        editor.append({ type: 'adapterProcessEvent', payload });
        this.launches.save(record);
      });
    }
    const session = new Session(record, adapter, new KeeperClient(link, hello, record), this.sessionServices);
    await session.start();
    this.sessions.set(record.runId, session);
    const releaseHold = this.jobs.hold();
    void session.ended.then(() => {
      this.sessions.delete(record.runId);
      releaseHold();
    });
    return session;
  }

  /** Kills the leftover processes of a worker that has no session, marks its launch ended, and settles its run. */
  async recordDeadWorker(record: LaunchRecord, reason: string): Promise<void> {
    await this.keepers.cleanUp(record, null).catch((error: unknown) => this.log.failure('cleanup_failed', error));
    await this.editors.commit(record.runId, (editor) => {
      this.launches.save({ ...record, live: false });
      if (record.process) editor.recordWorkerGone({ pid: record.process.pid, exitCode: null, signal: null });
      editor.releaseWorker(reason);
    });
  }

  /** Leaves the workers to the next daemon, or stops them if there is none. */
  async stop({ successor, journalLoss }: ShutdownRequest): Promise<void> {
    const reason = journalLoss ?? 'the daemon was stopped';
    await Promise.all(
      [...this.sessions.values()].map((session) => (successor ? session.detach() : session.release(reason))),
    );
  }
}
