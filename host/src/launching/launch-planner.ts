import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { RpcError, SCOPE_TOKEN_VARIABLE } from '@crewd/protocol';
import type { AdapterConfig, Run, RuntimePaths } from '@crewd/protocol';
import { KEEPER_VERSION } from '@crewd/protocol/keeper';
import type { WorkerSpec } from '@crewd/protocol/keeper';
import type { AdapterManifest, LaunchRequest, ToolServer } from '@crewd/protocol/plugin';
import { inject, singleton } from 'tsyringe';
import type { Settings } from '../config/settings.js';
import { SettingsSource } from '../config/settings-source.js';
import { Diagnostics } from '../journal/diagnostics.js';
import { Redactor, secretValuesOf } from '../journal/redactor.js';
import { readWorkerToolTable } from '../mcp/worker-tool-table.js';
import { namesOf, readCatalog } from '../plugins/catalog.js';
import type { Catalog, PluginPackage } from '../plugins/catalog.js';
import type { LoadedAdapter } from '../plugins/loaded-adapter.js';
import { PluginError } from '../plugins/plugin-guard.js';
import { adaptersIn, findAdapter, loadAdapter } from '../plugins/plugin-loader.js';
import { requireCapability, requireFitFor, standingOf } from '../plugins/standing.js';
import { locateVendor, vendorVersion } from '../plugins/vendor-program.js';
import { requireRepository } from '../system/faults.js';
import { INSTALLATION } from '../system/installation.js';
import { findProgram, shellQuote } from '../system/programs.js';
import { PATHS } from '../system/tokens.js';
import type { ProfileContent } from '../tasks/workers.js';
import { workerEnvironment } from './environment.js';
import { keeperSockets } from './keeper-places.js';
import type { LaunchRecord } from './launches.js';
import { hashScopeToken, newScopeToken } from './scope-tokens.js';
import { requireUsableSetup } from './vendor-setup.js';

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

export interface LaunchTerms extends Pick<Run, 'runId' | 'adapter' | 'model' | 'permissionMode' | 'tokenLimit'> {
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
  context: LaunchContext;
}

export class UnavailableError extends RpcError {
  constructor(cause: string, remedy: string, ids?: Pick<Run, 'runId'>) {
    super('adapter_unavailable', `adapter_unavailable: ${cause}`, remedy, ids);
  }

  /** The same error, saying which run was stored all the same. */
  about(ids: Pick<Run, 'runId' | 'taskId' | 'workerId'>): RpcError {
    return new RpcError(
      'adapter_unavailable',
      `${this.message}; run ${ids.runId} stays queued`,
      `${this.remedy} Cancel that run if you do not want it.`,
      ids,
    );
  }
}

/** Vendors read some exit statuses of a hook as a denial, so this one always exits 0. */
function hookScript(socket: string, searchPath: string | undefined): string {
  const curl = findProgram('curl', searchPath, '/');
  const relay = curl
    ? `${shellQuote(curl)} -q -sf --noproxy '*' -H Expect: --unix-socket ${shellQuote(socket)} --data-binary @- "http://localhost/$1/$2"`
    : `${[INSTALLATION.node, INSTALLATION.hookRelay, socket].map(shellQuote).join(' ')} "$1" "$2"`;
  return `${relay} 2>/dev/null\nexit 0\n`;
}

