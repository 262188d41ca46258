import { availableParallelism } from 'node:os';
import { join, resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { adapterReport, proveAdapter, proveDisplay, proveMachine } from '@crewd/conformance';
import type { Debugging, Way as RunMode } from '@crewd/conformance';
import { CrewError, messageOf } from '@crewd/protocol';
import type { AdapterReport, DisplayReport, MachineReport, RuntimePaths } from '@crewd/protocol';
import type { AdapterManifest, DisplayManifest, MachineManifest } from '@crewd/protocol/plugin';
import { callerEnv } from '../core/commands/daemon-client.js';
import { hanging, tell } from '../core/commands/output.js';
import type { Style } from '../core/commands/output.js';
import type { Settings } from '../core/config/settings.js';
import { namesOf } from '../core/plugins/catalog.js';
import type { PluginPackage } from '../core/plugins/catalog.js';
import { loadAdapter, loadDisplay, loadMachine } from '../core/plugins/plugin-loader.js';
import { locateVendor } from '../core/plugins/vendor-program.js';
import { openShell, requestFor, shellCommandOf } from '../features/machines/index.js';
import type { ShellEnding } from '../features/machines/index.js';
import { Semaphore } from '../system/concurrency.js';
import { INSTALLATION } from '../system/installation.js';
import { identify } from '../system/processes.js';

type ScenarioResult = DisplayReport['scenarios'][number];

const STYLES: Record<ScenarioResult['outcome'], Style> = { pass: 'dim', fail: 'red', skipped: 'yellow' };
const MAX_CONCURRENCY = 16;

export interface ConformanceRunnerOptions {
  paths: RuntimePaths;
  settings: Settings;
  way: RunMode;
  only?: string[];
  onlySetups?: string[];
  debugging?: Debugging;
  /** Shows only the scenarios that failed. */
  isQuiet?: boolean;
}

/**
 * How many scenarios may run at once. A replay mostly waits, a vendor is CPU-bound, and an account has a rate limit.
 */
function concurrencyFor(way: RunMode): number {
  if (way.mode === 'live' && way.model === 'vendor') return 1;
  return Math.min(way.mode === 'fixture' ? 4 * availableParallelism() : availableParallelism() + 1, MAX_CONCURRENCY);
}

function recordingsOf({ origin, directory, manifest, description }: PluginPackage): string {
  const isInCrew = origin === 'built-in' || resolve(directory, '..') === join(INSTALLATION.root, 'plugins');
  const isFirstParty = isInCrew && !description;
  return isFirstParty ? join(INSTALLATION.root, 'fixtures/adapters', manifest.name) : join(directory, 'recordings');
}

/** Runs conformance for a command, and shows its progress. */
export class ConformanceRunner {
  private readonly slots: Semaphore;
  private readonly interruption = new AbortController();

  constructor(private readonly options: ConformanceRunnerOptions) {
    this.slots = new Semaphore(concurrencyFor(options.way));
    // Turns signals into an abort, so that the sandboxes and their daemons are still removed.
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
      process.once(signal, () =>
        this.interruption.abort(new CrewError('conformance was interrupted', 'Nothing was stored.')),
      );
    }
  }

  get interrupted(): AbortSignal {
    return this.interruption.signal;
  }

  async adapter(plugin: PluginPackage<AdapterManifest>): Promise<AdapterReport> {
    const { paths, settings, way, only = [], onlySetups = [], debugging = {} } = this.options;
    const loaded = await loadAdapter(plugin).catch((error: unknown) => messageOf(error));
    if (typeof loaded === 'string') {
      const probe = {
        name: 'probe',
        outcome: 'fail' as const,
        passed: false,
        detail: loaded,
        durationMs: 0,
        core: true,
      };
      this.show(plugin, probe);
      return adapterReport(plugin, way, { version: null, scenarios: [probe], error: loaded });
    }
    const config = settings.adapter(namesOf(plugin.manifest));
    const { command, program = command } = locateVendor(loaded.vendor, config, callerEnv(), paths.repository);
    return proveAdapter({
      installation: { ...INSTALLATION, identify },
      candidate: {
        ...plugin,
        adapter: loaded.definition,
        recordings: recordingsOf(plugin),
        config: { ...config, bin: config.bin && program },
      },
      way,
      only,
      onlySetups,
      debugging,
      signal: this.interruption.signal,
      schedule: (work) => this.slots.run(work),
      onResult: (result) => this.show(plugin, result),
    });
  }

  async display(plugin: PluginPackage<DisplayManifest>, mayOpenPanes: boolean): Promise<DisplayReport> {
    const display = await loadDisplay(plugin).then(
      (loaded) => loaded.guarded,
      (error: unknown) => {
        const refuse = (): Promise<never> => Promise.reject(error);
        return { probe: refuse, open: refuse, close: refuse, isOpen: refuse };
      },
    );
    const report = await proveDisplay({
      ...plugin,
      display,
      mayOpenPanes,
      onResult: (result) => this.show(plugin, result),
    });
    this.interruption.signal.throwIfAborted();
    return report;
  }

  /** `mayReach` lets it try one of the user's machines, if the plugin has no rehearsal. */
  machine(plugin: PluginPackage<MachineManifest>, mayReach: boolean): Promise<MachineReport> {
    const [
      {
        paths: { stateRoot },
        settings,
      },
      { manifest },
    ] = [this.options, plugin];
    const own = Object.values(settings.config.machines).find(
      ({ url }) => mayReach && url.startsWith(`${manifest.name}:`),
    );
    return proveMachine({
      ...plugin,
      url: own?.url,
      load: () => loadMachine(plugin),
      requestFor: (url, env, listed) =>
        requestFor('conformance', { url, env: url === own?.url ? own.env : listed }, manifest, { stateRoot, env }),
      start: async (machine, request, script) => {
        const shell = await openShell(await shellCommandOf(plugin, machine, request), script, this.interruption.signal);
        const finish = async (input?: Buffer): Promise<ShellEnding & { output: Buffer }> => {
          shell.input.end(input);
          return { output: await buffer(shell.output), ...(await shell.ended) };
        };
        return { finish, close: shell.close };
      },
      onResult: (result) => this.show(plugin, result),
    });
  }

  private show({ manifest }: PluginPackage, { name, outcome, untried, detail, durationMs }: ScenarioResult): void {
    if (this.options.isQuiet && outcome !== 'fail') return;
    tell(
      `${(untried ? 'untried' : outcome).padEnd(8)}${manifest.name} ${name} (${(durationMs / 1000).toFixed(1)} s): ${hanging(detail, 8)}`,
      STYLES[outcome],
    );
  }
}
