import type { Vendor } from '@crewd/protocol/plugin';
import type { Settings } from '../../core/config/settings.js';
import { namesOf, readCatalog } from '../../core/plugins/catalog.js';
import { adaptersIn, loadAdapter } from '../../core/plugins/plugin-loader.js';
import { locateVendor } from '../../core/plugins/vendor-program.js';

export interface InstalledVendor {
  adapter: string;
  vendor: Vendor;
  /** Undefined if it is not found. */
  program: string | undefined;
}

/** Looks for the vendor of each adapter that is enabled here. It starts none. */
export async function findVendors(
  settings: Settings,
  env: Record<string, string>,
  repository: string,
): Promise<InstalledVendor[]> {
  const found = adaptersIn(readCatalog(settings.pluginSources)).map(async (plugin) => {
    const config = settings.adapter(namesOf(plugin.manifest));
    const loaded = config.enabled ? await loadAdapter(plugin).catch(() => undefined) : undefined;
    if (!loaded) return [];
    return {
      adapter: plugin.manifest.name,
      vendor: loaded.vendor,
      program: locateVendor(loaded.vendor, config, env, repository).program,
    };
  });
  return (await Promise.all(found)).flat();
}
