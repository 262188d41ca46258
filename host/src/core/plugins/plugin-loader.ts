import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type {
  Adapter,
  AdapterManifest,
  Display,
  DisplayManifest,
  Machine,
  MachineManifest,
} from '@crewd/protocol/plugin';
import { namesOf } from './catalog.js';
import type { Catalog, PluginPackage } from './catalog.js';
import { HOST_API } from './host-api.js';
import { LoadedAdapter } from './loaded-adapter.js';
import { LoadedDisplay } from './loaded-display.js';
import { PluginGuard } from './plugin-guard.js';

export function isAdapter(plugin: PluginPackage): plugin is PluginPackage<AdapterManifest> {
  return plugin.manifest.kind === 'adapter' && !plugin.manifest.isBase;
}

export function isDisplay(plugin: PluginPackage): plugin is PluginPackage<DisplayManifest> {
  return plugin.manifest.kind === 'display';
}

export function isMachine(plugin: PluginPackage): plugin is PluginPackage<MachineManifest> {
  return plugin.manifest.kind === 'machine';
}

export function adaptersIn({ plugins }: Catalog): PluginPackage<AdapterManifest>[] {
  return plugins.filter(isAdapter);
}

export function basesIn({ plugins }: Catalog): string[] {
  return plugins.flatMap(({ manifest }) => (manifest.kind === 'adapter' && manifest.isBase ? manifest.name : []));
}

export function findAdapter(catalog: Catalog, name: string): PluginPackage<AdapterManifest> | undefined {
  return adaptersIn(catalog).find(({ manifest }) => namesOf(manifest).includes(name));
}

/** Gives the displays, highest priority first. */
export function displaysIn({ plugins }: Catalog): PluginPackage<DisplayManifest>[] {
  return plugins.filter(isDisplay).toSorted((a, b) => b.manifest.priority - a.manifest.priority);
}

/** Imports a module and calls its factory. Node caches the module, so only the first use is slow. */
async function create(directory: string, entry: string, ...more: unknown[]): Promise<unknown> {
  const { default: factory } = (await import(pathToFileURL(join(directory, entry)).href)) as { default?: unknown };
  if (typeof factory !== 'function') throw new Error('its default export is not a function');
  return (factory as (...args: unknown[]) => unknown)(HOST_API, ...more);
}

function instantiate(plugin: PluginPackage): Promise<unknown> {
  const { directory, manifest, base, description } = plugin;
  return new PluginGuard(plugin).within('loading', async () => {
    const own = description ?? (await create(directory, manifest.entry));
    return base ? create(base.directory, base.entry, own) : own;
  });
}

export async function loadAdapter(plugin: PluginPackage<AdapterManifest>): Promise<LoadedAdapter> {
  return new LoadedAdapter(plugin, (await instantiate(plugin)) as Adapter);
}

export async function loadDisplay(plugin: PluginPackage<DisplayManifest>): Promise<LoadedDisplay> {
  return new LoadedDisplay(plugin, (await instantiate(plugin)) as Display);
}

export async function loadMachine(plugin: PluginPackage<MachineManifest>): Promise<Machine> {
  return (await instantiate(plugin)) as Machine;
}
