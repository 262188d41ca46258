import { rmSync } from 'node:fs';
import { CrewError, messageOf } from '@crewd/protocol';
import type { DisplayManifest } from '@crewd/protocol/plugin';
import type { Invocation } from '../../core/commands/invocation.js';
import { readLocalPlugins, readPluginAt } from '../../core/commands/local-plugins.js';
import { tell } from '../../core/commands/output.js';
import type { Settings } from '../../core/config/settings.js';
import { pluginWithSameName, readCatalog, requireReplaces } from '../../core/plugins/catalog.js';
import type { PluginPackage } from '../../core/plugins/catalog.js';
import { activate, idOf, installedPlugins, newVersionDirectory } from '../../core/plugins/installed.js';
import { isAdapter, isMachine } from '../../core/plugins/plugin-loader.js';
import { forgetReports, storeReport } from '../../core/plugins/report-store.js';
import { fetchPackage } from '../../system/npm.js';
import { ConformanceRunner } from '../conformance-runner.js';
import { failedCore, hasFailure, summaryOf } from '../report-wording.js';

/**
 * Throws unless `plugin` may replace the plugin that has its name, and returns that plugin if there is one. Any version
 * may replace an added copy of the same package; every other plugin needs a newer version.
 */
function requireReplaceable(
  plugin: PluginPackage,
  { pluginSources }: Settings,
  stateRoot: string,
): PluginPackage | undefined {
  const earlier = installedPlugins(stateRoot).find(({ id }) => id === idOf(plugin.manifest));
  const inUse = pluginWithSameName(readCatalog(pluginSources), plugin);
  const existing = pluginWithSameName(
    readCatalog(pluginSources.filter(({ specifier }) => specifier !== earlier?.directory)),
    plugin,
  );
  try {
    if (inUse && inUse.packageName !== plugin.packageName) requireReplaces(plugin, inUse);
    if (existing) requireReplaces(plugin, existing);
    return inUse;
  } catch (error) {
    const remedy = 'Give it another name or a higher version, or take the other away; `crewd plugin list` shows it.';
    throw new CrewError(`${plugin.packageName} was not added: ${messageOf(error)}`, remedy);
  }
}

export async function add(invocation: Invocation): Promise<number> {
  const {
    paths,
    args: [spec],
  } = invocation;
  const { settings, catalog } = readLocalPlugins(paths);
  const runner = new ConformanceRunner({ paths, settings, way: { mode: 'fixture' }, isQuiet: true });
  const prefix = newVersionDirectory(paths.stateRoot);
  let isAdded = false;
  try {
    tell(`installing ${spec}`, 'dim');
    const plugin = readPluginAt(await fetchPackage(spec!, prefix, { signal: runner.interrupted }), spec!, catalog);
    const { packageName, version, manifest, directory } = plugin;
    if (manifest.kind === 'adapter' && manifest.isBase)
      throw new CrewError(
        `${packageName} is a base, which cannot be proven alone`,
        'List it under "plugins" in crew.json.',
      );
    const replaced = requireReplaceable(plugin, settings, paths.stateRoot);
    const report = isAdapter(plugin)
      ? await runner.adapter(plugin)
      : isMachine(plugin)
        ? await runner.machine(plugin, false)
        : await runner.display(plugin as PluginPackage<DisplayManifest>, false);
    const core = failedCore(report);
    if (replaced && core.length > 0) {
      const cause = `${packageName} ${version} was not added: it failed ${core.join(', ')}, and could not be used`;
      throw new CrewError(cause, `Version ${replaced.version} stays in use.`);
    }
    forgetReports(paths.stateRoot, plugin);
    storeReport(paths.stateRoot, plugin, report);
    activate(paths.stateRoot, { id: idOf(manifest), directory });
    isAdded = true;
    const instead = replaced ? `, in place of the ${replaced.origin} ${replaced.version}` : '';
    invocation.report(
      [report],
      `added the ${manifest.kind} ${manifest.name} (${packageName} ${version})${instead}: ${summaryOf(report)}`,
    );
    const skipped = report.scenarios.find(({ outcome }) => outcome === 'skipped');
    if (skipped && report.error === undefined) tell(`${skipped.name} was skipped: ${skipped.detail}`, 'yellow');
    if (core.length > 0) tell(`crewd: it will not be used, because it failed ${core.join(', ')}`, 'red');
    return hasFailure(report) ? 1 : 0;
  } finally {
    if (!isAdded) rmSync(prefix, { recursive: true, force: true });
  }
}
