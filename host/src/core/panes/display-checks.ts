// What is checked before any pane opens.
import { narrowDisplay } from '@crewd/protocol';
import type { DisplayManifest } from '@crewd/protocol/plugin';
import type { PluginPackage } from '../plugins/catalog.js';
import { scenarioResultsIn, storedReports } from '../plugins/report-store.js';

export type DisplayPackage = PluginPackage<DisplayManifest>;

/**
 * Removes the capabilities that conformance has disproved for this version of the display. Throws if a core scenario
 * failed.
 */
export function narrow(stateRoot: string, plugin: DisplayPackage, version: string | undefined): DisplayPackage {
  const findings = scenarioResultsIn(storedReports(stateRoot, plugin), version ?? null);
  const fatal = findings.find(({ core, outcome }) => core && outcome === 'fail');
  const { manifest } = plugin;
  if (fatal)
    throw new Error(
      `it failed the scenario ${fatal.name}; \`crewd conformance --display ${manifest.name}\` tries again`,
    );
  return { ...plugin, manifest: { ...manifest, capabilities: narrowDisplay(manifest.capabilities, findings) } };
}

export function requirePlacement(
  { manifest }: DisplayPackage,
  placement: DisplayManifest['capabilities']['placements'][number] | null,
): void {
  if (placement !== null && !manifest.capabilities.placements.includes(placement))
    throw new Error(`it has no ${placement} placement`);
}
