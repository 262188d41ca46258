import { SCENARIOS } from '@crewd/conformance';
import { narrowCapabilities } from '@crewd/protocol';
import type { AdapterReport, DisplayReport, RuntimePaths } from '@crewd/protocol';
import type { AdapterCapabilities, AdapterManifest, DisplayCapabilities } from '@crewd/protocol/plugin';
import { callerEnv } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { readLocalPlugins } from '../../core/commands/local-plugins.js';
import { table, tell } from '../../core/commands/output.js';
import type { Settings } from '../../core/config/settings.js';
import { namesOf } from '../../core/plugins/catalog.js';
import type { PluginPackage } from '../../core/plugins/catalog.js';
import { adaptersIn, displaysIn, loadAdapter } from '../../core/plugins/plugin-loader.js';
import { scenarioResultsIn, storedReports, storeReport } from '../../core/plugins/report-store.js';
import { locateVendor, vendorVersion } from '../../core/plugins/vendor-program.js';
import { ConformanceRunner } from '../conformance-runner.js';
import { failedCore, hasFailure, scoreOf, summaryOf } from '../report-wording.js';

const COLUMNS_A_TABLE = 4;

/** One plugin's column of the table: its cells by row label, and the notes to print under the table. */
interface Column {
  cells: Record<string, string>;
  notes: string[];
}

function render(columns: Column[]): string {
  const labels = Object.keys(columns[0]!.cells);
  const tables = Array.from({ length: Math.ceil(columns.length / COLUMNS_A_TABLE) }, (_, index) => {
    const shown = columns.slice(index * COLUMNS_A_TABLE, (index + 1) * COLUMNS_A_TABLE);
    return table(labels.map((label) => [label, ...shown.map(({ cells }) => cells[label]!)]));
  });
  return [...tables, columns.flatMap(({ notes }) => notes).join('\n')].filter(Boolean).join('\n\n');
}

/** Asks the installed vendor for its version. That can take a second, so call it only if a live report is stored. */
async function installedVersion(
  plugin: PluginPackage<AdapterManifest>,
  paths: RuntimePaths,
  settings: Settings,
): Promise<string | null> {
  const { vendor } = await loadAdapter(plugin).catch(() => ({ vendor: undefined }));
  if (!vendor || process.env.CREW_DISABLE_VENDOR_CLI === '1') return null;
  const { program } = locateVendor(vendor, settings.adapter(namesOf(plugin.manifest)), callerEnv(), paths.repository);
  return program === undefined ? null : vendorVersion(program, vendor, callerEnv());
}

/**
 * Builds an adapter's column from the results that the host uses: this report, and any live report for the installed
 * vendor version.
 */
async function adapterColumn(
  plugin: PluginPackage<AdapterManifest>,
  report: AdapterReport,
  paths: RuntimePaths,
  settings: Settings,
): Promise<Column> {
  const { name, capabilities: declared } = plugin.manifest;
  const reports = storedReports(paths.stateRoot, plugin);
  const version = reports.some(({ mode }) => mode === 'live') ? await installedVersion(plugin, paths, settings) : null;
  const scenarios = scenarioResultsIn(reports, version);
  const { capabilities, disprovedBy } = narrowCapabilities(declared, scenarios);
  const unproven = SCENARIOS.filter((scenario) => !scenarios.some((found) => found.name === scenario.name));
  const cellOf = (key: keyof AdapterCapabilities): string => {
    if (disprovedBy[key]) return `${capabilities[key]} (declared ${declared[key]})`;
    return `${declared[key]}${scenarios.length === 0 || unproven.some(({ downgrades = {} }) => key in downgrades) ? ' (unproven)' : ''}`;
  };
  const score = scoreOf(scenarios, SCENARIOS.length);
  const isLive = reports.some((other) => other.mode === 'live' && other.version === version);
  const keys = Object.keys(declared) as (keyof AdapterCapabilities)[];
  const core = failedCore({ scenarios });
  const isIgnored = settings.adapter(namesOf(plugin.manifest)).ignoreConformance && hasFailure({ scenarios });
  return {
    cells: {
      adapter: name,
      plugin: `${plugin.version} ${plugin.origin}`,
      vendor: isLive ? `${version} live` : `${report.version ?? 'none'} recorded`,
      scenarios: scenarios.length > 0 ? `${score.passed} of ${score.of} pass` : 'unproven',
      'not tried': String(score.untried),
      ...Object.fromEntries(keys.map((key) => [key, cellOf(key)])),
    },
    notes: [
      ...(core.length > 0 ? [`${name}: its runs are refused, because it failed ${core.join(', ')}`] : []),
      ...Object.entries(disprovedBy).map(
        ([key, scenario]) => `${name}: ${key} is lowered, because it failed ${scenario}`,
      ),
      ...(isIgnored ? [`${name}: the host ignores that, because adapters.${name}.ignoreConformance is set`] : []),
    ],
  };
}

export async function adapters(invocation: Invocation): Promise<number> {
  const { paths } = invocation;
  const { settings, catalog } = readLocalPlugins(paths);
  const plugins = adaptersIn(catalog);
  const runner = new ConformanceRunner({ paths, settings, way: { mode: 'fixture' }, isQuiet: true });
  tell(`replaying the recordings of ${plugins.map(({ manifest }) => manifest.name).join(', ')}`, 'dim');
  const reports = await Promise.all(plugins.map((plugin) => runner.adapter(plugin)));
  for (const [index, plugin] of plugins.entries()) storeReport(paths.stateRoot, plugin, reports[index]!);
  const columns = invocation.has('--json')
    ? []
    : await Promise.all(plugins.map((plugin, index) => adapterColumn(plugin, reports[index]!, paths, settings)));
  invocation.report(reports, columns.length > 0 ? render(columns) : '');
  return reports.some(hasFailure) ? 1 : 0;
}

function displayColumn(plugin: PluginPackage, report: DisplayReport): Column {
  const { display, declaredCapabilities: declared, effectiveCapabilities: effective, scenarios, error } = report;
  const word = (value: DisplayCapabilities[keyof DisplayCapabilities]): string => [value].flat().join(',') || 'none';
  const cellOf = (key: keyof DisplayCapabilities): string =>
    word(effective[key]) === word(declared[key])
      ? word(declared[key])
      : `${word(effective[key])} (declared ${word(declared[key])})`;
  const keys = Object.keys(declared) as (keyof DisplayCapabilities)[];
  return {
    cells: {
      display,
      plugin: `${plugin.version} ${plugin.origin}`,
      version: report.version ?? 'none',
      scenarios:
        error === undefined
          ? `${scenarios.filter(({ passed }) => passed).length} of ${scenarios.length} pass`
          : 'unproven',
      ...Object.fromEntries(keys.map((key) => [key, cellOf(key)])),
    },
    notes: report.passed ? [] : [`${display}: ${summaryOf(report)}`],
  };
}

export async function displays(invocation: Invocation): Promise<number> {
  const { paths } = invocation;
  const { settings, catalog } = readLocalPlugins(paths);
  const plugins = displaysIn(catalog);
  const runner = new ConformanceRunner({ paths, settings, way: { mode: 'fixture' }, isQuiet: true });
  const reports = await Promise.all(plugins.map((plugin) => runner.display(plugin, false)));
  for (const [index, plugin] of plugins.entries()) storeReport(paths.stateRoot, plugin, reports[index]!);
  invocation.report(reports, render(plugins.map((plugin, index) => displayColumn(plugin, reports[index]!))));
  return reports.some(hasFailure) ? 1 : 0;
}
