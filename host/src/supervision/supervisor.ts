import { EventEmitter } from 'node:events';
import { messageOf, RpcError } from '@crewd/protocol';
import { KEEPER_VERSION } from '@crewd/protocol/keeper';
import { inject, singleton } from 'tsyringe';
import { Log } from '../journal/log.js';
import { Records } from '../journal/records.js';
import { Redactor } from '../journal/redactor.js';
import { UnavailableError } from '../launching/launch-planner.js';
import type { LaunchPlan } from '../launching/launch-planner.js';
import { Launches } from '../launching/launches.js';
import type { LaunchRecord } from '../launching/launches.js';
import { PaneOpener } from '../panes/pane-opener.js';
import type { DisplayPreference } from '../panes/pane-opener.js';
import type { LoadedAdapter } from '../plugins/loaded-adapter.js';
import { RunEditors } from '../runs/run-editor.js';
import { writePrivateFiles } from '../system/private-files.js';
import { lineageOf } from '../system/processes.js';
import { KeeperLink } from './keeper-link.js';
import { LiveWorker } from './live-worker.js';
import { removeRemains } from './remains.js';
import { SESSION_FACTORY } from './session.js';
import type { Letter, Session, SessionFactory } from './session.js';

/** Holds the session of every live worker. Emits `change` when one begins or ends. */
@singleton()
export class Supervisor extends EventEmitter<{ change: [] }> {
  private readonly sessions = new Map<string, Session>();
  private readonly queues = new Map<string, Promise<unknown>>();
  private isStopping: boolean = false;

  constructor(
    @inject(SESSION_FACTORY) private readonly createSession: SessionFactory,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly editors: RunEditors,
    private readonly launches: Launches,
    private readonly panes: PaneOpener,
    private readonly log: Log,
  ) {
    super();
  }

  get liveCount(): number {
    return this.sessions.size;
  }

  /** Whether a worker is live, or on its way to being. */
  get isBusy(): boolean {
    return this.sessions.size > 0 || this.queues.size > 0;
  }

  sessionOf(runId: string): Session | undefined {
    return this.sessions.get(runId);
  }

  isProtocolHealthy(): boolean {
    return [...this.sessions.keys()].every((runId) => !this.records.runs.get(runId).flags.protocolUnhealthy);
  }

  /** The run whose keeper this process descends from, if any. */
  runAbove(pid: number): string | undefined {
    if (this.sessions.size === 0) return undefined;
    const ancestors = new Set(Array.from(lineageOf(pid), (ancestor) => ancestor.pid));
    return [...this.sessions.values()].find(({ worker }) => ancestors.has(worker.keeper.pid))?.worker.runId;
  }

  /** Starting, messaging and stopping one run take turns, so that each finds its worker either live or gone. */
  exclusively<Value>(runId: string, work: () => Promise<Value>): Promise<Value> {
    if (this.isStopping) {
      return Promise.reject(
        new RpcError('internal_error', 'the daemon is stopping', 'Try again in a moment.', { stopping: true }),
      );
    }
    const result = (this.queues.get(runId) ?? Promise.resolve()).then(work);
    const queue = result.catch(() => undefined);
    this.queues.set(runId, queue);
    void queue.then(() => {
      if (this.queues.get(runId) === queue) this.queues.delete(runId);
      this.emit('change');
    });
    return result;
  }

  /** Starts the worker of a plan whose record is already stored. Resolves once its process exists. */
  async launch(plan: LaunchPlan, first: Letter | undefined, preference?: DisplayPreference): Promise<void> {
    const { record, spec, adapter, context } = plan;
    const { runId } = record;
    let link: KeeperLink | undefined;
    try {
      writePrivateFiles(record.directory, plan.files);
      link = await KeeperLink.spawn(record.sockets.control);
      if (first) await link.call('hold', { ...first, secrets: [] });
      await link.call('launch', spec);
      await this.adopt(record, adapter, link);
    } catch (error) {
      await link?.call('stop').catch(() => undefined);
      link?.close();
      const cause = `${adapter.vendor.title} could not be started: ${messageOf(error)}`;
      await this.writeOff(record, cause);
      throw new UnavailableError(cause, 'See runtime.log in the state directory.', { runId });
    }
    await this.panes
      .open({ runId, attachSocket: record.sockets.attach, preference, context })
      .catch((error: unknown) => this.log.failure('pane_failed', error));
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
    const session = this.createSession(new LiveWorker(record, adapter, link, hello));
    await session.start();
    this.sessions.set(record.runId, session);
    this.emit('change');
    void session.ended.then(() => {
      this.sessions.delete(record.runId);
      this.emit('change');
    });
    return session;
  }

  /** Closes the books on a worker that has no session. */
  async writeOff(record: LaunchRecord, reason: string): Promise<void> {
    await removeRemains(record, null).catch((error: unknown) => this.log.failure('cleanup_failed', error));
    await this.editors.commit(record.runId, (editor) => {
      this.launches.save({ ...record, live: false });
      if (record.process) editor.recordWorkerGone({ pid: record.process.pid, exitCode: null, signal: null });
      editor.releaseWorker(reason);
    });
  }

  async letAllGo(): Promise<void> {
    await this.finishQueues();
    await Promise.all([...this.sessions.values()].map((session) => session.letGo()));
  }

  async stopAll(reason: string): Promise<void> {
    await this.finishQueues();
    const stop = async (session: Session): Promise<void> => {
      await session.catchUp();
      session.worker.isDismissed = true;
      // First, or a vendor that reports being stopped as an interrupt would turn a working run into a waiting one.
      await this.editors
        .commit(session.worker.runId, (editor) => editor.releaseWorker(reason))
        .catch((error: unknown) => this.log.failure('stop_not_journaled', error));
      await session.stop();
    };
    await Promise.all([...this.sessions.values()].map(stop));
  }

  private async finishQueues(): Promise<void> {
    this.isStopping = true;
    await Promise.all(this.queues.values());
  }
}
