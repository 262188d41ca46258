import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { installHint, RpcError, SCOPE_TOKEN_VARIABLE } from '@crewd/protocol';
import type { AdapterConfig, Run, RuntimePaths } from '@crewd/protocol';
import { KEEPER_VERSION } from '@crewd/protocol/keeper';
import type { WorkerSpec } from '@crewd/protocol/keeper';
import type { AdapterManifest, LaunchRequest } from '@crewd/protocol/plugin';
import { Clock } from '../../system/clock.js';
import { findProgram, shellQuote } from '../../system/commands.js';
import { isDisconnected } from '../workspaces/git-directories.js';
import { disconnectedWorkspace, requireRepository } from '../../system/remedies.js';
import { hashScopeToken, newScopeToken } from '../../system/hashes.js';
import { inject, PATHS, service } from '../../system/injection.js';
import { INSTALLATION } from '../../system/installation.js';
import { SettingsSource } from '../config/settings-source.js';
import type { Settings } from '../config/settings.js';
import { Hooks } from '../hooks.js';
import { Diagnostics } from '../journal/diagnostics.js';
import { Records } from '../journal/records.js';
import { Redactor } from '../journal/redactor.js';
import { secretValuesOf } from '../journal/secrets/values.js';
import { effectiveCapabilitiesOf, requireCapability, requireFitFor } from '../plugins/capabilities.js';
import { namesOf, readCatalog } from '../plugins/catalog.js';
import type { Catalog, PluginPackage } from '../plugins/catalog.js';
import type { LoadedAdapter } from '../plugins/loaded-adapter.js';
import { PluginError } from '../plugins/plugin-guard.js';
import { adaptersIn, basesIn, findAdapter, loadAdapter } from '../plugins/plugin-loader.js';
import { locateVendor, vendorVersion } from '../plugins/vendor-program.js';
import type { ProfileContent } from '../runs/workers.js';
import { variablesFor } from '../workspaces/variables.js';
import { keeperSockets } from './keepers.js';
import type { LaunchRecord } from './launches.js';
import { requireUsableSetup, workerEnvironment } from './vendor-setup.js';
import { Launches } from './launches.js';
import { nearest } from '../../system/spelling.js';
import { TRUST_REMEDY } from '../config/trust.js';

const HOOK_SCRIPT = 'crew-hook.sh';

/** The config, the plugins and the caller's environment, as they were when a launch was asked for. */
export interface LaunchContext {
  settings: Settings;
  catalog: Catalog;
  callerEnv: Record<string, string>;
  warnings: string[];
  /** Looks an adapter up by any of its names. One that is not installed keeps the name given. */
  adapter(name: string): { name: string; config: AdapterConfig; plugin: PluginPackage<AdapterManifest> | undefined };
}

export interface LaunchTerms extends Pick<
  Run,
  'runId' | 'adapter' | 'model' | 'permissionMode' | 'tokenLimit' | 'costLimitUsd' | 'directory' | 'port'
> {
  profile: ProfileContent;
  workspace: string;
  resumeSessionId: string | null;
}

/** Everything needed to start a worker. Making one changes nothing. */
export interface LaunchPlan {
  adapter: LoadedAdapter;
  record: LaunchRecord;
  spec: WorkerSpec;
  files: Record<string, string>;
  /** The top of the workspace, and what its prepare steps are told of the run. */
  workspace: { path: string; variables: Record<string, string> };
  context: LaunchContext;
}

export class UnavailableError extends RpcError {
  constructor(cause: string, remedy: string, ids?: Pick<Run, 'runId'>) {
    super('adapter_unavailable', `adapter_unavailable: ${cause}`, remedy, ids);
  }

  /** Gives this error with the ids of the run that was stored despite it. */
  about(ids: Pick<Run, 'runId' | 'taskId' | 'workerId'>, isQueued: boolean): RpcError {
    if (!isQueued) return new RpcError('adapter_unavailable', this.message, this.remedy, ids);
    return new RpcError(
      'adapter_unavailable',
      `${this.message}; run ${ids.runId} stays queued`,
      `${this.remedy} Cancel that run if you do not want it.`,
      ids,
    );
  }
}

/**
 * Builds the script that relays a hook to the keeper. It always exits 0, since vendors read some other statuses as a
 * denial.
 */
function hookScript(socket: string, searchPath: string | undefined): string {
  const curl = findProgram('curl', searchPath, '/');
  const relay = curl
    ? `${shellQuote(curl)} -q -sf --noproxy '*' -H Expect: --unix-socket ${shellQuote(socket)} --data-binary @- "http://localhost/$1/$2"`
    : `${[INSTALLATION.node, INSTALLATION.hookRelay, socket].map(shellQuote).join(' ')} "$1" "$2"`;
  return `${relay} 2>/dev/null\nexit 0\n`;
}

