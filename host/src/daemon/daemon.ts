import { setTimeout as sleep } from 'node:timers/promises';
import { PROTOCOL_VERSION, RpcError } from '@crewd/protocol';
import type { Result, RuntimePaths } from '@crewd/protocol';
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
import type { Methods, Router } from '../rpc/router.js';
import { RpcServer } from '../rpc/server.js';
import { Recovery } from '../supervision/recovery.js';
import { Supervisor } from '../supervision/supervisor.js';
import { INSTALLATION } from '../system/installation.js';
import { PATHS } from '../system/tokens.js';
import { Preparation } from '../workspaces/preparation.js';

/** How long a stop waits for displays and the notify command to hear of it. */
const LAST_WORDS_MS = 2_000;

export interface ServeOptions {
  socketPath: string;
  idleSeconds: number | undefined;
  /** Resolves with the name of a signal that asks the daemon to stop. */
  signalled: Promise<string>;
}

/** The daemon's life, from recovery to the last byte of its journal. */
@singleton()
export class Daemon implements Methods {
  private readonly startedAt: number = Date.now();
  private requestStop!: (why: string) => void;
  private readonly stopRequested = new Promise<string>((resolve) => (this.requestStop = resolve));

  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly journal: Journal,
    private readonly log: Log,
    private readonly diagnostics: Diagnostics,
    private readonly settings: SettingsSource,
    private readonly server: RpcServer,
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
      setImmediate(() => this.requestStop('runtime/shutdown'));
      return { stopping: true };
    });
  }

  /** Resolves once the journal is closed and the socket is gone. */
  async serve({ socketPath, idleSeconds, signalled }: ServeOptions): Promise<void> {
    const settings = this.settings.read();
    await this.journal.commit((change) => change.append({}, { type: 'runtimeStarted', payload: {} }));
    this.diagnostics.warn('config_untrusted', settings.warnings);
    await this.recovery.recover(settings);
    await this.verifier.closeUnfinished();
    this.panes.followAll();
    this.briefNotices.start();
    this.peerNotices.start();
    await this.dashboard.followConfig();
    await this.server.listen(socketPath);
    this.log.write('info', 'runtime_started', `crewd ${INSTALLATION.version} serves ${this.paths.repository}`);
    if (idleSeconds !== undefined) this.stopWhenIdle(idleSeconds);

    this.log.write('info', 'runtime_stopping', await Promise.race([signalled, this.stopRequested]));
    this.server.stopAccepting();
    this.preparation.cancelAll();
    await this.supervisor.stopAll();
    await Promise.race([
      Promise.all([this.panes.idle(), this.notifier.idle()]),
      sleep(LAST_WORDS_MS, undefined, { ref: false }),
    ]);
    await this.journal
      .commit((change) => change.append({}, { type: 'runtimeStopping', payload: {} }))
      .catch((error: unknown) => this.log.failure('stop_not_journaled', error));
    // One turn of the loop, in which subscribers are sent that event.
    await new Promise(setImmediate);
    await this.dashboard.stop();
    this.server.closeConnections();
    this.journal.close();
    this.server.removeSocket();
    this.log.write('info', 'runtime_stopped', 'the journal is closed');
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
    let timer: NodeJS.Timeout | undefined;
    const check = (): void => {
      clearTimeout(timer);
      if (this.server.connectionCount + this.dashboard.viewerCount > 0 || this.supervisor.isBusy) return;
      timer = setTimeout(() => this.requestStop(`idle for ${seconds} s`), seconds * 1000);
    };
    this.server.on('change', check);
    this.supervisor.on('change', check);
    this.dashboard.on('change', check);
    check();
  }
}
