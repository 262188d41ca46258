import { PROTOCOL_VERSION, RpcError } from '@crewd/protocol';
import type { Params, Result, RuntimePaths, Timer } from '@crewd/protocol';
import { SettingsSource } from '../core/config/settings-source.js';
import { Shutdown } from '../core/feature.js';
import type { ShutdownRequest, Service } from '../core/feature.js';
import { Hooks } from '../core/hooks.js';
import { Jobs } from '../core/jobs.js';
import { Diagnostics } from '../core/journal/diagnostics.js';
import { Journal } from '../core/journal/journal.js';
import { Log } from '../core/journal/log.js';
import { SCHEMA_VERSION } from '../core/journal/migrations.js';
import type { Actor } from '../core/rpc/actor.js';
import { Router } from '../core/rpc/router.js';
import { RpcServer } from '../core/rpc/server.js';
import { Supervisor } from '../core/sessions/supervisor.js';
import { Clock } from '../system/clock.js';
import { keepHeapSmall } from '../system/heap.js';
import { inject, PATHS, service } from '../system/injection.js';
import { INSTALLATION } from '../system/installation.js';

/** How long a restart waits for a prepare step or a verification, and then for the requests that have begun. */
const RESTART_WAIT_MS = 30_000;
const POLL_MS = 50;

/** Injects the services of core and of every feature, in the order in which they start. */
export const SERVICES = Symbol('services');

export interface ServeOptions {
  socketPath: string;
  idleSeconds: number | undefined;
  /** Resolves with the name of a signal that asks the daemon to stop. */
  signalled: Promise<string>;
  /** True if this daemon takes over from one that was restarted. */
  isSuccessor: boolean;
}

