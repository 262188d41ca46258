import { dirname, resolve } from 'node:path';
import { CrewError, DEFAULT_ADAPTER_CONFIG, DEFAULT_CONFIG, userLayerPath } from '@crewd/protocol';
import type { AdapterConfig, Config, ConfigLayer, RuntimePaths } from '@crewd/protocol';
import { namesOf, readCatalog } from '../plugins/catalog.js';
import type { Catalog, PluginSource } from '../plugins/catalog.js';
import { installedPlugins } from '../plugins/installed.js';
import { readLayer, requireUsable } from './layer-file.js';
import { isSafe } from './safe-keys.js';
import type { Setting } from './safe-keys.js';
import { isProjectLayer, untrustedSettings } from './trust.js';

/** The config layers as they were at one moment. */
export interface Settings {
  config: Config;
  pluginSources: PluginSource[];
  /** An adapter's settings, under any of its names. */
  adapter: (names: readonly string[]) => AdapterConfig;
  /** Says so in words if a value at one of these JSON paths was skipped, because its layer is not trusted. */
  untrusted: (...paths: string[]) => string | undefined;
  /** The entries of `security.patterns` that only an untrusted layer has. They must not hide what a person approves. */
  untrustedPatterns: string[];
  warnings: string[];
}

function merge(config: Config, layer: ConfigLayer): Config {
  const { security, plugins, ...sections } = config;
  const merged = Object.entries(sections).map(([key, section]) => [
    key,
    { ...section, ...layer[key as keyof typeof sections] },
  ]);
  return {
    ...(Object.fromEntries(merged) as typeof sections),
    // Additive, so that no layer can drop another's redaction rules or plugins.
    security: { patterns: [...security.patterns, ...(layer.security?.patterns ?? [])] },
    plugins: [...plugins, ...(layer.plugins ?? [])],
  };
}

interface ReadLayer {
  layer: ConfigLayer;
  base: string;
}

/** The adapters that config describes. The only objects among an adapter's settings are the blocks named after bases. */
function describedIn(read: ReadLayer[]): PluginSource[] {
  const sources = read.flatMap(({ layer }) =>
    Object.entries(layer.adapters ?? {}).flatMap(([name, settings]) =>
      Object.entries(settings).flatMap(([specifier, description]): PluginSource[] =>
        typeof description === 'object' && description !== null && !Array.isArray(description)
          ? [{ specifier, base: '/', origin: 'config', described: { name, description } }]
          : [],
      ),
    ),
  );
  return [...new Map(sources.map((source) => [source.described!.name, source])).values()];
}

function pluginSourcesOf(paths: RuntimePaths, read: ReadLayer[]): PluginSource[] {
  return [
    ...installedPlugins(paths.stateRoot).map(({ directory }): PluginSource => ({
      specifier: directory,
      base: '/',
      origin: 'installed',
    })),
    ...read.flatMap(({ layer, base }) =>
      (layer.plugins ?? []).map((specifier): PluginSource => ({ specifier, base, origin: 'config' })),
    ),
    ...describedIn(read),
  ];
}

function valueAt(holder: unknown, keys: string[]): unknown {
  return keys.reduce((inner, key) => (inner as Record<string, unknown> | undefined)?.[key], holder);
}

/** Finds the settings of a project's layer that need a trust which they lack, given the layers below it. */
function findUnsafe(
  paths: RuntimePaths,
  untrusted: Setting[],
  { layer, base }: ReadLayer,
  below: ReadLayer[],
): Setting[] {
  let catalog: Catalog | undefined;
  // An adapter may be set under one of its names below, and under another here.
  const namesFor = (name: string): readonly string[] => {
    const plugins = untrusted.some(({ kind }) => kind === 'plugins') ? [] : layer.plugins;
    catalog ??= readCatalog(pluginSourcesOf(paths, [...below, { layer: { plugins }, base }]));
    const allNames = catalog.plugins.flatMap(({ manifest }) =>
      manifest.kind === 'adapter' ? [namesOf(manifest)] : [],
    );
    return allNames.find((names) => names.includes(name)) ?? [name];
  };
  return untrusted.filter((setting) => {
    const [section, name, key] = setting.keys;
    const isAdapter = section === 'adapters';
    const places = isAdapter ? namesFor(name!).map((each) => [section, each, key!]) : [setting.keys];
    // The limit on live workers also bounds the busy ones.
    if (setting.kind === 'limits.maxConcurrentWorkers') places.unshift(['limits', 'maxLiveSessions']);
    const set = below.flatMap((each) => places.map((keys) => ({ value: valueAt(each.layer, keys) })));
    const byDefault = isAdapter ? valueAt(DEFAULT_ADAPTER_CONFIG, [key!]) : valueAt(DEFAULT_CONFIG, setting.keys);
    return !isSafe(
      setting,
      set.findLast(({ value }) => value !== undefined),
      byDefault,
    );
  });
}

