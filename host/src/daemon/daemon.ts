import { setTimeout as sleep } from 'node:timers/promises';
import { clock, PROTOCOL_VERSION, RpcError, withinTime } from '@crewd/protocol';
import type { Params, Result, RuntimePaths, Timer } from '@crewd/protocol';
import { inject, singleton } from 'tsyringe';
import { SettingsSource } from '../config/settings-source.js';
import { PeerNotices } from '../coordination/peer-notices.js';
import { Dashboard } from '../dashboard/dashboard.js';
import { BriefNotices } from '../delegation/brief-notices.js';
import { Verifier } from '../delegation/verifier.js';
import { Diagnostics } from '../journal/diagnostics.js';
import { Journal } from '../journal/journal.js';
import { Log } from '../journal/log.js';
import { SCHEMA_VERSION } from '../journal/migrations.js';
import { Notifier } from '../panes/notifier.js';
import { PaneFollower } from '../panes/pane-follower.js';
import type { Caller } from '../rpc/caller.js';
import { Router } from '../rpc/router.js';
import type { Methods } from '../rpc/router.js';
import { RpcServer } from '../rpc/server.js';
import { Recovery } from '../supervision/recovery.js';
import { Supervisor } from '../supervision/supervisor.js';
import { keepHeapSmall } from '../system/heap.js';
import { INSTALLATION } from '../system/installation.js';
import { PATHS } from '../system/tokens.js';
import { Preparation } from '../workspaces/preparation.js';
import { Rescuer } from './rescuer.js';

/** How long a stop waits for displays and the notify command to hear of it. */
const LAST_WORDS_MS = 2_000;

/** How long a restart waits for a prepare step or a verification, and then for the requests that have begun. */
const RESTART_PATIENCE_MS = 30_000;
const POLL_MS = 50;

interface Ending {
  why: string;
  /** The command of the daemon that is to have the workers. Without one they are stopped. */
  successor?: readonly string[];
  /** Where to save the journal, if its own file is gone. */
  rescue?: string;
}

export interface ServeOptions {
  socketPath: string;
  idleSeconds: number | undefined;
  /** Resolves with the name of a signal that asks the daemon to stop. */
  signalled: Promise<string>;
  /** Of a daemon that was restarted. */
  isSuccessor: boolean;
}

