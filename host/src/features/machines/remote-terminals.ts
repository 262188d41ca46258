import { createServer } from 'node:net';
import type { Server, Socket } from 'node:net';
import { ATTACH_MARKER, shellQuote } from '@crewd/protocol';
import type { RuntimePaths } from '@crewd/protocol';
import type { Service } from '../../core/feature.js';
import { Jobs } from '../../core/jobs.js';
import { Log } from '../../core/journal/log.js';
import { PaneOpener } from '../../core/panes/pane-opener.js';
import type { DisplayPreference } from '../../core/panes/pane-opener.js';
import { LaunchPlanner } from '../../core/sessions/launch-planner.js';
import { inject, PATHS, service } from '../../system/injection.js';
import { listenPrivately, socketPathIn } from '../../system/private-files.js';
import { shortId } from '../../system/text.js';
import { Links } from './links.js';
import type { RemoteRun } from './tables.js';

/** Gives each live remote worker an attach socket here, and a pane on it. */
@service()
export class RemoteTerminals implements Service {
  private readonly relays = new Map<string, { server: Server; ready: Promise<void>; target: string }>();
  /** Where the pane of a worker that is about to start is to open. */
  private readonly wanted = new Map<string, { callerEnv: Record<string, string>; preference: DisplayPreference }>();

  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly links: Links,
    private readonly planner: LaunchPlanner,
    private readonly panes: PaneOpener,
    private readonly jobs: Jobs,
    private readonly log: Log,
  ) {}

  socketOf(runId: string): string | undefined {
    return this.relays.has(runId) ? this.pathOf(runId) : undefined;
  }

  wantPane(runId: string, callerEnv: Record<string, string>, preference?: DisplayPreference): void {
    this.wanted.set(runId, { callerEnv, preference });
  }

  /** Opens or closes a run's socket to match its worker. */
  async follow({ runId, machine, attachSocket: target, isOver }: RemoteRun): Promise<void> {
    if (isOver) this.wanted.delete(runId);
    const known = this.relays.get(runId);
    if (known && target !== null) {
      known.target = target;
      return known.ready;
    }
    known?.server.close();
    this.relays.delete(runId);
    if (target === null) return undefined;
    const server = createServer({ allowHalfOpen: true }, (socket) => {
      socket.on('error', () => socket.destroy());
      this.relay(socket, machine, this.relays.get(runId)!.target).catch(() => socket.destroy());
    });
    const ready = listenPrivately(server, this.pathOf(runId))
      .then(() => this.openPane(runId))
      .catch((error: unknown) => this.log.failure('pane_failed', error));
    this.relays.set(runId, { server, ready, target });
    return ready;
  }

  close(): void {
    for (const { server } of this.relays.values()) server.close();
  }

  private pathOf(runId: string): string {
    return socketPathIn(this.paths.directory, `${shortId(runId)}.sock`);
  }

  private async openPane(runId: string): Promise<void> {
    const wish = this.wanted.get(runId);
    this.wanted.delete(runId);
    if (!wish || this.jobs.isStopping) return;
    const options = {
      runId,
      attachSocket: this.pathOf(runId),
      preference: wish.preference,
      context: this.planner.contextFor(wish.callerEnv),
    };
    await this.jobs.exclusively(`pane:${runId}`, () => this.panes.open(options));
  }

  /** Sends the marker itself, since a viewer does not wait for one for as long as a link may take. */
  private async relay(socket: Socket, machine: string, target: string): Promise<void> {
    socket.write(ATTACH_MARKER);
    const link = await this.links.connect(machine);
    const shell = await link.shell(`exec ${link.route.crewd} proxy ${shellQuote(`--socket=${target}`)}`);
    if (socket.destroyed) return shell.close();
    socket.once('close', () => shell.close()).pipe(shell.input);
    return void shell.output.pipe(socket);
  }
}
