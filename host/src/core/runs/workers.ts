import { randomUUID } from 'node:crypto';
import { PERMISSION_MODES, RpcError } from '@crewd/protocol';
import type { AdapterConfig, Params, PermissionMode, Profile, Result, Worker } from '@crewd/protocol';
import { hashJson } from '../../system/hashes.js';
import { service } from '../../system/injection.js';
import { SettingsSource } from '../config/settings-source.js';
import type { Service } from '../feature.js';
import { Hooks } from '../hooks.js';
import { Journal } from '../journal/journal.js';
import type { Change } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import { Redactor } from '../journal/redactor.js';
import { namesOf, readCatalog } from '../plugins/catalog.js';
import { findAdapter, loadAdapter } from '../plugins/plugin-loader.js';
import type { Actor } from '../rpc/actor.js';
import type { Router } from '../rpc/router.js';

/** Knows which workers are whose children. */
@service()
export class Lineage {
  constructor(
    private readonly records: Records,
    private readonly hooks: Hooks,
  ) {}

  /** Every worker above this one, nearest first. */
  ancestorsOf(workerId: string): Set<string> {
    const parentsOf = (childId: string): string[] =>
      [this.records.workers.get(childId).parentWorkerId ?? [], ...this.hooks.call('parentsOf', childId)].flat();
    const ancestors = new Set(parentsOf(workerId));
    for (const ancestor of ancestors) for (const parent of parentsOf(ancestor)) ancestors.add(parent);
    return ancestors;
  }
}

const MAX_OPTIONS_CHARS = 64 * 1024;

export type ProfileContent = Omit<Profile, 'profileId'>;

/** Gives a run's permission mode. Refuses a leader that asks for more than the configured mode. */
export function grantPermission(asked: PermissionMode | null, config: AdapterConfig, actor: Actor): PermissionMode {
  const mode = asked ?? config.permissionMode;
  if (actor.role === 'operator' || PERMISSION_MODES.indexOf(mode) <= PERMISSION_MODES.indexOf(config.permissionMode)) {
    return mode;
  }
  throw new RpcError(
    'not_allowed',
    `a leader may not ask for the permission mode ${mode}, because the configured mode is ${config.permissionMode}`,
    "A person can raise the adapter's permissionMode in crew.json, or start the run with crewd.",
  );
}

/** Profiles, and the workers made from them. */
@service()
export class Workers {
  constructor(
    private readonly records: Records,
    private readonly redactor: Redactor,
  ) {}

  /**
   * Builds a profile from its params. A profile is stored exactly, so one that holds a secret is refused rather than
   * redacted.
   */
  describeProfile(params: Params<'profile/register'>): ProfileContent {
    for (const [key, value] of Object.entries(params)) this.redactor.requireClean(value, `$.${key}`);
    if (JSON.stringify(params.startupOptions ?? {}).length > MAX_OPTIONS_CHARS) {
      const cause = `$.startupOptions is over the limit of ${MAX_OPTIONS_CHARS} characters`;
      throw new RpcError('text_too_large', cause, 'Put long text in the prompt.');
    }
    return {
      fingerprint: `sha256:${hashJson(params)}`,
      adapter: params.adapter,
      model: params.model ?? null,
      startupOptions: params.startupOptions ?? {},
      source: params.source ?? null,
      environmentAllowlist: params.environmentAllowlist ?? [],
      permissionMode: params.permissionEnvelope?.mode ?? null,
    };
  }

  storeProfile(change: Change, content: ProfileContent): Profile {
    const stored = this.records.profiles.last({ fingerprint: content.fingerprint });
    if (stored) return stored;
    const profile = { profileId: randomUUID(), ...content };
    change.append({}, { type: 'profileEvent', payload: { kind: 'profileRegistered', profile } });
    return profile;
  }

  create(change: Change, { id: profileId, ...rest }: Worker['profileRef'], parentWorkerId?: string): string {
    if (parentWorkerId !== undefined) this.records.workers.get(parentWorkerId);
    const workerId = randomUUID();
    const payload = { kind: 'workerCreated' as const, profileId, ...rest };
    change.append({ workerId, parentWorkerId }, { type: 'workerEvent', payload });
    return workerId;
  }

  createFrom(change: Change, { profileId, fingerprint, adapter, model }: Profile, parentWorkerId?: string): string {
    return this.create(change, { id: profileId, fingerprint, adapter, model }, parentWorkerId);
  }

  /** Gives a worker's profile, or the defaults if the worker was made without one. */
  profileOf(workerId: string): ProfileContent {
    const { id, ...reference } = this.records.workers.get(workerId).profileRef;
    if (id !== null) return this.records.profiles.get(id);
    return { ...reference, startupOptions: {}, source: null, environmentAllowlist: [], permissionMode: null };
  }
}

@service()
export class WorkerMethods implements Service {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly settings: SettingsSource,
    private readonly workers: Workers,
  ) {}

  register(router: Router): void {
    router.add('profile/register', 'lead', (params, actor) => this.registerProfile(params, actor));
    router.add('worker/create', 'lead', (params) => this.createWorker(params));
    router.add('worker/get', 'read', ({ workerId }) => this.records.workers.get(workerId));
    router.add('worker/list', 'read', (page) => {
      const { items, nextCursor } = this.records.workers.page({}, page);
      return { workers: items, nextCursor };
    });
  }

  private async registerProfile(params: Params<'profile/register'>, actor: Actor): Promise<Result<'profile/register'>> {
    const settings = this.settings.read();
    const content = this.workers.describeProfile(params);
    const plugin = findAdapter(readCatalog(settings.pluginSources), content.adapter);
    const names = plugin ? namesOf(plugin.manifest) : [content.adapter];
    const foreign = Object.keys(content.startupOptions).find((name) => !names.includes(name));
    if (foreign !== undefined) {
      const cause = `$.startupOptions.${foreign} is not for the adapter ${content.adapter}`;
      throw new RpcError('params_conflict', cause, `Put its options under "${content.adapter}".`);
    }
    grantPermission(content.permissionMode, settings.adapter(names), actor);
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
      throw new RpcError('params_conflict', cause, 'Pass one of the two, not both.');
    }
    for (const [key, value] of Object.entries({ fingerprint, adapter, model })) {
      this.redactor.requireClean(value, `$.${key}`);
    }
    return this.journal.commitReply((change) => ({
      workerId: this.workers.create(change, { id: null, fingerprint, adapter, model }, parentWorkerId),
    }));
  }
}
