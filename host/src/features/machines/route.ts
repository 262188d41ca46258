import { join } from 'node:path';
import { ANY, messageOf, RpcError, shellQuote } from '@crewd/protocol';
import type { Config, Environment, MachineConfig } from '@crewd/protocol';
import type { Machine, MachineManifest, MachineRequest, ShellCommand } from '@crewd/protocol/plugin';
import type { Catalog, PluginPackage } from '../../core/plugins/catalog.js';
import { PluginGuard } from '../../core/plugins/plugin-guard.js';
import { isMachine, loadMachine } from '../../core/plugins/plugin-loader.js';
import { scenarioResultsIn, storedReports } from '../../core/plugins/report-store.js';
import { matchesAny } from '../../core/sessions/vendor-setup.js';
import { shortSocketPath } from '../../system/private-files.js';
import { nearest } from '../../system/spelling.js';
import { openShell } from './shell.js';
import type { Shell } from './shell.js';

/** What a command needs to find its own files. Any other variable could be passed on to the machine. */
const BASE_VARIABLES = ['HOME', 'PATH', 'USER', 'LOGNAME', 'SHELL', 'TMPDIR', 'XDG_*'];

export function unreachable(name: string, cause: string, remedy?: string): RpcError {
  const advice = remedy ?? `\`crewd machine check ${name}\` says what is wrong.`;
  return new RpcError('machine_unreachable', `${name} is unreachable: ${cause}`, advice);
}

export function machineNamed({ machines }: Config, name: string): MachineConfig {
  if (Object.hasOwn(machines, name)) return machines[name]!;
  const meant = nearest(name, Object.keys(machines));
  const remedy = meant ? `Did you mean ${meant}?` : 'Add it with `crewd machine add NAME URL`.';
  throw new RpcError('not_found', `there is no machine named ${name}`, remedy);
}

/** The machines that a list stands for. `any` is every one but this. */
export function expandMachines(on: readonly string[], { machines }: Pick<Config, 'machines'>): string[] {
  return [...new Set(on.flatMap((name) => (name === ANY ? Object.keys(machines) : name)))];
}

export function requestFor(
  name: string,
  { url, env: listed = [] }: MachineConfig,
  { variables = [] }: MachineManifest,
  { stateRoot, env }: { stateRoot: string; env: Environment },
): MachineRequest {
  const allowed = [...BASE_VARIABLES, ...variables, ...listed];
  const kept = Object.entries(env).filter(([variable, value]) => value !== undefined && matchesAny(variable, allowed));
  const socketPath = shortSocketPath(join(stateRoot, url), 'link');
  return { name, url, env: Object.fromEntries(kept) as Record<string, string>, socketPath };
}

/** Asks a plugin for the command that runs a shell on a machine. */
export async function shellCommandOf(
  plugin: PluginPackage<MachineManifest>,
  machine: Machine,
  request: MachineRequest,
): Promise<ShellCommand> {
  const guard = new PluginGuard(plugin);
  const given = await guard
    .within('shell', () => machine.shell(request))
    .catch((error: Error) => {
      const cause = `the URL of ${request.name} cannot be used: ${messageOf(error.cause)}`;
      throw new RpcError('bad_config', cause, `One that works is ${plugin.manifest.example}.`);
    });
  const command = guard.checked('shell', 'ShellCommand', () => given);
  return { ...command, env: command.env ?? request.env };
}

/** One machine of the user's config, with the plugin that reaches it. */
export class Route {
  private command: Promise<ShellCommand> | undefined;

  private constructor(
    readonly config: MachineConfig,
    readonly request: MachineRequest,
    readonly plugin: PluginPackage<MachineManifest>,
    readonly machine: Machine,
  ) {}

  static async to(
    name: string,
    config: MachineConfig,
    catalog: Catalog,
    here: { stateRoot: string; env: Environment },
  ): Promise<Route> {
    const plugins = catalog.plugins.filter(isMachine);
    const plugin = plugins.find(({ manifest }) => config.url.startsWith(`${manifest.name}:`));
    if (!plugin) {
      const examples = plugins.map(({ manifest }) => `"${manifest.example}"`).join(' or ');
      throw new RpcError('bad_config', `no machine plugin takes the URL of ${name}`, `Write one such as ${examples}.`);
    }
    const failed = scenarioResultsIn(storedReports(here.stateRoot, plugin), null).find(
      ({ outcome }) => outcome === 'fail',
    );
    if (failed) {
      const { name: scheme } = plugin.manifest;
      throw new RpcError(
        'conformance_failed',
        `the machine plugin ${scheme} failed the scenario ${failed.name}`,
        `\`crewd conformance --machine ${scheme}\` tries it again.`,
      );
    }
    return new Route(config, requestFor(name, config, plugin.manifest, here), plugin, await loadMachine(plugin));
  }

  get name(): string {
    return this.request.name;
  }

  /** Crew's command there, as a word of a script. */
  get crewd(): string {
    const { crewd = 'crewd' } = this.config;
    return crewd.startsWith('~/') ? `"$HOME"/${shellQuote(crewd.slice(2))}` : shellQuote(crewd);
  }

  async open(script: string, signal?: AbortSignal): Promise<Shell> {
    const command = await (this.command ??= shellCommandOf(this.plugin, this.machine, this.request));
    return openShell(command, script, signal).catch((error: unknown) => {
      throw unreachable(this.name, messageOf(error), command.remedy);
    });
  }
}
