import { LINK_VERSION, RpcError } from '@crewd/protocol';
import type { Params, Result, RuntimePaths } from '@crewd/protocol';
import { SettingsSource } from '../../core/config/settings-source.js';
import type { Service } from '../../core/feature.js';
import { Journal } from '../../core/journal/journal.js';
import type { Caller } from '../../core/rpc/actor.js';
import { Router } from '../../core/rpc/router.js';
import { Checkouts } from '../../core/workspaces/checkouts.js';
import { inject, PATHS, service } from '../../system/injection.js';
import { findVendors } from './installed-vendors.js';
import type { LinkMethod } from './link.js';
import { isRepositoryCopy } from './repository-copy.js';
import { writeRepositorySettings } from './repository-settings.js';
import { actorFor, ServedRuns } from './served-runs.js';
import { LATEST, ServedWorkspaces } from './served-workspaces.js';

/** Answers the computer whose workers this daemon runs. Any other daemon refuses these methods. */
@service()
export class LinkMethods implements Service {
  /** A call from an older link may arrive late, after the other side has been told that its run is unknown. */
  private newest: Caller | undefined;

  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly journal: Journal,
    private readonly settings: SettingsSource,
    private readonly checkouts: Checkouts,
    private readonly runs: ServedRuns,
    private readonly workspaces: ServedWorkspaces,
  ) {}

  register(router: Router): void {
    const isCopy = isRepositoryCopy(this.paths);
    const add = <Method extends LinkMethod>(
      method: Method,
      handler: (params: Params<Method>, caller: Caller) => Promise<Result<Method> | void> | void,
      onlyWaits?: (params: Params<Method>) => boolean,
    ): void => {
      const guarded = async (params: Params<Method>, caller: Caller): Promise<Result<Method>> => {
        if (isCopy && caller.role === 'operator') return (await handler(params, caller)) ?? ({} as Result<Method>);
        throw new RpcError('not_allowed', `${method} is for the link from another computer`, 'Give `on` to run/start.');
      };
      router.add(method, 'lead', guarded, onlyWaits);
    };
    add('link/environment', ({ callerEnv }) => void (this.runs.env = callerEnv));
    add('link/hello', (params, caller) => this.hello(params, caller));
    add('link/ping', () => undefined);
    add('link/check', (params) => {
      writeRepositorySettings(this.paths, params.settings);
      return this.runs.check(params);
    });
    add('link/start', (params, caller) => {
      if (caller === this.newest) return this.runs.begin(params);
      throw new RpcError('restarting', 'a newer link has taken the place of this one', 'Connect again.');
    });
    add(
      'link/events',
      (params, { gone }) => this.runs.read(params, gone),
      (params) => params?.waits === true,
    );
    add('link/brief', (params) => this.journal.commit((change) => this.runs.reviseBrief(change, params)));
    add('link/send', (params) => this.runs.send(params));
    add('link/end', (params) => this.runs.end(params));
    add('link/forward', ({ role, method, params }) => router.call(actorFor(role), method, params as never));
    add('link/collect', ({ leaseId }) => this.workspaces.collect(leaseId));
    add('link/apply', (params) => this.workspaces.apply(params));
    add('link/release', (params) => this.workspaces.release(params));
    for (const method of isCopy ? (['coordination/requestChild', 'coordination/publishArtifact'] as const) : []) {
      const cause = 'that tool does not work here, because your leader is on another machine';
      router.wrap(method, () =>
        Promise.reject(new RpcError('not_applicable', cause, 'Use crew_send, or leave a file in your workspace.')),
      );
    }
  }

  private async hello(params: Params<'link/hello'>, caller: Caller): Promise<Result<'link/hello'>> {
    this.newest = caller;
    writeRepositorySettings(this.paths, params.settings);
    const [settings, { repository }] = [this.settings.read(), this.paths];
    const vendors = await findVendors(settings, this.runs.env, repository);
    return {
      linkVersion: LINK_VERSION,
      repository,
      latest: await this.checkouts.main.commitOf(LATEST),
      places: settings.config.limits.maxConcurrentWorkers,
      sessions: settings.config.limits.maxLiveSessions,
      adapters: vendors.flatMap(({ adapter, program }) => (program === undefined ? [] : adapter)),
    };
  }
}