@singleton()
export class LaunchPlanner {
  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly settings: SettingsSource,
    private readonly redactor: Redactor,
    private readonly diagnostics: Diagnostics,
  ) {}

  /** Call it before journaling anything of the caller's: it teaches the redactor the caller's secrets. */
  contextFor(callerEnv: Record<string, string> = process.env as Record<string, string>): LaunchContext {
    this.redactor.addSecrets(secretValuesOf(callerEnv));
    const settings = this.settings.read();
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

  async plan(terms: LaunchTerms, context: LaunchContext): Promise<LaunchPlan> {
    const { runId, profile, workspace, model, permissionMode, resumeSessionId } = terms;
    requireRepository(this.paths);
    const { config } = context.adapter(terms.adapter);
    const adapter = await this.load(terms.adapter, context);
    const program = this.locate(adapter, config, context);
    const { variables, markers = [] } = adapter.vendor;
    const allowed = [...variables, ...config.env, ...profile.environmentAllowlist];
    const env = workerEnvironment(context.callerEnv, allowed, markers);
    const standing = await standingOf(this.paths.stateRoot, adapter.plugin, config, () =>
      vendorVersion(program, adapter.vendor, env),
    );
    requireFitFor(standing, adapter.vendor, { ...terms, subagents: config.subagents });
    if (resumeSessionId !== null) requireCapability(standing, 'resume', ['session'], 'resume a session');
    const options = adapter.optionsIn(profile.startupOptions);
    await adapter.checkOptions(options);
    const { delivery, extraArgs } = config;
    const { repository } = this.paths;
    const setup = requireUsableSetup(adapter, { workspace, repository, permissionMode, delivery, extraArgs, env });

    context.warnings.push(...setup.warnings.map((warning) => this.redactor.detail(warning)));

    const freshId = randomUUID();
    const directory = join(this.paths.workers, freshId);
    const sockets = keeperSockets(this.paths, freshId);
    const noWorkerTools = setup.delivery?.noWorkerTools;
    if (noWorkerTools !== undefined) {
      standing.capabilities = { ...standing.capabilities, workerTools: false };
      context.warnings.push(this.redactor.detail(`the worker has none of Crew's tools, because ${noWorkerTools}`));
    }
    const scopeToken = standing.capabilities.workerTools ? newScopeToken() : null;
    const request: LaunchRequest = {
      ...setup.request,
      at: Date.now(),
      directory,
      hookCommand: `/bin/sh ${shellQuote(join(directory, HOOK_SCRIPT))}`,
      bridgeSocket: sockets.bridge,
      bridgeHelper: INSTALLATION.bridgeHelper,
      httpSocket: sockets.hooks,
      workerTools: scopeToken === null ? null : this.toolServerFor(runId),
      freshId,
      resumeSessionId,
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
    const command = { program: first, args, env: { ...inherited, ...addedEnv }, cwd: workspace };
    return {
      adapter,
      context,
      files: { ...launch.files, 'messages/.keep': '', [HOOK_SCRIPT]: hookScript(sockets.hooks, env.PATH) },
      spec: { ...command, directory, sockets, orphanGraceMs, secrets, bridgeClosed: launch.bridgeClosed },
      record: {
        runId,
        live: true,
        plugin: adapter.plugin,
        standing,
        keeperVersion: KEEPER_VERSION,
        directory,
        sockets,
        humanRequired: config.approver === 'human',
        subagents: config.subagents,
        scopeHash: scopeToken && hashScopeToken(scopeToken),
        timeoutsMs: { inactivity: limits.inactivityTimeoutSec * 1000, total: limits.totalTimeoutSec * 1000 },
        process: null,
        bookmark: { state: adapter.initialState(request), lastFact: 0, files: {}, wakeAt: 0 },
        tally: {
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

  private async load(name: string, context: LaunchContext): Promise<LoadedAdapter> {
    const { plugin, config } = context.adapter(name);
    if (!plugin) {
      const installed = adaptersIn(context.catalog).map(({ manifest }) => namesOf(manifest).join(' or '));
      const remedy = `Use one of ${installed.join(', ')}, or install its plugin with \`crewd plugin add\`.`;
      throw new UnavailableError(`no adapter named "${name}" is installed`, [remedy, ...context.warnings].join('\n'));
    }
    if (!config.enabled) {
      throw new UnavailableError(`the adapter ${name} is disabled`, `Set adapters.${name}.enabled in crew.json.`);
    }
    return loadAdapter(plugin).catch((error: unknown) => {
      throw error instanceof PluginError ? new UnavailableError(error.message, error.remedy) : error;
    });
  }

  private locate({ name, vendor }: LoadedAdapter, config: AdapterConfig, { callerEnv }: LaunchContext): string {
    const { command, program } = locateVendor(vendor, config, callerEnv, this.paths.repository);
    if (program !== undefined) return program;
    throw new UnavailableError(
      `${vendor.title} was not found: "${command}" is ${command.includes('/') ? 'no executable file' : 'not on PATH'}`,
      `Install it with \`${vendor.install}\`, or set adapters.${name}.bin in crew.json.`,
    );
  }

  private toolServerFor(runId: string): ToolServer {
    const [command, script] = INSTALLATION.crewd;
    const place = [`--repo=${this.paths.repository}`, `--state-dir=${this.paths.stateRoot}`];
    const args = [script, 'coordination-mcp', ...place, `--run-id=${runId}`];
    const tools = readWorkerToolTable().map(({ name }) => name);
    // Not `crew`, which is what users call the leader's server: a vendor would merge the two, or prefer theirs.
    return { name: 'crew_worker', command, args, variables: [SCOPE_TOKEN_VARIABLE], tools };
  }
}
