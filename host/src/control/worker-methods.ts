import { RpcError } from '@crewd/protocol';
import type { Params, Result } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { SettingsSource } from '../config/settings-source.js';
import { Journal } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import { Redactor } from '../journal/redactor.js';
import { namesOf, readCatalog } from '../plugins/catalog.js';
import { findAdapter, loadAdapter } from '../plugins/plugin-loader.js';
import type { Caller } from '../rpc/caller.js';
import type { Methods, Router } from '../rpc/router.js';
import { grantPermission, Workers } from '../tasks/workers.js';

@singleton()
export class WorkerMethods implements Methods {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly settings: SettingsSource,
    private readonly workers: Workers,
  ) {}

  register(router: Router): void {
    router.add('profile/register', 'lead', (params, caller) => this.registerProfile(params, caller));
    router.add('worker/create', 'lead', (params) => this.createWorker(params));
    router.add('worker/get', 'read', ({ workerId }) => this.records.workers.get(workerId));
    router.add('worker/list', 'read', (page) => {
      const { items, nextCursor } = this.records.workers.page({}, page);
      return { workers: items, nextCursor };
    });
  }

  private async registerProfile(
    params: Params<'profile/register'>,
    caller: Caller,
  ): Promise<Result<'profile/register'>> {
    const settings = this.settings.read();
    const content = this.workers.describeProfile(params);
    const plugin = findAdapter(readCatalog(settings.pluginSources), content.adapter);
    const names = plugin ? namesOf(plugin.manifest) : [content.adapter];
    const stray = Object.keys(content.startupOptions).find((name) => !names.includes(name));
    if (stray !== undefined) {
      const cause = `$.startupOptions.${stray} is not for the adapter ${content.adapter}`;
      throw new RpcError('invalid_params', cause, `Put its options under "${content.adapter}".`);
    }
    grantPermission(content.permissionMode, settings.adapter(names), caller);
    if (plugin) {
      const adapter = await loadAdapter(plugin);
      await adapter.checkOptions(adapter.optionsIn(content.startupOptions));
    }
    return this.journal.commitReply((change) => {
      const { profileId, fingerprint } = this.workers.storeProfile(change, content);
      return { profileId, fingerprint };
    });
  }

  private createWorker(params: Params<'worker/create'>): Promise<Result<'worker/create'>> {
    const { profileId, fingerprint, adapter, model = null, parentWorkerId } = params;
    if (profileId !== undefined && fingerprint === undefined && adapter === undefined && model === null) {
      return this.journal.commitReply((change) => ({
        workerId: this.workers.createFrom(change, this.records.profiles.get(profileId), parentWorkerId),
      }));
    }
    if (profileId === undefined && adapter && findAdapter(readCatalog(this.settings.read().pluginSources), adapter)) {
      const cause = `profile_required: a worker for the installed adapter ${adapter} needs a profile`;
      throw new RpcError('profile_required', cause, 'Call profile/register, then pass its profileId.');
    }
    if (profileId !== undefined || fingerprint === undefined || adapter === undefined) {
      const cause = 'a worker needs either $.profileId, or $.fingerprint and $.adapter';
      throw new RpcError('invalid_params', cause, 'Pass one of the two, not both.');
    }
    for (const [key, value] of Object.entries({ fingerprint, adapter, model })) {
      this.redactor.requireClean(value, `$.${key}`);
    }
    return this.journal.commitReply((change) => ({
      workerId: this.workers.create(change, { id: null, fingerprint, adapter, model }, parentWorkerId),
    }));
  }
}
