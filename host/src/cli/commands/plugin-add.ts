import { rmSync } from 'node:fs';
import { CrewError, messageOf } from '@crewd/protocol';
import type { DisplayManifest } from '@crewd/protocol/plugin';
import type { Settings } from '../../config/settings.js';
import { readCatalog, requireReplaces, rivalOf } from '../../plugins/catalog.js';
import type { PluginPackage } from '../../plugins/catalog.js';
import { activate, idOf, installedPlugins, newVersionDirectory } from '../../plugins/installed.js';
import { isAdapter } from '../../plugins/plugin-loader.js';
import { forgetReports, storeReport } from '../../plugins/report-store.js';
import { fetchPackage } from '../../system/npm.js';
import type { Invocation } from '../invocation.js';
import { readLocalPlugins, readPluginAt } from '../local-plugins.js';
import { tell } from '../output.js';
import { Prover } from '../proving.js';
import { failedCore, hasFail, scoreOf } from '../report-wording.js';

/** An installed plugin gives way to any version of itself; every other only to a newer one. Gives what it replaces. */
function requireRoom(plugin: PluginPackage, { pluginSources }: Settings, stateRoot: string): PluginPackage | undefined {
  const earlier = installedPlugins(stateRoot).find(({ id }) => id === idOf(plugin.manifest));
  const inUse = rivalOf(readCatalog(pluginSources), plugin);
  const rival = rivalOf(readCatalog(pluginSources.filter(({ specifier }) => specifier !== earlier?.directory)), plugin);
  try {
    if (inUse && inUse.packageName !== plugin.packageName) requireReplaces(plugin, inUse);
    if (rival) requireReplaces(plugin, rival);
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
  const { settings } = readLocalPlugins(paths);
  const prover = new Prover({ paths, settings, way: { mode: 'fixture' }, isQuiet: true });
  const prefix = newVersionDirectory(paths.stateRoot);
  let isAdded = false;
  try {
    tell(`installing ${spec}`, 'dim');
    const plugin = readPluginAt(await fetchPackage(spec!, prefix, { signal: prover.interrupted }), spec!);
    const { packageName, version, manifest, directory } = plugin;
    const replaced = requireRoom(plugin, settings, paths.stateRoot);
    const report = isAdapter(plugin)
      ? await prover.adapter(plugin)
      : await prover.display(plugin as PluginPackage<DisplayManifest>, false);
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
      `added the ${manifest.kind} ${manifest.name} (${packageName} ${version})${instead}: ${scoreOf(report)}`,
    );
    const skipped = report.scenarios.find(({ outcome }) => outcome === 'skipped');
    if (skipped && report.error === undefined) tell(`${skipped.name} was skipped: ${skipped.detail}`, 'yellow');
    if (core.length > 0) tell(`crewd: it will not be used, because it failed ${core.join(', ')}`, 'red');
    return hasFail(report) ? 1 : 0;
  } finally {
    if (!isAdded) rmSync(prefix, { recursive: true, force: true });
  }
}
