import { posix } from 'node:path';
import { LOCAL, RpcError, titleFrom } from '@crewd/protocol';
import type { Params, Run } from '@crewd/protocol';
import { service } from '../../system/injection.js';
import { shortId } from '../../system/text.js';
import { Records } from '../journal/records.js';
import { Redactor } from '../journal/redactor.js';
import type { Actor } from '../rpc/actor.js';
import type { LaunchContext } from '../sessions/launch-planner.js';
import { grantPermission } from './workers.js';
import type { ProfileContent } from './workers.js';

export type AskedTerms = Pick<Params<'run/submit'>, 'name' | 'title' | 'directory' | 'onApproval' | 'prompt'>;

/** The terms that the config of a run's machine has a say in. */
export type WorkerTerms = Pick<Run, 'adapter' | 'model' | 'permissionMode' | 'tokenLimit' | 'costLimitUsd'>;

export function isRemote(on: string | undefined): on is string {
  return on !== undefined && on !== LOCAL;
}

function lowerOf(...limits: (number | null | undefined)[]): number | undefined {
  const set = limits.filter((limit) => typeof limit === 'number');
  return set.length > 0 ? Math.min(...set) : undefined;
}

/** Fills in what a profile leaves to this machine's config. `caps` can only lower its limits. */
export function grantTerms(
  { adapter, model, permissionMode }: Pick<ProfileContent, 'adapter' | 'model' | 'permissionMode'>,
  context: LaunchContext,
  actor: Actor,
  caps?: Pick<Run, 'tokenLimit' | 'costLimitUsd'>,
): WorkerTerms {
  const [{ name, config }, { limits }] = [context.adapter(adapter), context.settings.config];
  return {
    adapter: name,
    model: model ?? config.model,
    permissionMode: grantPermission(permissionMode, config, actor),
    tokenLimit: lowerOf(limits.maxTokensPerRun, caps?.tokenLimit) ?? null,
    costLimitUsd: lowerOf(limits.maxCostPerRun, caps?.costLimitUsd),
  };
}

/** Checks what a caller asks of a new run, beside its worker and its workspace. */
@service()
export class RunTerms {
  constructor(
    private readonly records: Records,
    private readonly redactor: Redactor,
  ) {}

  check({
    name,
    title,
    directory,
    onApproval,
    prompt,
  }: AskedTerms): Pick<Run, 'name' | 'title' | 'directory' | 'onApproval'> {
    this.redactor.requireClean(name, '$.name');
    const inner = directory === undefined ? '.' : posix.normalize(directory).replace(/(?<=.)\/$/, '');
    if (inner.startsWith('/') || inner.split('/')[0] === '..')
      throw new RpcError(
        'bad_params',
        `the directory ${directory} lies outside the workspace`,
        'Give a path from its top.',
      );
    // Redacts before it cuts, because half a secret matches no rule.
    const line = titleFrom(this.redactor.detail(title?.trim() || (prompt?.trimStart() ?? '')));
    return {
      name,
      title: (line || undefined) as Run['title'],
      directory: inner === '.' ? undefined : inner,
      onApproval,
    };
  }

  /** The name that passes to a run which follows this one. There is none once an unrelated run has taken it. */
  nameAfter({ name, taskId }: Run): string | undefined {
    return name !== undefined && this.records.runs.last({ name })!.taskId === taskId ? name : undefined;
  }

  /** The title of a run that follows this one. A new prompt gives a new title, unless it goes on with the same work. */
  titleAfter(prior: Run, { prompt, resume }: Params<'run/retry'>): string | undefined {
    const isCommitted = prior.leaseId !== undefined && this.records.leases.get(prior.leaseId).committed !== undefined;
    return prompt === undefined || (resume && !isCommitted) ? this.records.titleOf(prior) : undefined;
  }

  /** Refuses a name while its last run is open or has work in a workspace, unless that run is being followed. */
  requireFree(name: string | undefined, priorRunId: string | null): void {
    const holder = name === undefined ? undefined : this.records.runs.last({ name });
    if (!holder) return;
    const hasWorkspace = holder.leaseId !== undefined && this.records.leases.find(holder.leaseId)?.state === 'active';
    const isFollowed = priorRunId !== null && this.nameAfter(this.records.runs.get(priorRunId)) === name;
    if (isFollowed || (holder.completedAt !== null && !hasWorkspace)) return;
    const verbs = [holder.completedAt === null ? 'finish' : [], hasWorkspace ? 'release' : []].flat();
    const remedy = `Choose another name, or free this one with \`${verbs.map((verb) => `crewd ${verb} ${name}`).join(' && ')}\`.`;
    throw new RpcError('already_set', `run ${shortId(holder.runId)} has the name ${name}`, remedy);
  }
}
