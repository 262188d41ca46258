// Connections to the daemons of several repositories, for a process that shows them all.
import { EventEmitter } from 'node:events';
import { existsSync } from 'node:fs';
import {
  clock,
  configLayerPaths,
  connectIfRunning,
  CrewError,
  missedDaemon,
  RpcError,
  TAKES_CALLER_ENV,
} from '@crewd/protocol';
import type { Action, CrewClient, Envelope, MethodName, RuntimePaths } from '@crewd/protocol';
import type { RepositoryInfo, Snapshot } from '../../../dashboard/dist/api.js';
import { callerEnv, credentialsFor, startOrConnect } from '../../core/commands/daemon-client.js';
import { loadSettings } from '../../core/config/settings.js';
import type { Feature } from '../../core/feature.js';
import { listRepositories } from '../../core/journal/all-repositories.js';
import { adaptersOf, askDaemon, NO_RECORDS, readRecent, readRecords } from './snapshots.js';
import type { Call } from './snapshots.js';

/** How often the daemons are looked for, and asked whether they are there. */
const LOOK_MS = 1_000;
/** How long a daemon may take over that before it counts as frozen. */
const SILENT_MS = 4_000;

type Events = { event: [Envelope]; change: [] };

function afterSilence(): Promise<undefined> {
  return new Promise((resolve) => setTimeout(resolve, SILENT_MS, undefined).unref());
}

/** One repository. Looking at it starts no daemon, so that it cannot undo a `crewd stop`; acting does. */
export class DaemonLink {
  private client: CrewClient | undefined;
  private connecting: Promise<CrewClient | undefined> | undefined;
  /** Since when the daemon has owed an answer. */
  private askedAt: number | undefined;
  private shown: RepositoryInfo['daemon'] = 'stopped';
  private readonly credentials = credentialsFor('operator');

  constructor(
    readonly paths: RuntimePaths,
    private readonly features: Feature[],
    private readonly events: EventEmitter<Events>,
  ) {}

  get info(): RepositoryInfo {
    return { id: this.paths.projectId, path: this.paths.repository, daemon: this.shown };
  }

  /** Connects to a daemon that has come, and notices one that no longer answers. Rejects if the daemon refuses. */
  async look(): Promise<void> {
    if (this.askedAt !== undefined) {
      if (clock.now() - this.askedAt > SILENT_MS) this.show('silent');
      return;
    }
    this.askedAt = clock.now();
    try {
      const client = await this.connect(false);
      await client?.call('task/list', { limit: 1 }).catch(() => undefined);
      this.show(this.client ? 'live' : 'stopped');
    } finally {
      this.askedAt = undefined;
    }
  }

  async snapshot(taskIds?: string[]): Promise<Snapshot> {
    const { paths, features } = this;
    const hasJournal = existsSync(paths.database);
    // A daemon that goes away, is frozen or is of the first release has still journaled all that it knows.
    const asking = this.shown === 'live' ? askDaemon(this.caller(false), taskIds).catch(() => undefined) : undefined;
    const records =
      (await Promise.race([asking, afterSilence()])) ?? (hasJournal ? readRecords(paths, features) : NO_RECORDS);
    if (taskIds) return { ...records, runs: records.runs.filter(({ taskId }) => taskIds.includes(taskId)) };
    const adapters = adaptersOf(() => loadSettings(paths, configLayerPaths(process.env, paths.repository)));
    return { ...records, adapters, recent: hasJournal ? readRecent(paths) : [] };
  }

  caller(mayStart: boolean): Call {
    const call: Call = async (method, params) => {
      if (this.shown === 'silent') {
        const remedy = `It may be suspended. Its pid is in ${this.paths.lock}.`;
        throw new CrewError('the daemon does not answer, so nothing was sent', remedy, { code: 'daemon_unresponsive' });
      }
      const client = await this.connect(mayStart);
      if (!client) throw new CrewError('its daemon is not running', 'Any action starts it.', { code: 'no_daemon' });
      return client.call(method, params).catch(async (error: unknown) => {
        if (!missedDaemon(error)) throw error;
        await client.closed;
        return call(method, params);
      });
    };
    return call;
  }

  /** Does an action as the operator, with this process's environment. Gives the result of its last call. */
  async act({ first = [], method, params }: Pick<Action, 'first' | 'method' | 'params'>): Promise<unknown> {
    let result: unknown;
    for (const step of [...first, { method, params }]) {
      const name = step.method as MethodName;
      const env = TAKES_CALLER_ENV.includes(name) && { callerEnv: callerEnv() };
      result = await this.caller(true)(name, { ...step.params, ...env });
    }
    return result;
  }

  close(): void {
    this.client?.close();
  }

  private async connect(mayStart: boolean): Promise<CrewClient | undefined> {
    while (!this.client && this.connecting) await this.connecting;
    return this.client ?? (this.connecting = this.open(mayStart).finally(() => (this.connecting = undefined)));
  }

  private async open(mayStart: boolean): Promise<CrewClient | undefined> {
    const client = await (mayStart ? startOrConnect : connectIfRunning)(this.paths, this.credentials);
    if (!client) return undefined;
    this.client = client;
    void client.closed.then(() => {
      this.client = undefined;
      this.show('stopped');
    });
    const pass = (envelope: Envelope): void => void this.events.emit('event', envelope);
    // A daemon that goes away meanwhile closes the connection.
    await client.subscribe(client.session.nextSequence - 1, pass).catch(() => undefined);
    if (this.client) this.show('live');
    return client;
  }

  private show(state: RepositoryInfo['daemon']): void {
    if (state === this.shown) return;
    this.shown = state;
    this.events.emit('change');
  }
}

/** The links to some repositories, and with `stateRoot` to all that have a journal there, now or later. */
export class DaemonLinks extends EventEmitter<Events> {
  private readonly links = new Map<string, DaemonLink>();
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly features: Feature[],
    private readonly scope: { named: RuntimePaths[]; stateRoot?: string },
  ) {
    super();
    this.setMaxListeners(0);
  }

  get all(): DaemonLink[] {
    return [...this.links.values()];
  }

  get(id: string | null): DaemonLink {
    const link = this.links.get(id ?? '');
    if (link) return link;
    throw new RpcError('not_found', 'there is no such repository', 'Reload the page.');
  }

  /** Resolves after the first look. Rejects if a daemon says that this process is one of its workers. */
  async start(): Promise<void> {
    const refuseWorker = (error: unknown): void => {
      if (!(error instanceof RpcError && error.data.code === 'inside_worker')) return;
      this.close();
      throw error;
    };
    const looks = this.look().map((look) => look.catch(refuseWorker));
    this.timer = setInterval(() => void this.lookAgain().catch(() => undefined), LOOK_MS);
    await Promise.race([Promise.all(looks), afterSilence()]);
  }

  close(): void {
    clearInterval(this.timer);
    for (const link of this.all) link.close();
  }

  private async lookAgain(): Promise<void> {
    await Promise.allSettled(this.look());
  }

  private look(): Promise<void>[] {
    const { named, stateRoot } = this.scope;
    for (const paths of [...named, ...(stateRoot === undefined ? [] : listRepositories(stateRoot).known)]) {
      if (this.links.has(paths.projectId)) continue;
      this.links.set(paths.projectId, new DaemonLink(paths, this.features, this));
      this.emit('change');
    }
    return this.all.map((link) => link.look());
  }
}