@service()
export class LaunchPlanner {
  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly settings: SettingsSource,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly diagnostics: Diagnostics,
    private readonly launches: Launches,
    private readonly hooks: Hooks,
    private readonly clock: Clock,
  ) {}

  /**
   * Reads the config and the plugins for a caller, and gives the redactor the caller's secrets. Call it before
   * journaling any of the caller's text.
   */
  contextFor(callerEnv: Record<string, string> = process.env as Record<string, string>): LaunchContext {
    this.redactor.addSecrets(secretValuesOf(callerEnv));
    const settings = this.settings.read();
    // A removed pattern still applies while any worker is live, since that worker may have removed it.
    if (this.launches.live().length === 0) this.redactor.keepOnlyPatterns(settings.config.security.patterns);
    const catalog = readCatalog(settings.pluginSources);
    this.diagnostics.warn('config_untrusted', settings.warnings);
    this.diagnostics.warn('plugin_not_loaded', catalog.problems);
    return {
      settings,
      catalog,
      callerEnv,
      warnings: [...settings.warnings, ...catalog.problems].map((warning) => this.redactor.detail(warning)),
      adapter: (name) => {
        const plugin = findAdapter(catalog, name);
        const names = plugin ? namesOf(plugin.manifest) : [name];
        return { name: names[0]!, config: settings.adapter(names), plugin };
      },
    };
  }

  async plan(terms: LaunchTerms, context: LaunchContext, freshId: string = randomUUID()): Promise<LaunchPlan> {
    const { runId, profile, workspace: top, model, permissionMode, resumeSessionId } = terms;
    const workspace = join(top, terms.directory ?? '');
    requireRepository(this.paths);
    if (top !== this.paths.repository && isDisconnected(top, this.paths.repository))
      throw disconnectedWorkspace(this.paths, top);
    const { config } = context.adapter(terms.adapter);
    const adapter = await this.load(terms.adapter, context);
    const program = this.locate(adapter, config, context);
    const { variables, markers = [] } = adapter.vendor;
    const allowed = [...variables, ...config.env, ...profile.environmentAllowlist];
    const env = workerEnvironment(context.callerEnv, allowed, markers);
    const effective = await effectiveCapabilitiesOf(this.paths.stateRoot, adapter.plugin, config, () =>
      vendorVersion(program, adapter.vendor, env),
    );
    requireFitFor(effective, adapter.vendor, { ...terms, subagents: config.subagents });
    if (resumeSessionId !== null) requireCapability(effective, 'resume', ['session'], 'resume a session');
    const options = adapter.optionsIn(profile.startupOptions);
    await adapter.checkOptions(options);
    const { delivery, extraArgs } = config;
    const { repository } = this.paths;
    const setup = requireUsableSetup(adapter, { workspace, repository, permissionMode, delivery, extraArgs, env });

    context.warnings.push(...setup.warnings.map((warning) => this.redactor.detail(warning)));

    const directory = join(this.paths.workers, freshId);
    const sockets = keeperSockets(this.paths, freshId);
    const noWorkerTools = setup.delivery?.noWorkerTools;
    const [toolServer] = this.hooks.call('toolServer', runId);
    if (noWorkerTools !== undefined || !toolServer)
      effective.capabilities = { ...effective.capabilities, workerTools: false };
    if (noWorkerTools !== undefined)
      context.warnings.push(this.redactor.detail(`the worker has none of Crew's tools, because ${noWorkerTools}`));
    const scopeToken = effective.capabilities.workerTools ? newScopeToken() : null;
    const request: LaunchRequest = {
      ...setup.request,
      at: this.clock.date(),
      directory,
      hookCommand: `/bin/sh ${shellQuote(join(directory, HOOK_SCRIPT))}`,
      bridgeSocket: sockets.bridge,
      bridgeHelper: INSTALLATION.bridgeHelper,
      httpSocket: sockets.hooks,
      workerTools: scopeToken === null ? null : toolServer!,
      freshId,
      resumeSessionId,
      sessionCostUsd: adapter.vendor.statesSessionCost ? this.costOf(resumeSessionId) : undefined,
      model,
      options,
    };
    const launch = adapter.launch(request);
    const addedEnv = { ...launch.env, ...(scopeToken && { [SCOPE_TOKEN_VARIABLE]: scopeToken }) };
    const secrets = [...secretValuesOf(context.callerEnv), ...secretValuesOf(addedEnv)];
    this.redactor.addSecrets(secrets);
    const { limits } = context.settings.config;
    const orphanGraceMs = limits.orphanGraceSec * 1000;
    const inherited = workerEnvironment(context.callerEnv, [...allowed, ...(launch.variables ?? [])], markers);
    const [first = program, ...args] = [...(launch.wrapper ?? []), program, ...launch.args];
    const ofRun = variablesFor(this.paths, runId, terms.port);
    const command = { program: first, args, env: { ...inherited, ...ofRun, ...addedEnv }, cwd: workspace };
    return {
      adapter,
      context,
      workspace: { path: top, variables: ofRun },
      files: { ...launch.files, 'messages/.keep': '', [HOOK_SCRIPT]: hookScript(sockets.hooks, env.PATH) },
      spec: { ...command, directory, sockets, orphanGraceMs, secrets, bridgeClosed: launch.bridgeClosed },
      record: {
        runId,
        live: true,
        plugin: this.storable(adapter.plugin),
        effective,
        keeperVersion: KEEPER_VERSION,
        directory,
        sockets,
        humanRequired: config.approver === 'human',
        allowRules: context.settings.config.approvals.allow.map((rule) => this.redactor.request(rule).text),
        subagents: config.subagents,
        scopeHash: scopeToken && hashScopeToken(scopeToken),
        timeoutsMs: { inactivity: limits.inactivityTimeoutSec * 1000, total: limits.totalTimeoutSec * 1000 },
        process: null,
        progress: { state: adapter.initialState(request), lastFact: 0, files: {}, wakeAt: 0 },
        tracking: {
          ready: false,
          hadUnreadable: false,
          tools: {},
          subagents: [],
          approvals: {},
          ownPrompt: null,
          heldEnd: null,
        },
      },
    };
  }

  private costOf(vendorSessionId: string | null): number | undefined {
    if (vendorSessionId === null) return 0;
    const runs = this.records.runs.all({ vendorSessionId });
    return runs.length > 0 ? runs.reduce((sum, { usage }) => sum + (usage.costUsd ?? 0), 0) : undefined;
  }

  /** A description in config may hold keys, mostly under `env`. Only `launch` needs those. */
  private storable(plugin: LaunchRecord['plugin']): LaunchRecord['plugin'] {
    if (!plugin.description) return plugin;
    const redact = (key: string, value: unknown): unknown =>
      key === 'env' ? undefined : typeof value === 'string' ? this.redactor.detail(value) : value;
    return { ...plugin, description: JSON.parse(JSON.stringify(plugin.description, redact)) as object };
  }

  private async load(name: string, context: LaunchContext): Promise<LoadedAdapter> {
    const { plugin, config } = context.adapter(name);
    if (!plugin) {
      const installed = adaptersIn(context.catalog).map(({ manifest }) => namesOf(manifest));
      const meant = nearest(name, installed.flat());
      const choices = installed.map((names) => names.join(' or ')).join(', ');
      const remedy = `${meant ? `Did you mean ${meant}? ` : ''}Use one of ${choices}, or install its plugin with \`crewd plugin add\`.`;
      const untrusted = context.settings.untrusted(
        '$.plugins',
        ...basesIn(context.catalog).map((base) => `$.adapters.${name}.${base}`),
      );
      const cause = `no adapter named "${name}" is ${untrusted ? `loaded, and ${untrusted}` : 'installed'}`;
      throw new UnavailableError(cause, [remedy, ...context.warnings].join('\n'));
    }
    if (!config.enabled) {
      const remedy = [`Set adapters.${name}.enabled in crew.json.`, ...context.warnings].join('\n');
      throw new UnavailableError(`the adapter ${name} is disabled`, remedy);
    }
    return loadAdapter(plugin).catch((error: unknown) => {
      throw error instanceof PluginError ? new UnavailableError(error.message, error.remedy) : error;
    });
  }

  private locate({ plugin, vendor }: LoadedAdapter, config: AdapterConfig, context: LaunchContext): string {
    const { command, program } = locateVendor(vendor, config, context.callerEnv, this.paths.repository);
    if (program !== undefined) return program;
    const cause = `${vendor.title} was not found: "${command}" is ${command.includes('/') ? 'no executable file' : 'not on PATH'}`;
    const untrusted = context.settings.untrusted(...namesOf(plugin.manifest).map((name) => `$.adapters.${name}.bin`));
    if (untrusted) throw new UnavailableError(`${cause}, and ${untrusted}`, TRUST_REMEDY);
    const remedy = `${installHint(vendor)}, or set adapters.${plugin.manifest.name}.bin in crew.json.`;
    throw new UnavailableError(cause, remedy);
  }
}
