import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf } from '@crewd/protocol';
import { SettingsSource } from '../../core/config/settings-source.js';
import type { Service } from '../../core/feature.js';
import { Hooks } from '../../core/hooks.js';
import { Log } from '../../core/journal/log.js';
import { Semaphore } from '../../system/concurrency.js';
import { service } from '../../system/injection.js';
import { HOST, MAX_CONNECTIONS } from './page-routes.js';
import { Routes } from './routes.js';

/** The daemon's read-only listener. */
@service()
export class Dashboard implements Service {
  private listener: { server: Server; configuredPort: number; url: string } | undefined;
  private lastFailure: string | undefined;
  private isStopped: boolean = false;
  private readonly slots = new Semaphore(1);

  constructor(
    private readonly settings: SettingsSource,
    private readonly log: Log,
    private readonly routes: Routes,
    private readonly hooks: Hooks,
  ) {}

  register(): void {
    this.hooks.add({ status: async () => ({ dashboardUrl: await this.followConfig() }) });
  }

  async start(): Promise<void> {
    await this.followConfig();
  }

  /**
   * Starts, moves or stops the listener to match the config, so that no restart is needed. Gives the dashboard's URL.
   */
  private followConfig(): Promise<string | null> {
    return this.slots.run(async () => {
      const port = this.configuredPort();
      if (port !== this.listener?.configuredPort) this.stopListening();
      if (port !== undefined && !this.listener) await this.listen(port);
      return this.listener?.url ?? null;
    });
  }

  close(): void {
    this.isStopped = true;
    void this.followConfig();
  }

  private configuredPort(): number | undefined {
    if (this.isStopped) return undefined;
    try {
      const { enabled, port } = this.settings.read().config.dashboard;
      return enabled ? port : undefined;
    } catch {
      // Keeps the current port. The next request that needs the config reports its fault.
      return this.listener?.configuredPort;
    }
  }

  private async listen(port: number): Promise<void> {
    const { createServer } = await import('node:http');
    const server = createServer((request, response) => {
      this.routes.answer(request, response).catch((error: unknown) => {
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
    const url = `http://${HOST}:${(server.address() as AddressInfo).port}/?token=${this.routes.token}`;
    this.listener = { server, configuredPort: port, url };
    this.log.writeExact('info', 'dashboard_started', url);
  }

  private stopListening(): void {
    this.listener?.server.close().closeAllConnections();
    this.listener = undefined;
  }
}
