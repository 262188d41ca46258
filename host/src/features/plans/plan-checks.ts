import { randomUUID } from 'node:crypto';
import { ANY, CrewError, LOCAL, RpcError } from '@crewd/protocol';
import type { PermissionMode, RuntimePaths } from '@crewd/protocol';
import { requireCapability } from '../../core/plugins/capabilities.js';
import type { EffectiveCapabilities } from '../../core/plugins/capabilities.js';
import type { Actor } from '../../core/rpc/actor.js';
import { grantTerms, isRemote, RunTerms } from '../../core/runs/run-terms.js';
import { grantPermission, Workers } from '../../core/runs/workers.js';
import { LaunchPlanner } from '../../core/sessions/launch-planner.js';
import type { LaunchContext } from '../../core/sessions/launch-planner.js';
import { inject, PATHS, service } from '../../system/injection.js';
import { requireBrief } from '../briefs/index.js';
import { machineNamed, MachineCapacity } from '../machines/index.js';
import type { DefinedTask } from './definition.js';

interface Use {
  adapter: string;
  model: string | null;
  permission: PermissionMode | null;
  /** Where it may run, if not only here. One of those must be able to take it. */
  on?: string[];
}

/** Runs a check, and gives its refusal the path in the plan that it is about. */
async function at<Value>(path: string, check: () => Value | Promise<Value>): Promise<Value> {
  try {
    return await check();
  } catch (error) {
    if (!(error instanceof CrewError)) throw error;
    const code = error instanceof RpcError ? error.data.code : 'bad_plan';
    throw new RpcError(code, error.message.replace(/^\w+_\w+: /, ''), error.remedy, { path });
  }
}

/** Refuses a plan with a task that could not start, so that this is not found out in the night. */
@service()
export class PlanChecks {
  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly terms: RunTerms,
    private readonly workers: Workers,
    private readonly planner: LaunchPlanner,
    private readonly capacity: MachineCapacity,
  ) {}

  /** Resolves with the adapters that report no usage. */
  async require(tasks: DefinedTask[], context: LaunchContext, actor: Actor): Promise<string[]> {
    const checked = new Map<string, EffectiveCapabilities>();
    const check = async (use: Use): Promise<EffectiveCapabilities> => {
      const key = JSON.stringify(use);
      if (!checked.has(key)) checked.set(key, await this.plan(use, context, actor));
      return checked.get(key)!;
    };
    for (const task of tasks) {
      const { id, prompt, terms } = task;
      const { adapters, fallback, review, model, permission, dir, on } = terms;
      await at(task.pathOf('prompt'), () => requireBrief(prompt, `the prompt of task ${id}`));
      await at(task.pathOf('dir'), () => this.terms.check({ directory: dir ?? undefined }));
      for (const name of on?.filter((each) => isRemote(each) && each !== ANY) ?? [])
        await at(task.pathOf('on'), () => machineNamed(context.settings.config, name));
      for (const [index, adapter] of [...adapters, ...fallback].entries()) {
        const key = index >= adapters.length ? 'fallback' : adapters.length > 1 ? 'candidates' : 'adapter';
        if (!on)
          await at(task.pathOf('permission'), () =>
            grantPermission(permission, context.adapter(adapter).config, actor),
          );
        await at(task.pathOf(key), () =>
          check({ adapter, model: model?.adapter === adapter ? model.name : null, permission, on }),
        );
      }
      if (review === null) continue;
      await at(task.pathOf('review'), async () => {
        const effective = await check({ adapter: review, model: null, permission: 'readonly' });
        requireCapability(effective, 'workerTools', [true], 'give a verdict');
      });
    }
    return [
      ...new Set([...checked.values()].flatMap((each) => (each.capabilities.usage === 'none' ? each.adapter : []))),
    ];
  }

  private async plan(
    { adapter, model, permission, on }: Use,
    context: LaunchContext,
    actor: Actor,
  ): Promise<EffectiveCapabilities> {
    const profile = this.workers.describeProfile({
      adapter,
      model,
      ...(permission && { permissionEnvelope: { mode: permission } }),
    });
    const here = async (): Promise<EffectiveCapabilities> => {
      const terms = { ...grantTerms(profile, context, actor), runId: randomUUID(), profile };
      return (await this.planner.plan({ ...terms, workspace: this.paths.repository, resumeSessionId: null }, context))
        .record.effective;
    };
    if (!on || on.includes(LOCAL)) return here();
    const { capabilities, warnings } = await this.capacity.check(on, profile, { context, actor, needsPlace: false });
    context.warnings.push(...warnings.filter((warning) => !context.warnings.includes(warning)));
    return { adapter, capabilities, disprovedBy: {} };
  }
}
