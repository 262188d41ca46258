import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { AdapterReport, DisplayReport, MachineReport } from '@crewd/protocol';
import type { AdapterManifest, DisplayManifest } from '@crewd/protocol/plugin';
import { findProblem } from '@crewd/protocol/validate';
import { ensurePrivateDirectory, writePrivateFiles } from '../../system/private-files.js';
import type { PluginPackage } from './catalog.js';

type Report = AdapterReport | DisplayReport | MachineReport;

const SCHEMAS = { adapter: 'AdapterReport', display: 'DisplayReport', machine: 'MachineReport' } as const;

function directoryOf(stateRoot: string, { manifest, packageName, version }: PluginPackage): string {
  return join(
    stateRoot,
    'conformance',
    `${manifest.kind}-${manifest.name}`,
    encodeURIComponent(`${packageName}@${version}`),
  );
}

function fileNameOf(report: Report): string {
  const how = ('model' in report && report.model) || report.mode;
  return `${report.mode === 'fixture' ? how : `${how}-${encodeURIComponent(report.version ?? 'unknown')}`}.json`;
}

/**
 * Stores a report in place of the last one of its kind, unless it was cut short and found no failure. A skipped
 * scenario keeps its earlier failure.
 */
export function storeReport(stateRoot: string, plugin: PluginPackage, report: Report): void {
  if (report.error !== undefined && report.scenarios.every(({ outcome }) => outcome !== 'fail')) return;
  const earlier = storedReports(stateRoot, plugin).find((other) => fileNameOf(other) === fileNameOf(report));
  const scenarios = report.scenarios.map((scenario) => {
    const before = earlier?.scenarios.find(({ name }) => name === scenario.name);
    return scenario.outcome === 'skipped' && before?.outcome === 'fail' ? before : scenario;
  });
  const directory = directoryOf(stateRoot, plugin);
  ensurePrivateDirectory(directory);
  writePrivateFiles(directory, { [fileNameOf(report)]: `${JSON.stringify({ ...report, scenarios }, null, 2)}\n` });
}

/** Deletes the reports on a plugin version. A version that is installed again may have other code. */
export function forgetReports(stateRoot: string, plugin: PluginPackage): void {
  rmSync(directoryOf(stateRoot, plugin), { recursive: true, force: true });
}

function readAll(directory: string): unknown[] {
  const attempt = <Value>(read: () => Value[]): Value[] => {
    try {
      return read();
    } catch {
      // A missing or damaged report is ignored. The next conformance run writes it again.
      return [];
    }
  };
  return attempt(() => readdirSync(directory))
    .filter((name) => name.endsWith('.json'))
    .flatMap((name) => attempt((): unknown[] => [JSON.parse(readFileSync(join(directory, name), 'utf8'))]));
}

/**
 * Gives the reports on this version of a plugin, weakest evidence first: recordings, then live runs from oldest to
 * newest.
 */
export function storedReports(stateRoot: string, plugin: PluginPackage<AdapterManifest>): AdapterReport[];
export function storedReports(stateRoot: string, plugin: PluginPackage<DisplayManifest>): DisplayReport[];
export function storedReports(stateRoot: string, plugin: PluginPackage): Report[];
export function storedReports(stateRoot: string, plugin: PluginPackage): Report[] {
  const schema = SCHEMAS[plugin.manifest.kind];
  const reports = readAll(directoryOf(stateRoot, plugin)).filter((report) => !findProblem(schema, report)) as Report[];
  return reports.toSorted((a, b) => a.mode.localeCompare(b.mode) || a.createdAt.localeCompare(b.createdAt));
}

/**
 * Gives each scenario's outcome in the last report that ran it. A live report counts only for the version that it
 * tested.
 */
export function scenarioResultsIn<Kind extends Report>(reports: Kind[], version: string | null): Kind['scenarios'] {
  const scenarios = reports
    .filter((report) => report.mode === 'fixture' || report.version === version)
    .flatMap((report): Report['scenarios'] => report.scenarios)
    .filter(({ outcome }) => outcome !== 'skipped');
  return [...new Map(scenarios.map((scenario) => [scenario.name, scenario])).values()];
}
