import { runDemo } from '@crewd/conformance';
import { readCatalog } from '../../plugins/catalog.js';
import { adaptersIn, loadAdapter } from '../../plugins/plugin-loader.js';
import { INSTALLATION } from '../../system/installation.js';

export async function demo(): Promise<number> {
  const players = await Promise.all(
    adaptersIn(readCatalog([])).map(async (plugin) => ({
      name: plugin.manifest.aliases?.[0] ?? plugin.manifest.name,
      adapter: (await loadAdapter(plugin)).definition,
    })),
  );
  return runDemo({ root: INSTALLATION.root, crewd: INSTALLATION.crewd, players });
}
