import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { messageOf, PLUGIN_API_VERSION, PLUGIN_API_VERSIONS, systemCodeOf } from '@crewd/protocol';
import type { Manifest } from '@crewd/protocol/plugin';
import { findProblem } from '@crewd/protocol/validate';
import { hashJson } from '../../system/hashes.js';
import { INSTALLATION } from '../../system/installation.js';
import { isInside } from '../../system/private-files.js';
import { decodeText } from '../../system/text.js';
import gt from 'semver/functions/gt.js';
import valid from 'semver/functions/valid.js';
import satisfies from 'semver/functions/satisfies.js';

export interface PluginSource {
  /** A package name or a path. */
  specifier: string;
  /** The directory that the specifier is resolved from. */
  base: string;
  origin: 'built-in' | 'installed' | 'config' | 'path';
  /** For an adapter that config describes: its name and that block. `specifier` is then the name of a base. */
  described?: { name: string; description: object };
}

export interface PluginPackage<Kind extends Manifest = Manifest> {
  packageName: string;
  version: string;
  directory: string;
  origin: PluginSource['origin'];
  manifest: Kind;
  /** The base that makes the adapter, from `description` or else from what the package's entry returns. */
  base?: { directory: string; entry: string };
  description?: object;
}

export interface Catalog {
  plugins: PluginPackage[];
  /** One sentence for each source that cannot be used, naming it. */
  problems: string[];
}

export function namesOf(manifest: Manifest): string[] {
  return [manifest.name, ...(manifest.kind === 'adapter' ? (manifest.aliases ?? []) : [])];
}

function locate({ specifier, base }: PluginSource): string {
  if (specifier.startsWith('~/')) return join(homedir(), specifier.slice(2));
  if (/^\.{0,2}(\/|$)/.test(specifier)) return resolve(base, specifier);
  try {
    return dirname(createRequire(join(base, 'package.json')).resolve(`${specifier}/package.json`));
  } catch (error) {
    const isHidden = systemCodeOf(error) === 'ERR_PACKAGE_PATH_NOT_EXPORTED';
    throw new Error(isHidden ? 'it does not export ./package.json' : `it is not installed under ${base}`, {
      cause: error,
    });
  }
}

const MANIFESTS = new Map<unknown, 'DisplayManifest' | 'MachineManifest'>([
  ['display', 'DisplayManifest'],
  ['machine', 'MachineManifest'],
]);

export function readPackage(source: PluginSource): PluginPackage {
  const directory = locate(source);
  const file = join(directory, 'package.json');
  if (!existsSync(file)) throw new Error(`there is no ${file}`);
  const { name, version, crew } = JSON.parse(decodeText(readFileSync(file))) as Record<string, unknown>;
  if (typeof crew !== 'object' || crew === null) throw new Error(`${file} has no "crew" block`);
  const problem = findProblem(MANIFESTS.get(Reflect.get(crew, 'kind')) ?? 'AdapterManifest', crew);
  if (problem) throw new Error(`in ${file}, $.crew${problem.message.slice(1)}`);

  const manifest = crew as Manifest;
  if (!PLUGIN_API_VERSIONS.some((served) => satisfies(served, manifest.apiVersion))) {
    throw new Error(`it needs plugin API ${manifest.apiVersion}, and this crewd has ${PLUGIN_API_VERSION}`);
  }
  if (!isInside(directory, resolve(directory, manifest.entry))) throw new Error('its entry lies outside the package');
  return {
    packageName: typeof name === 'string' ? name : source.specifier,
    version: typeof version === 'string' ? version : '0.0.0',
    directory,
    origin: source.origin,
    manifest,
  };
}

/** Finds a plugin of the same kind that already has one of this plugin's names. */
export function pluginWithSameName({ plugins }: Catalog, { manifest }: PluginPackage): PluginPackage | undefined {
  const sharesName = (other: Manifest): boolean => namesOf(other).some((name) => namesOf(manifest).includes(name));
  return plugins.find((other) => other.manifest.kind === manifest.kind && sharesName(other.manifest));
}

/** Refuses a plugin whose name is taken, unless it is a newer version of the same package. */
export function requireReplaces(plugin: PluginPackage, rival: PluginPackage): void {
  // Such a built-in came later than the plugins that people may have added for the same vendor.
  if (rival.origin === 'built-in' && rival.base && (plugin.description || plugin.packageName !== rival.packageName))
    return;
  if (plugin.description || plugin.packageName !== rival.packageName)
    throw new Error(`its name is taken by ${rival.packageName}`);
  if (valid(plugin.version) && valid(rival.version) && gt(plugin.version, rival.version)) return;
  throw new Error(`its version ${plugin.version} is no newer than the ${rival.origin} one, ${rival.version}`);
}

function findBase({ plugins }: Catalog, name: string): PluginPackage {
  const base = plugins.find(({ manifest }) => manifest.kind === 'adapter' && manifest.isBase && manifest.name === name);
  if (base) return base;
  throw new Error(`it needs the base ${name}, which is not installed`);
}

/** Adds the base that a package extends, if it names one. */
export function withBase(catalog: Catalog, plugin: PluginPackage): PluginPackage {
  if (plugin.manifest.kind !== 'adapter' || plugin.manifest.extends === undefined) return plugin;
  const { directory, manifest } = findBase(catalog, plugin.manifest.extends);
  return { ...plugin, base: { directory, entry: manifest.entry } };
}

/** Its version follows its description, so that no report outlives an edit. */
function readDescribed(catalog: Catalog, { specifier, described }: PluginSource): PluginPackage {
  const [base, { name, description }] = [findBase(catalog, specifier), described!];
  const manifest = { ...base.manifest, name, isBase: false, extends: specifier };
  const problem = findProblem('AdapterManifest', manifest);
  if (problem) throw new Error(problem.message.replace('$.', 'its '));
  const version = `${base.version}+${hashJson(description).slice(0, 8)}`;
  return { ...base, origin: 'config', version, manifest, description };
}

/** Reads the manifests of the built-in plugins and of the others, in the same way. It runs none of their code. */
export function readCatalog(added: readonly PluginSource[]): Catalog {
  const builtIn = INSTALLATION.builtInPlugins.map((specifier): PluginSource => ({
    specifier,
    base: INSTALLATION.root,
    origin: 'built-in',
  }));
  const catalog: Catalog = { plugins: [], problems: [] };
  for (const source of [...builtIn, ...added]) {
    try {
      const plugin = withBase(catalog, source.described ? readDescribed(catalog, source) : readPackage(source));
      const rival = pluginWithSameName(catalog, plugin);
      if (!source.described && rival?.directory === plugin.directory) continue;
      if (rival) requireReplaces(plugin, rival);
      catalog.plugins.splice(rival ? catalog.plugins.indexOf(rival) : Infinity, 1, plugin);
    } catch (error) {
      const { origin, specifier, described } = source;
      const name = described?.name ?? (origin === 'installed' ? specifier.split('/node_modules/').at(-1)! : specifier);
      catalog.problems.push(`plugin ${name} was not loaded: ${messageOf(error)}`);
    }
  }
  return catalog;
}
