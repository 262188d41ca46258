import { CrewError } from '@crewd/protocol';
import { namesOf } from '../../plugins/catalog.js';
import { deactivate, idOf, installedPlugins } from '../../plugins/installed.js';
import { findingsIn, storedReports } from '../../plugins/report-store.js';
import type { Invocation } from '../invocation.js';
import { readLocalPlugins } from '../local-plugins.js';
import { print, table } from '../output.js';
import { scoreOf } from '../report-wording.js';

export function list(invocation: Invocation): void {
  const { paths } = invocation;
  const { catalog } = readLocalPlugins(paths);
  const plugins = catalog.plugins.map((plugin) => {
    const { manifest, packageName, version, origin, directory } = plugin;
    const reports = storedReports(paths.stateRoot, plugin);
    const scenarios = findingsIn(reports, reports.at(-1)?.version ?? null);
    const conformance = scenarios.length > 0 ? scoreOf({ scenarios }) : 'unproven';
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
  // By id too, since one that no longer loads is in no catalog.
  const ids = [name, `adapter-${name}`, `display-${name}`, ...known.map(({ manifest }) => idOf(manifest))];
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
