import { dirname, resolve } from 'node:path';
import { CrewError, DEFAULT_ADAPTER_CONFIG, DEFAULT_CONFIG } from '@crewd/protocol';
import type { AdapterConfig, Config, ConfigLayer, RuntimePaths } from '@crewd/protocol';
import type { PluginSource } from '../plugins/catalog.js';
import { installedPlugins } from '../plugins/installed.js';
import { readLayer, requireUsable } from './layer-file.js';
import { isNotable, isProjectLayer, isTrusted, splitLayer } from './trust.js';

/** The config layers as they were at one moment. */
export interface Settings {
  config: Config;
  pluginSources: PluginSource[];
  /** An adapter's settings, under any of its names. */
  adapter: (names: readonly string[]) => AdapterConfig;
  /** The JSON paths of the values that were skipped, because their layer is not trusted. */
  untrustedKeys: string[];
  warnings: string[];
}

function merge(config: Config, layer: ConfigLayer): Config {
  return {
    limits: { ...config.limits, ...layer.limits },
    display: { ...config.display, ...layer.display },
    workspace: { ...config.workspace, ...layer.workspace },
    dashboard: { ...config.dashboard, ...layer.dashboard },
    retention: { ...config.retention, ...layer.retention },
    verify: { ...config.verify, ...layer.verify },
    notify: { ...config.notify, ...layer.notify },
    // Additive, so that no layer can drop another's redaction rules or plugins.
    security: { patterns: [...config.security.patterns, ...(layer.security?.patterns ?? [])] },
    plugins: [...config.plugins, ...(layer.plugins ?? [])],
  };
}

interface ReadLayer {
  layer: ConfigLayer;
  base: string;
  isUntrusted?: boolean;
}

function mergeAdapter(
  below: AdapterConfig,
  names: readonly string[],
  { layer, isUntrusted }: ReadLayer,
): AdapterConfig {
  const merged: AdapterConfig = Object.assign({ ...below }, ...names.map((name) => layer.adapters?.[name]));
  return isUntrusted && below.permissionMode === 'readonly' ? { ...merged, permissionMode: 'readonly' } : merged;
}

function reconcileLimits(config: Config, layers: ConfigLayer[]): Config {
  const { maxConcurrentWorkers, maxLiveSessions } = config.limits;
  if (maxLiveSessions >= maxConcurrentWorkers) return config;
  if (layers.every(({ limits }) => limits?.maxLiveSessions === undefined)) {
    return { ...config, limits: { ...config.limits, maxLiveSessions: maxConcurrentWorkers } };
  }
  throw new CrewError(
    `$.limits.maxLiveSessions (${maxLiveSessions}) is below $.limits.maxConcurrentWorkers (${maxConcurrentWorkers})`,
    'Raise the first or lower the second in crew.json.',
  );
}

/** Reads the layers, lowest precedence first. Settings that are only to be shown need not be usable. */
export function loadSettings(paths: RuntimePaths, files: readonly string[], purpose: 'use' | 'show' = 'use'): Settings {
  const [warnings, untrustedKeys]: [string[], string[]] = [[], []];
  const read = files.map((file): ReadLayer => {
    const layer = readLayer(file);
    if (purpose === 'use') requireUsable(file, layer);
    const base = dirname(resolve(file));
    if (!isProjectLayer(paths, file)) return { layer, base };
    const { safe, guarded } = splitLayer(layer);
    if (isTrusted(paths, file, guarded)) return { layer, base };
    const skipped = Object.keys(guarded).filter((path) => isNotable(guarded[path], path));
    untrustedKeys.push(...skipped);
    if (skipped.length > 0)
      warnings.push(`skipped ${skipped.join(', ')} in ${file}: read them, then allow them with \`crewd config trust\``);
    return { layer: safe, base, isUntrusted: true };
  });
  const layers = read.map(({ layer }) => layer);

  return {
    config: reconcileLimits(layers.reduce(merge, DEFAULT_CONFIG), purpose === 'use' ? layers : []),
    pluginSources: [
      ...installedPlugins(paths.stateRoot).map(({ directory }): PluginSource => ({
        specifier: directory,
        base: '/',
        origin: 'installed',
      })),
      ...read.flatMap(({ layer, base }) =>
        (layer.plugins ?? []).map((specifier): PluginSource => ({ specifier, base, origin: 'config' })),
      ),
    ],
    adapter: (names) => read.reduce((merged, layer) => mergeAdapter(merged, names, layer), DEFAULT_ADAPTER_CONFIG),
    untrustedKeys,
    warnings,
  };
}
