import { runDemo } from '@crewd/conformance';
import { CrewError } from '@crewd/protocol';
import type { Adapter } from '@crewd/protocol/plugin';
import { readCatalog } from '../../plugins/catalog.js';
import { findAdapter, loadAdapter } from '../../plugins/plugin-loader.js';
import { INSTALLATION } from '../../system/installation.js';

async function builtInAdapter(name: string): Promise<Adapter> {
  const catalog = readCatalog([]);
  const plugin = findAdapter(catalog, name);
  if (!plugin)
    throw new CrewError(`the adapter ${name} is missing: ${catalog.problems.join('; ')}`, 'Install Crew again.');
  return (await loadAdapter(plugin)).definition;
}

export function demo(): Promise<number> {
  return runDemo({ root: INSTALLATION.root, crewd: INSTALLATION.crewd, adapter: builtInAdapter });
}