function reconcileLimits(config: Config, layers: ConfigLayer[], purpose: 'use' | 'show'): Config {
  const { maxConcurrentWorkers, maxLiveSessions } = config.limits;
  if (maxLiveSessions >= maxConcurrentWorkers) return config;
  if (layers.every(({ limits }) => limits?.maxLiveSessions === undefined)) {
    return { ...config, limits: { ...config.limits, maxLiveSessions: maxConcurrentWorkers } };
  }
  if (purpose === 'show') return config;
  throw new CrewError(
    `$.limits.maxLiveSessions (${maxLiveSessions}) is below $.limits.maxConcurrentWorkers (${maxConcurrentWorkers})`,
    'Raise the first or lower the second in crew.json.',
    { code: 'bad_config' },
  );
}

/** Reads the layers, lowest precedence first. Settings that are only to be shown need not be usable. */
export function loadSettings(paths: RuntimePaths, files: readonly string[], purpose: 'use' | 'show' = 'use'): Settings {
  const [read, warnings, skippedIn]: [ReadLayer[], string[], Map<string, string>] = [[], [], new Map<string, string>()];
  const trustedPatterns: string[] = [];
  for (const file of files) {
    const layer = readLayer(file);
    if (purpose === 'use') requireUsable(file, layer);
    const next = { layer, base: dirname(resolve(file)) };
    const isOfProject = isProjectLayer(paths, file);
    let untrusted = isOfProject ? untrustedSettings(paths, file, layer) : [];
    // No trust lets a repository say where its code and its prompts are sent.
    if (isOfProject && layer.machines && file !== userLayerPath(process.env)) {
      if (Object.keys(layer.machines).length > 0)
        warnings.push(`skipped $.machines in ${file}: only your own config can name a machine`);
      delete layer.machines;
      untrusted = untrusted.filter(({ keys }) => keys[0] !== 'machines');
    }
    if (!untrusted.some(({ kind }) => kind === 'security.patterns'))
      trustedPatterns.push(...(layer.security?.patterns ?? []));
    const unsafe = findUnsafe(paths, untrusted, next, read);
    for (const { path, keys } of unsafe) {
      Reflect.deleteProperty(valueAt(layer, keys.slice(0, -1)) as object, keys.at(-1)!);
      skippedIn.set(path, file);
    }
    const skipped = unsafe.map(({ path }) => path).join(', ');
    if (skipped) warnings.push(`skipped ${skipped} in ${file}: read them, then allow them with \`crewd config trust\``);
    read.push(next);
  }

  const layers = read.map(({ layer }) => layer);
  const config = reconcileLimits(layers.reduce(merge, DEFAULT_CONFIG), layers, purpose);
  return {
    config,
    untrustedPatterns: config.security.patterns.filter((pattern) => !trustedPatterns.includes(pattern)),
    pluginSources: pluginSourcesOf(paths, read),
    adapter: (names) =>
      Object.assign(
        { ...DEFAULT_ADAPTER_CONFIG },
        ...layers.flatMap(({ adapters }) => names.map((name) => adapters?.[name])),
      ) as AdapterConfig,
    untrusted: (...wanted) => {
      const path = wanted.find((each) => skippedIn.has(each));
      return path && `${path.slice('$.'.length)} in ${skippedIn.get(path)} is not trusted`;
    },
    warnings,
  };
}