/** The daemon's life, from recovery to the last byte of its journal. */
@singleton()
export class Daemon implements Methods {
  private readonly startedAt: number = Date.now();
  private isStopping: boolean = false;
  private requestStop!: (ending: Ending) => void;
  private readonly stopRequested = new Promise<Ending>((resolve) => (this.requestStop = resolve));

  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly journal: Journal,
    private readonly log: Log,
    private readonly diagnostics: Diagnostics,
    private readonly settings: SettingsSource,
    private readonly server: RpcServer,
    private readonly router: Router,
    private readonly rescuer: Rescuer,
    private readonly supervisor: Supervisor,
    private readonly recovery: Recovery,
    private readonly panes: PaneFollower,
    private readonly peerNotices: PeerNotices,
    private readonly briefNotices: BriefNotices,
    private readonly verifier: Verifier,
    private readonly notifier: Notifier,
    private readonly preparation: Preparation,
    private readonly dashboard: Dashboard,
  ) {}

  register(router: Router): void {
    router.add('runtime/status', 'read', () => this.status());
    router.add('runtime/shutdown', 'lead', ({ force }) => {
      if (!force) this.requireUnused();
      // After the reply.
      setImmediate(() => this.requestStop({ why: 'runtime/shutdown' }));
      return { stopping: true };
    });
    router.add('runtime/restart', 'lead', (params, caller) => this.restart(params, caller));
  }

  /** Resolves once the journal is closed and the socket is gone, with the command of its successor if it has one. */
  async serve({ socketPath, idleSeconds, signalled, isSuccessor }: ServeOptions): Promise<Ending['successor']> {
    const settings = this.settings.read();
    await this.journal.commit((change) => change.append({}, { type: 'runtimeStarted', payload: {} }));
    this.diagnostics.warn('config_untrusted', settings.warnings);
    await this.recovery.recover(settings, isSuccessor);
    await this.verifier.closeUnfinished();
    this.panes.followAll();
    this.briefNotices.start();
    this.peerNotices.start();
    await this.dashboard.followConfig();
    await this.server.listen(socketPath);
    this.log.write('info', 'runtime_started', `crewd ${INSTALLATION.version} serves ${this.paths.repository}`);
    keepHeapSmall();
    if (idleSeconds !== undefined) this.stopWhenIdle(idleSeconds);
    this.rescuer.watch((rescue) => this.requestStop({ why: 'its journal was deleted or moved', rescue }));

    const ending = await Promise.race([signalled.then((why): Ending => ({ why })), this.stopRequested]);
    await this.stop(ending);
    return ending.successor;
  }

  private async stop({ why, successor, rescue }: Ending): Promise<void> {
    this.isStopping = true;
    this.log.write('info', 'runtime_stopping', why);
    this.server.stopAccepting();
    if (successor) await withinTime(RESTART_PATIENCE_MS, this.router.drain(), () => undefined);
    this.preparation.cancelAll();
    const reason = rescue
      ? `the daemon stopped because ${why}; \`crewd restore ${rescue}\` brings the records back`
      : 'the daemon was stopped';
    await (successor ? this.supervisor.letAllGo() : this.supervisor.stopAll(reason));
    await withinTime<unknown>(LAST_WORDS_MS, Promise.all([this.panes.idle(), this.notifier.idle()]), () => undefined);
    await this.journal
      .commit((change) =>
        change.append({}, { type: 'runtimeStopping', payload: successor ? { restarting: true } : {} }),
      )
      .catch((error: unknown) => this.log.failure('stop_not_journaled', error));
    // One turn of the loop, in which subscribers are sent that event.
    await new Promise(setImmediate);
    await this.dashboard.stop();
    if (rescue) this.rescuer.save(rescue);
    this.server.closeConnections();
    // And one in which the waits of those connections end, while they can still read.
    await new Promise(setImmediate);
    // Closing either would remove files by name, which may by now be another daemon's.
    if (rescue) return;
    this.journal.close();
    this.server.removeSocket();
    this.log.write('info', 'runtime_stopped', 'the journal is closed');
  }

  private async restart({ command }: Params<'runtime/restart'>, { role }: Caller): Promise<Result<'runtime/restart'>> {
    if (command && role !== 'operator')
      throw new RpcError('invalid_params', 'only the operator may name $.command', 'Leave it out.');
    // The next daemon would refuse to start on a bad config, and leave the workers with none.
    this.settings.read();
    for (const deadline = clock.now() + RESTART_PATIENCE_MS; this.preparation.isBusy; await sleep(POLL_MS)) {
      if (clock.now() < deadline) continue;
      const cause = 'the daemon was not restarted, because it is making a workspace or running a verification';
      throw new RpcError('limit_reached', cause, 'Run `crewd restart` once that has ended.');
    }
    if (this.isStopping) throw new RpcError('internal_error', 'the daemon is stopping', 'Try again in a moment.');
    setImmediate(() => this.requestStop({ why: 'runtime/restart', successor: command ?? INSTALLATION.crewd }));
    return { restarting: true };
  }

  private async status(): Promise<Result<'runtime/status'>> {
    return {
      running: true,
      protocol: PROTOCOL_VERSION,
      projectId: this.paths.projectId,
      activeRuns: this.supervisor.liveCount,
      schemaVersion: SCHEMA_VERSION,
      protocolHealthy: this.supervisor.isProtocolHealthy(),
      uptimeSeconds: Math.floor((Date.now() - this.startedAt) / 1000),
      binarySource: process.env.OMP_CREW_BINARY ? 'override' : 'package',
      dashboardUrl: await this.dashboard.followConfig(),
      stateRoot: this.paths.stateRoot,
      socketPath: this.server.socketPath,
    };
  }

  private requireUnused(): void {
    const others = this.server.connectionCount - 1;
    if (this.supervisor.liveCount === 0 && others <= 0) return;
    throw new RpcError(
      'invalid_params',
      `the daemon is in use (live runs: ${this.supervisor.liveCount}, other connections: ${others})`,
      'End those first, or pass force: true.',
    );
  }

  private stopWhenIdle(seconds: number): void {
    let timer: Timer | undefined;
    const check = (): void => {
      timer?.cancel();
      if (this.server.connectionCount + this.dashboard.viewerCount > 0 || this.supervisor.isBusy) return;
      timer = clock.after(seconds * 1000, () => this.requestStop({ why: `idle for ${seconds} s` }));
    };
    this.server.on('change', check);
    this.supervisor.on('change', check);
    this.dashboard.on('change', check);
    check();
  }
}