/** Runs the services from start to stop, and serves the methods about the daemon itself. */
@service()
export class Daemon {
  private readonly startedAt: number = this.clock.date();
  private isStopping: boolean = false;

  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    @inject(SERVICES) private readonly services: Service[],
    private readonly journal: Journal,
    private readonly log: Log,
    private readonly diagnostics: Diagnostics,
    private readonly settings: SettingsSource,
    private readonly server: RpcServer,
    private readonly router: Router,
    private readonly supervisor: Supervisor,
    private readonly jobs: Jobs,
    private readonly hooks: Hooks,
    private readonly shutdown: Shutdown,
    private readonly clock: Clock,
  ) {}

  register(router: Router): void {
    router.add('runtime/status', 'read', () => this.status());
    router.add('runtime/shutdown', 'lead', ({ force }) => {
      if (!force) this.requireUnused();
      this.stopAfterReply({ why: 'runtime/shutdown' });
      return { stopping: true };
    });
    router.add('runtime/restart', 'lead', (params, caller) => this.restart(params, caller));
  }

  /**
   * Serves until the daemon is told to stop. Resolves once the journal is closed and the socket is gone, with the
   * successor's command after a restart.
   */
  async serve({
    socketPath,
    idleSeconds,
    signalled,
    isSuccessor,
  }: ServeOptions): Promise<ShutdownRequest['successor']> {
    await this.start(isSuccessor);
    await this.server.listen(socketPath);
    this.log.write('info', 'runtime_started', `crewd ${INSTALLATION.version} serves ${this.paths.repository}`);
    keepHeapSmall();
    if (idleSeconds !== undefined) this.stopWhenIdle(idleSeconds);
    const ending = await Promise.race([signalled.then((why): ShutdownRequest => ({ why })), this.shutdown.requested]);
    await this.stop(ending);
    return ending.successor;
  }

  /** Starts the services, and accepts no client yet. */
  async start(isSuccessor: boolean): Promise<void> {
    const { warnings } = this.settings.read();
    await this.journal.commit((change) => change.append({}, { type: 'runtimeStarted', payload: {} }));
    this.diagnostics.warn('config_untrusted', warnings);
    for (const each of this.services) await each.start?.({ isSuccessor });
  }

  async stop(ending: ShutdownRequest): Promise<void> {
    const { why, successor, journalLoss } = ending;
    this.isStopping = true;
    this.log.write('info', 'runtime_stopping', why);
    this.server.stopAccepting();
    if (successor) await this.clock.waitAtMost(RESTART_WAIT_MS, this.router.drain());
    await this.jobs.stop();
    for (const each of this.services.toReversed()) await each.stop?.(ending);
    await Promise.all(this.services.flatMap((each) => each.drain?.() ?? []));

    await this.journal
      .commit((change) =>
        change.append({}, { type: 'runtimeStopping', payload: successor ? { restarting: true } : {} }),
      )
      .catch((error: unknown) => this.log.failure('stop_not_journaled', error));
    // Yields once, so that subscribers are sent that event before their connections close.
    await new Promise(setImmediate);
    for (const each of this.services.toReversed()) each.close?.(ending);
    this.server.closeConnections();
    // Yields once, so that aborted waits finish before the database closes.
    await new Promise(setImmediate);

    // Skips the cleanup if the journal was lost. Closing the journal or the socket removes files by name, and those
    // files may belong to another daemon.
    if (journalLoss !== undefined) return;
    this.journal.close();
    this.server.removeSocket();
    this.log.write('info', 'runtime_stopped', 'the journal is closed');
  }

  private stopAfterReply(ending: ShutdownRequest): void {
    setImmediate(() => this.shutdown.request(ending));
  }

  private async restart({ command }: Params<'runtime/restart'>, { role }: Actor): Promise<Result<'runtime/restart'>> {
    if (command && role !== 'operator')
      throw new RpcError('not_allowed', 'only the operator may name $.command', 'Leave it out.');
    // Checks the config first. The next daemon would refuse a bad one, and leave the workers with no daemon.
    this.settings.read();
    if (!(await this.clock.until(() => !this.jobs.hasCancellable, { timeoutMs: RESTART_WAIT_MS, everyMs: POLL_MS }))) {
      const cause = 'the daemon was not restarted, because it is making a workspace or running a verification';
      throw new RpcError('daemon_busy', cause, 'Run `crewd restart` once that has ended.');
    }
    if (this.isStopping) throw new RpcError('daemon_stopping', 'the daemon is stopping', 'Try again in a moment.');
    this.stopAfterReply({ why: 'runtime/restart', successor: command ?? INSTALLATION.crewd });
    return { restarting: true };
  }

  private async status(): Promise<Result<'runtime/status'>> {
    const added = await Promise.all(this.hooks.call('status'));
    const status: Result<'runtime/status'> = {
      running: true,
      protocol: PROTOCOL_VERSION,
      projectId: this.paths.projectId,
      activeRuns: this.liveCount(),
      schemaVersion: SCHEMA_VERSION,
      protocolHealthy: this.supervisor.isProtocolHealthy(),
      uptimeSeconds: Math.floor((this.clock.date() - this.startedAt) / 1000),
      binarySource: process.env.OMP_CREW_BINARY ? 'override' : 'package',
      dashboardUrl: null,
      stateRoot: this.paths.stateRoot,
      socketPath: this.server.socketPath,
    };
    return Object.assign(status, ...added) as typeof status;
  }

  private liveCount(): number {
    return this.hooks.call('remoteLiveCount').reduce((sum, count) => sum + count, this.supervisor.liveCount);
  }

  private requireUnused(): void {
    const [live, others] = [this.liveCount(), this.server.connectionCount - 1];
    if (live === 0 && others <= 0) return;
    throw new RpcError(
      'daemon_in_use',
      `the daemon is in use (live runs: ${live}, other connections: ${others})`,
      'End those first, or pass force: true.',
    );
  }

  private stopWhenIdle(seconds: number): void {
    let timer: Timer | undefined;
    const check = (): void => {
      timer?.cancel();
      if (!this.jobs.isBusy)
        timer = this.clock.after(seconds * 1000, () => this.shutdown.request({ why: `idle for ${seconds} s` }));
    };
    this.jobs.on('change', check);
    check();
  }
}
