import { accessSync, constants, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import {
  installPinnedVendors,
  isOffline,
  namespacePrefix,
  runDemo,
  runInForeground,
  SCENARIOS,
  setupScenarios,
} from '@crewd/conformance';
import type { Way as RunMode } from '@crewd/conformance';
import { CrewError, findRepository, messageOf, RpcError } from '@crewd/protocol';
import type { AdapterReport, DisplayReport, MachineReport } from '@crewd/protocol';
import type { Invocation } from '../../core/commands/invocation.js';
import { readLocalPlugins, readPluginAt } from '../../core/commands/local-plugins.js';
import { printJson, tell } from '../../core/commands/output.js';
import { namesOf, readCatalog } from '../../core/plugins/catalog.js';
import type { Catalog, PluginPackage } from '../../core/plugins/catalog.js';
import { adaptersIn, isAdapter, isDisplay, isMachine, loadAdapter } from '../../core/plugins/plugin-loader.js';
import { storeReport } from '../../core/plugins/report-store.js';
import { INSTALLATION } from '../../system/installation.js';
import { ConformanceRunner } from '../conformance-runner.js';
import { hasFailure, summaryOf } from '../report-wording.js';

const ONLY_ADAPTERS = '--scenario is for adapters; the scenarios of a display or a machine always run together';

function choosePlugins(invocation: Invocation, catalog: Catalog): PluginPackage[] {
  const given = ['--adapter', '--display', '--machine', '--plugin'].filter(
    (flag) => invocation.text(flag) !== undefined,
  );
  if (given.length !== 1) throw invocation.misuse('give one of --adapter, --display, --machine and --plugin');
  const [kind, name] = [given[0]!.slice(2), invocation.text(given[0]!)!];
  if (kind === 'plugin') return [readPluginAt(name, name, catalog)];
  const installed = catalog.plugins.filter((plugin) =>
    kind === 'adapter' ? isAdapter(plugin) : plugin.manifest.kind === kind,
  );
  const chosen = installed.filter(({ manifest }) => name === 'all' || namesOf(manifest).includes(name));
  if (chosen.length > 0) return chosen;
  const names = installed.map(({ manifest }) => manifest.name).join(', ');
  throw new CrewError(`no ${kind} named "${name}" is installed`, `Use all, or one of ${names}.`, { code: 'not_found' });
}

function chooseWay(invocation: Invocation): RunMode {
  const [isFixture, isScripted, records] = ['--fixture', '--scripted', '--record'].map((flag) => invocation.has(flag));
  const isLive = invocation.has('--live');
  const isOtherKind = invocation.has('--display') || invocation.has('--machine');
  if (isFixture && isLive) throw invocation.misuse('give --fixture or --live, not both');
  if (!isFixture && !isLive && invocation.has('--adapter')) throw invocation.misuse('give --fixture or --live');
  if (isScripted && !isLive) throw invocation.misuse('--scripted goes with --live');
  if (records && !isScripted) throw invocation.misuse('--record goes with --live --scripted');
  if (invocation.has('--setup') && (!isScripted || records || isOtherKind))
    throw invocation.misuse('--setup goes with an adapter and --live --scripted, and not with --record');
  if (!isLive || isOtherKind) return { mode: 'fixture' };
  if (invocation.choice('--mode', ['tui', 'headless']) === 'headless') {
    throw new RpcError(
      'capability_unsupported',
      'capability_unsupported: the mode headless is retired',
      'Use --mode tui, or leave it out.',
    );
  }
  if (isScripted) return { mode: 'live', model: 'scripted', records: records! };
  // No vendor is started then, so every scenario is skipped and no directory is used.
  if (process.env.CREW_DISABLE_VENDOR_CLI === '1')
    return { mode: 'live', model: 'vendor', directory: invocation.paths.repository };
  const directory = process.env.CREW_LIVE_CWD;
  if (directory && statSync(directory, { throwIfNoEntry: false })?.isDirectory())
    return { mode: 'live', model: 'vendor', directory: findRepository(directory) };
  throw new CrewError(
    `--live uses your own account, and needs CREW_LIVE_CWD${directory ? `, but ${directory} is no directory` : ''}`,
    'Set it to a scratch directory that your vendors trust, or add --scripted, which needs no account.',
    { code: 'not_configured' },
  );
}

async function requireKnownSetups(names: string[], plugins: PluginPackage[]): Promise<void> {
  if (names.length === 0) return;
  const adapters = await Promise.all(plugins.filter(isAdapter).map(loadAdapter));
  const known = new Set([
    'all',
    ...adapters.flatMap(({ definition }) => setupScenarios(definition).map(({ name }) => name)),
  ]);
  const unknown = names.find((name) => !known.has(name));
  if (unknown !== undefined)
    throw new CrewError(`there is no set-up "${unknown}"`, `Use one of ${[...known].join(', ')}.`, {
      code: 'not_found',
    });
}

/** Throws if the report cannot be written. Call it before the scenarios, which may take minutes and cost money. */
function requireWritable(file: string): void {
  try {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (stats?.isDirectory()) throw new Error('it is a directory');
    accessSync(stats ? file : dirname(file), constants.W_OK);
  } catch (error) {
    throw new CrewError(`cannot write the report to ${file}: ${messageOf(error)}`, 'Give another --output.', {
      code: 'file_unusable',
    });
  }
}

export async function conformance(invocation: Invocation): Promise<number> {
  const { paths } = invocation;
  const [way, only, output] = [chooseWay(invocation), invocation.list('--scenario'), invocation.text('--output')];
  if (only.length > 0 && invocation.has('--display')) throw invocation.misuse(ONLY_ADAPTERS);
  const unknown = only.find((name) => !SCENARIOS.some((scenario) => scenario.name === name));
  if (unknown !== undefined) {
    throw new CrewError(
      `there is no scenario "${unknown}"`,
      `Use one of ${SCENARIOS.map(({ name }) => name).join(', ')}.`,
      { code: 'not_found' },
    );
  }
  if (output !== undefined) requireWritable(output);
  const [traceDirectory, seconds] = [invocation.text('--trace'), invocation.whole('--timeout', 1)];
  const debugging = { traceDirectory, keepsFailed: invocation.has('--keep'), timeoutMs: seconds && seconds * 1000 };
  if (traceDirectory !== undefined && way.mode === 'live' && way.model === 'vendor')
    throw invocation.misuse('--trace is not redacted, so it does not go with your own account');
  const prefix = way.mode === 'live' && way.model === 'scripted' && !isOffline() ? namespacePrefix() : undefined;
  if (prefix) {
    // Installs the pinned vendors first, because the namespace has no network.
    installPinnedVendors(INSTALLATION.root);
    return runInForeground([...prefix, ...INSTALLATION.crewd, ...process.argv.slice(2)]);
  }
  const { settings, catalog } = readLocalPlugins(paths);
  const plugins = choosePlugins(invocation, catalog);
  if (only.length > 0 && plugins.some(({ manifest }) => manifest.kind !== 'adapter'))
    throw invocation.misuse(ONLY_ADAPTERS);
  if (way.mode === 'live' && way.model === 'vendor' && process.env.CREW_DISABLE_VENDOR_CLI !== '1') {
    tell(
      `This runs each vendor with your own account, in ${way.directory}, and is billed: about ten short turns each.`,
      'yellow',
    );
  }

  const onlySetups = invocation.list('--setup');
  await requireKnownSetups(onlySetups, plugins);

  const runner = new ConformanceRunner({ paths, settings, way, only, onlySetups, debugging });
  if (plugins.some((plugin) => plugin.manifest.kind === 'adapter' && !isAdapter(plugin)))
    throw new CrewError('a base cannot be proven alone', 'Name a plugin that extends it.');
  const reports: (AdapterReport | DisplayReport | MachineReport)[] = [
    ...(await Promise.all(plugins.filter(isAdapter).map((plugin) => runner.adapter(plugin)))),
    ...(await Promise.all(plugins.filter(isDisplay).map((plugin) => runner.display(plugin, true)))),
  ];
  for (const plugin of plugins.filter(isMachine)) reports.push(await runner.machine(plugin, true));
  for (const [index, report] of reports.entries()) {
    const plugin = plugins[index]!;
    // Stores only a full run of an installed plugin. The host does not run a working copy, and a partial report must
    // not replace a full one.
    if (plugin.origin !== 'path' && only.length + onlySetups.length === 0 && seconds === undefined)
      storeReport(paths.stateRoot, plugin, report);
    tell(`${plugin.manifest.name}: ${summaryOf(report)}`, report.passed ? 'green' : 'yellow');
  }
  printJson(reports);
  if (output !== undefined) writeFileSync(output, `${JSON.stringify(reports, null, 2)}\n`);
  return reports.some((report) => (invocation.has('--strict') ? !report.passed : hasFailure(report))) ? 1 : 0;
}

export async function demo(): Promise<number> {
  const players = await Promise.all(
    adaptersIn(readCatalog([]))
      .filter(({ base }) => !base)
      .map(async (plugin) => ({
        name: plugin.manifest.aliases?.[0] ?? plugin.manifest.name,
        adapter: (await loadAdapter(plugin)).definition,
      })),
  );
  return runDemo({ root: INSTALLATION.root, crewd: INSTALLATION.crewd, players });
}
