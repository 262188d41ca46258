import { CrewError } from '@crewd/protocol';
import { callerEnv } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { readLocalPlugins } from '../../core/commands/local-plugins.js';
import { print, table } from '../../core/commands/output.js';
import { namesOf } from '../../core/plugins/catalog.js';
import { deactivate, idOf, installedPlugins } from '../../core/plugins/installed.js';
import { displaysIn, loadDisplay } from '../../core/plugins/plugin-loader.js';
import { scenarioResultsIn, storedReports } from '../../core/plugins/report-store.js';
import { summaryOf } from '../report-wording.js';

export function list(invocation: Invocation): void {
  const { paths } = invocation;
  const { catalog } = readLocalPlugins(paths);
  const plugins = catalog.plugins.map((plugin) => {
    const { manifest, packageName, version, origin, directory } = plugin;
    const reports = storedReports(paths.stateRoot, plugin);
    const scenarios = scenarioResultsIn(reports, reports.at(-1)?.version ?? null);
    const conformance =
      scenarios.length > 0
        ? summaryOf({ scenarios })
        : manifest.kind === 'adapter' && manifest.isBase
          ? 'a base for others'
          : 'unproven';
    return { kind: manifest.kind, name: manifest.name, package: packageName, version, origin, directory, conformance };
  });
  const rows = plugins.map(({ directory: _directory, ...shown }) => Object.values(shown));
  const header = ['KIND', 'NAME', 'PACKAGE', 'VERSION', 'FROM', 'CONFORMANCE'];
  invocation.report({ plugins, problems: catalog.problems }, table([header, ...rows]));
}

export function remove(invocation: Invocation): void {
  const {
    paths,
    args: [name],
  } = invocation;
  const known = readLocalPlugins(paths).catalog.plugins.filter(
    ({ manifest, packageName }) => packageName === name || namesOf(manifest).includes(name!),
  );
  // Also matches by id, because a plugin that fails to load is not in the catalog.
  const ids = [
    name,
    `adapter-${name}`,
    `display-${name}`,
    `machine-${name}`,
    ...known.map(({ manifest }) => idOf(manifest)),
  ];
  const matches = installedPlugins(paths.stateRoot).filter(
    ({ id, directory }) => ids.includes(id) || directory.endsWith(`/node_modules/${name}`),
  );
  if (matches.length > 1)
    throw new CrewError(`"${name}" names several plugins`, `Give one of ${matches.map(({ id }) => id).join(', ')}.`);
  if (matches.length === 0) {
    const remedies = {
      'built-in': 'It is built in; adapters.NAME.enabled turns an adapter off.',
      config: 'Take it out of "plugins" in crew.json.',
    };
    const remedy = known[0]
      ? remedies[known[0].origin as keyof typeof remedies]
      : '`crewd plugin list` shows the plugins.';
    throw new CrewError(`no plugin named "${name}" was added with \`crewd plugin add\``, remedy);
  }
  deactivate(paths.stateRoot, matches[0]!.id);
  print(`removed ${matches[0]!.id}; its live workers go on`);
}

export async function probe(invocation: Invocation): Promise<void> {
  const {
    paths,
    args: [backend],
  } = invocation;
  const displays = displaysIn(readLocalPlugins(paths).catalog);
  const plugin = displays.find(({ manifest }) => manifest.name === backend);
  if (!plugin) {
    const names = displays.map(({ manifest }) => manifest.name).join(', ');
    throw new CrewError(`no display named "${backend}" is installed`, `Use one of ${names}.`, { code: 'not_found' });
  }
  const found = await (await loadDisplay(plugin)).probe({ env: callerEnv() });
  const report = { backend, active: false, version: null, dimensions: null, reason: null, ...found };
  const { available, active, version, dimensions, reason } = report;
  const size = dimensions && `${dimensions.columns}x${dimensions.rows}`;
  const fields = Object.entries({ backend, available, active, version, dimensions: size, reason });
  invocation.report(report, fields.flatMap(([name, value]) => (value === null ? [] : `${name}: ${value}`)).join('\n'));
}
