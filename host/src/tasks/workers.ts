import { randomUUID } from 'node:crypto';
import { PERMISSION_MODES, RpcError } from '@crewd/protocol';
import type { AdapterConfig, Params, PermissionMode, Profile, Worker } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import type { Change } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import { Redactor } from '../journal/redactor.js';
import type { Caller } from '../rpc/caller.js';
import { hashJson } from '../system/hashes.js';

const MAX_OPTIONS_CHARS = 64 * 1024;

export type ProfileContent = Omit<Profile, 'profileId'>;

/** The mode for a run. A leader gets no more than the configured one, however it asks. */
export function grantPermission(asked: PermissionMode | null, config: AdapterConfig, caller: Caller): PermissionMode {
  const mode = asked ?? config.permissionMode;
  if (caller.role === 'operator' || PERMISSION_MODES.indexOf(mode) <= PERMISSION_MODES.indexOf(config.permissionMode)) {
    return mode;
  }
  throw new RpcError(
    'invalid_params',
    `a leader may not ask for the permission mode ${mode}, because the configured mode is ${config.permissionMode}`,
    "A person can raise the adapter's permissionMode in crew.json, or start the run with crewd.",
  );
}

/** Profiles, and the workers made from them. */
@singleton()
export class Workers {
  constructor(
    private readonly records: Records,
    private readonly redactor: Redactor,
  ) {}

  /** A profile is stored exactly, so one that holds a secret is refused rather than redacted. */
  describeProfile(params: Params<'profile/register'>): ProfileContent {
    for (const [key, value] of Object.entries(params)) this.redactor.requireClean(value, `$.${key}`);
    if (JSON.stringify(params.startupOptions ?? {}).length > MAX_OPTIONS_CHARS) {
      const cause = `$.startupOptions is over the limit of ${MAX_OPTIONS_CHARS} characters`;
      throw new RpcError('invalid_params', cause, 'Put long text in the prompt.');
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
    const stored = this.records.profiles.last({ 'fingerprint = ?': content.fingerprint });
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

  /** A worker made without a profile launches with the defaults. */
  profileOf(workerId: string): ProfileContent {
    const { id, ...reference } = this.records.workers.get(workerId).profileRef;
    if (id !== null) return this.records.profiles.get(id);
    return { ...reference, startupOptions: {}, source: null, environmentAllowlist: [], permissionMode: null };
  }
}
