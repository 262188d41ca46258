import { randomUUID } from 'node:crypto';
import { EventEmitter, setMaxListeners } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { messageOf, RpcError } from '@crewd/protocol';
import type { Environment, RuntimePaths, Timer } from '@crewd/protocol';
import { SettingsSource } from '../../core/config/settings-source.js';
import type { Service } from '../../core/feature.js';
import { readCatalog } from '../../core/plugins/catalog.js';
import { Checkouts } from '../../core/workspaces/checkouts.js';
import { Clock } from '../../system/clock.js';
import { hashJson } from '../../system/hashes.js';
import { inject, PATHS, service } from '../../system/injection.js';
import { writeDurably } from '../../system/private-files.js';
import { remedyOf } from '../../system/remedies.js';
import { isUnreachable, Link } from './link.js';
import { readRepositorySettings } from './repository-settings.js';
import { machineNamed, Route, unreachable } from './route.js';
const FIRST_RETRY_MS = 500;
/** Slow enough that a refused key does not get the user's address banned. */
const LAST_RETRY_MS = 60_000;
/** A link that is lost sooner than this counts as a failed attempt, so that it cannot cause a tight loop. */
const STABLE_MS = 5_000;
const ORIGIN_FILE = 'origin-id';

interface LinkState {
  link?: Link;
  opening?: Promise<Link>;
  /** Why the last attempt failed. */
  problem?: RpcError;
  failures: number;
  /** Set until the next attempt is due. */
  pause?: Timer;
  /** The environment of the last caller who asked for this machine. Theirs has the agent that works now. */
  env?: Environment;
}

/** Opens a link to each machine when one is wanted. Emits `change` when one opens, fails, or may be tried again. */
@service()
export class Links extends EventEmitter<{ change: [machine: string] }> implements Service {
  private readonly machines = new Map<string, LinkState>();
  private readonly stopper = new AbortController();

  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly settings: SettingsSource,
    private readonly checkouts: Checkouts,
    private readonly clock: Clock,
  ) {
    super();
    setMaxListeners(0, this.stopper.signal);
  }

  /** Gives the open link, if there is one. */
  current(name: string): Link | undefined {
    return this.machines.get(name)?.link;
  }

  problemOf(name: string): RpcError | undefined {
    return this.machines.get(name)?.problem;
  }

  /** Gives a link. After a failure it refuses until the next attempt is due. */
  connect(name: string): Promise<Link> {
    const { pause, problem } = this.machines.get(name) ?? {};
    return pause ? Promise.reject(problem) : this.connectNow(name);
  }

  /** Gives a link for a caller who is waiting, and so tries at once. */
  async connectNow(name: string, env?: Environment): Promise<Link> {
    const state = this.machines.get(name) ?? { failures: 0 };
    this.machines.set(name, state);
    state.env = env ?? state.env;
    return state.link ?? (state.opening ??= this.attempt(name, state));
  }

  stop(): void {
    this.stopper.abort();
    for (const { link, pause } of this.machines.values()) {
      pause?.cancel();
      link?.close();
    }
  }

  private async attempt(name: string, state: LinkState): Promise<Link> {
    state.pause?.cancel();
    state.pause = undefined;
    try {
      const link = await this.open(name, state.env ?? process.env);
      link.closed.throwIfAborted();
      const openedAt = this.clock.now();
      link.closed.addEventListener('abort', () => {
        state.link = undefined;
        if (this.clock.now() - openedAt >= STABLE_MS) state.failures = 0;
        else if (state.failures++ > 0) this.fail(name, state, link.closed.reason as RpcError);
        this.emit('change', name);
      });
      return Object.assign(state, { link, problem: undefined }).link;
    } catch (error) {
      state.failures++;
      const problem = isUnreachable(error) ? (error as RpcError) : unreachable(name, messageOf(error), remedyOf(error));
      this.fail(name, state, problem);
      throw problem;
    } finally {
      state.opening = undefined;
      this.emit('change', name);
    }
  }

  private fail(name: string, state: LinkState, problem: RpcError): void {
    state.problem = problem;
    state.pause = this.clock.after(Math.min(FIRST_RETRY_MS * 2 ** (state.failures - 1), LAST_RETRY_MS), () => {
      state.pause = undefined;
      this.emit('change', name);
    });
    state.pause.unref();
  }

  private async open(name: string, env: Environment): Promise<Link> {
    const [format, settings] = await Promise.all([
      this.checkouts.main.attempt(['rev-parse', '--show-object-format']),
      readRepositorySettings(this.checkouts.main),
    ]);
    const [{ config, pluginSources }, { stateRoot, repository, projectId }] = [this.settings.read(), this.paths];
    const route = await Route.to(name, machineNamed(config, name), readCatalog(pluginSources), { stateRoot, env });
    const objectFormat = format.stdout.toString().trim() || 'sha1';
    const origin = {
      id: hashJson([this.originId(), projectId, name, objectFormat]).slice(0, 16),
      repositoryName: basename(repository),
      objectFormat,
      settings,
    };
    return Link.open(route, origin, this.clock, this.stopper.signal);
  }

  /** Keeps apart, on a machine that they share, two computers that have a repository at the same path. */
  private originId(): string {
    const file = join(this.paths.directory, ORIGIN_FILE);
    if (!existsSync(file)) writeDurably(file, randomUUID());
    return readFileSync(file, 'utf8');
  }
}
