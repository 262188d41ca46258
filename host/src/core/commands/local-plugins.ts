import { resolve } from 'node:path';
import { configLayerPaths, CrewError, messageOf } from '@crewd/protocol';
import type { RuntimePaths } from '@crewd/protocol';
import { loadSettings } from '../config/settings.js';
import type { Settings } from '../config/settings.js';
import { readCatalog, readPackage, withBase } from '../plugins/catalog.js';
import type { Catalog, PluginPackage } from '../plugins/catalog.js';
import { warn } from './output.js';

/** The config and the plugins, as a daemon started from here would find them. */
export function readLocalPlugins(paths: RuntimePaths): { settings: Settings; catalog: Catalog } {
  const settings = loadSettings(paths, configLayerPaths(process.env, paths.repository));
  const catalog = readCatalog(settings.pluginSources);
  warn([...settings.warnings, ...catalog.problems]);
  return { settings, catalog };
}

/** Reads the plugin in a directory. `name` is what an error calls the plugin. */
export function readPluginAt(directory: string, name: string, catalog: Catalog): PluginPackage {
  try {
    return withBase(catalog, readPackage({ specifier: resolve(directory), base: '/', origin: 'path' }));
  } catch (error) {
    throw new CrewError(
      `${name} is no usable plugin: ${messageOf(error)}`,
      'docs/plugins.md describes the "crew" block of its package.json.',
    );
  }
}
