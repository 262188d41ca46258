import { messageOf, RpcError } from '@crewd/protocol';
import type { Result } from '@crewd/protocol';
import { Records } from '../../core/journal/records.js';
import { Redactor } from '../../core/journal/redactor.js';
import type { Actor } from '../../core/rpc/actor.js';
import { takesPlace } from '../../core/runs/worker-starter.js';
import type { ProfileContent } from '../../core/runs/workers.js';
import type { LaunchContext } from '../../core/sessions/launch-planner.js';
import { Checkouts } from '../../core/workspaces/checkouts.js';
import { service } from '../../system/injection.js';
import { isUnreachable } from './link.js';
import { Links } from './links.js';
import { readRepositorySettings } from './repository-settings.js';
import { expandMachines, machineNamed } from './route.js';
import { REMOTE_RUNS } from './tables.js';

/** A machine that can take work now. */
export interface FreePlaces {
  free: number;
  adapters: readonly string[];
}

type Checked = Result<'link/check'> & { machine: string };

/** Knows which machines can take a run. */
@service()
export class MachineCapacity {
  constructor(
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly checkouts: Checkouts,
    private readonly links: Links,
  ) {}

  /** Has these machines reached, without waiting. Gives those that are, by name. */
  reach(names: Iterable<string>): Map<string, FreePlaces> {
    const open = this.records
      .table(REMOTE_RUNS)
      .all({ isOver: false })
      .map(({ runId }) => this.records.runs.get(runId));
    const reached = new Map<string, FreePlaces>();
    for (const name of names) {
      this.links.connect(name).catch(() => undefined);
      const { places = 0, sessions = 0, adapters } = this.links.current(name)?.description ?? {};
      const own = open.filter(({ machine, completedAt }) => machine === name && completedAt === null);
      // The machine stops a worker that is only idle when it needs the room, but none that waits for a person.
      const [busy, kept] = [
        own.filter((run) => takesPlace(run, true)),
        own.filter((run) => takesPlace(run, false) || run.attention),
      ];
      if (adapters) reached.set(name, { free: Math.min(places - busy.length, sessions - kept.length), adapters });
    }
    return reached;
  }

  /** Says why none of these machines can do the work, if that is known. */
  describeLack(names: readonly string[], adapters: readonly string[]): string | undefined {
    const lacks = names.map((name) => {
      const installed = this.links.current(name)?.description.adapters;
      if (installed)
        return adapters.some((adapter) => installed.includes(adapter))
          ? undefined
          : `${name} lacks ${adapters.join(' and ')}`;
      return this.links.problemOf(name)?.message;
    });
    if (lacks.includes(undefined)) return undefined;
    return `it waits for a machine: ${lacks.join('; ') || 'none has been added'}`;
  }

  /** Asks the machines at once, and gives the first that can take the run, so that a slow one delays nothing. */
  async check(
    on: readonly string[],
    { adapter, model, permissionMode, startupOptions }: ProfileContent,
    { context, actor, needsPlace }: { context: LaunchContext; actor: Actor; needsPlace: boolean },
  ): Promise<Checked> {
    const { config } = context.settings;
    const names = expandMachines(on, config);
    for (const name of names) machineNamed(config, name);
    if (names.length === 0)
      throw new RpcError('not_configured', 'no machine has been added', 'Add one with `crewd machine add NAME URL`.');
    const params = {
      adapter: context.adapter(adapter).name,
      model,
      permissionMode,
      startupOptions,
      tokenLimit: config.limits.maxTokensPerRun,
      costLimitUsd: config.limits.maxCostPerRun ?? undefined,
      role: actor.role === 'operator' ? 'operator' : 'leader',
      settings: await readRepositorySettings(this.checkouts.main),
      needsPlace,
    } as const;
    const ask = async (machine: string): Promise<Checked> => {
      const link = await this.links.connectNow(machine, context.callerEnv);
      const checked = await link.call('link/check', params);
      if (!link.description.adapters.includes(params.adapter)) link.description.adapters.push(params.adapter);
      const warnings = checked.warnings.map((warning) => this.redactor.detail(`on ${machine}: ${warning}`));
      return { ...checked, model: checked.model && this.redactor.id(checked.model), warnings, machine };
    };
    return Promise.any(names.map(ask)).catch(({ errors }: { errors: unknown[] }) => {
      const first = errors.find((error) => !isUnreachable(error)) ?? errors[0];
      if (errors.length === 1 || !(first instanceof RpcError)) throw first;
      throw new RpcError(first.data.code, `no machine can take it: ${errors.map(messageOf).join('; ')}`, first.remedy);
    });
  }
}
