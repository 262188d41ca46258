import { EventEmitter, once } from 'node:events';
import type { Server, ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { SettingsSource } from '../config/settings-source.js';
import { Log } from '../journal/log.js';
import { Turns } from '../system/turns.js';
import { Routes } from './routes.js';

const HOST = '127.0.0.1';
const MAX_CONNECTIONS = 256;

/** The dashboard's listener. It emits `change` when a viewer comes or goes. */
@singleton()
export class Dashboard extends EventEmitter<{ change: [] }> {
  viewerCount: number = 0;
  private listener: { server: Server; configuredPort: number; url: string } | undefined;
  private lastFailure: string | undefined;
  private isStopped: boolean = false;
  private readonly turns = new Turns(1);

  constructor(
    private readonly settings: SettingsSource,
    private readonly log: Log,
    private readonly routes: Routes,
  ) {
    super();
  }

  /** Starts, moves or stops it as the config now says, since a restart would end the workers. Gives its URL. */
  followConfig(): Promise<string | null> {
    return this.turns.take(async () => {
      const port = this.configuredPort();
      if (port !== this.listener?.configuredPort) this.close();
      if (port !== undefined && !this.listener) await this.listen(port);
      return this.listener?.url ?? null;
    });
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    await this.followConfig();
  }

  private configuredPort(): number | undefined {
    if (this.isStopped) return undefined;
    try {
      const { enabled, port } = this.settings.read().config.dashboard;
      return enabled ? port : undefined;
    } catch {
      // Whatever needs the config next reports its fault.
      return this.listener?.configuredPort;
    }
  }

  private async listen(port: number): Promise<void> {
    const { createServer } = await import('node:http');
    const server = createServer((request, response) => {
      this.routes
        .answer(request, response, (viewer) => this.count(viewer))
        .catch((error: unknown) => {
          this.log.failure('dashboard_request_failed', error);
          response.destroy();
        });
    });
    server.maxConnections = MAX_CONNECTIONS;
    try {
      await once(server.listen(port, HOST), 'listening');
    } catch (error) {
      if (messageOf(error) !== this.lastFailure) this.log.write('warning', 'dashboard_bind_failed', messageOf(error));
      this.lastFailure = messageOf(error);
      return;
    }
    const url = `http://${HOST}:${(server.address() as AddressInfo).port}/?token=${this.routes.gate.token}`;
    this.listener = { server, configuredPort: port, url };
    this.log.write('info', 'dashboard_started', url);
  }

  private count(viewer: ServerResponse): void {
    const add = (count: number): void => {
      this.viewerCount += count;
      this.emit('change');
    };
    add(1);
    viewer.once('close', () => add(-1));
  }

  private close(): void {
    this.listener?.server.close().closeAllConnections();
    this.listener = undefined;
  }
}
