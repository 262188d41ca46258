import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { DEFAULT_ADAPTER_CONFIG, DEFAULT_CONFIG } from '@crewd/protocol';
import type { ConfigLayer } from '@crewd/protocol';
import { namesOf, readCatalog } from '../plugins/catalog.js';
import { adaptersIn } from '../plugins/plugin-loader.js';
import type { Settings } from './settings.js';

/** The whole config, with an entry for each installed adapter. */
export function effectiveConfig(settings: Settings): ConfigLayer {
  const adapters = adaptersIn(readCatalog(settings.pluginSources)).map(
    ({ manifest }) => [manifest.name, settings.adapter(namesOf(manifest))] as const,
  );
  return { ...settings.config, adapters: Object.fromEntries(adapters) };
}

export function defaultConfig({ pluginSources }: Pick<Settings, 'pluginSources'> = { pluginSources: [] }): ConfigLayer {
  return effectiveConfig({
    config: DEFAULT_CONFIG,
    pluginSources,
    adapter: () => DEFAULT_ADAPTER_CONFIG,
    untrusted: () => undefined,
    untrustedPatterns: [],
    warnings: [],
  });
}

export function configSchema(): string {
  return readFileSync(createRequire(import.meta.url).resolve('@crewd/protocol/crew-config.schema.json'), 'utf8');
}
