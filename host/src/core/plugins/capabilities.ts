import { narrowCapabilities, RpcError } from '@crewd/protocol';
import type { AdapterConfig, Narrowed, PermissionMode } from '@crewd/protocol';
import type { AdapterCapabilities, AdapterManifest, Vendor } from '@crewd/protocol/plugin';
import type { PluginPackage } from './catalog.js';
import { scenarioResultsIn, storedReports } from './report-store.js';

/** What an adapter may be asked to do: what it declares, less what conformance has disproved. Plain JSON. */
export interface EffectiveCapabilities extends Narrowed {
  adapter: string;
}

function afterConformance(adapter: string): string {
  return `\`crewd conformance --adapter ${adapter}\` with --fixture, or with --live --scripted, tries it again. Update its plugin, or set adapters.${adapter}.ignoreConformance in crew.json.`;
}

/** Refuses an operation that needs one of these values of a capability. */
export function requireCapability<Name extends keyof AdapterCapabilities>(
  { adapter, capabilities, disprovedBy }: EffectiveCapabilities,
  capability: Name,
  values: AdapterCapabilities[Name][],
  to: string,
): void {
  if (values.includes(capabilities[capability])) return;
  const scenario = disprovedBy[capability];
  const why = scenario ? `, because it failed the scenario ${scenario}` : '';
  throw new RpcError(
    'capability_unsupported',
    `capability_unsupported: adapter ${adapter} cannot ${to} (${capability}: ${capabilities[capability]}${why})`,
    scenario ? afterConformance(adapter) : 'Use an adapter that can.',
    { capability, scenario },
  );
}

/**
 * Gives an adapter's effective capabilities, or refuses it if it failed a core scenario. The vendor is asked for its
 * version only if a report has a failure.
 */
export async function effectiveCapabilitiesOf(
  stateRoot: string,
  plugin: PluginPackage<AdapterManifest>,
  { ignoreConformance }: AdapterConfig,
  vendorVersion: () => Promise<string | null>,
): Promise<EffectiveCapabilities> {
  const { name: adapter, capabilities: declared } = plugin.manifest;
  const reports = ignoreConformance ? [] : storedReports(stateRoot, plugin);
  const hasFailed = reports.some(({ scenarios }) => scenarios.some(({ outcome }) => outcome === 'fail'));
  const findings = hasFailed ? scenarioResultsIn(reports, await vendorVersion()) : [];
  const fatal = findings.find(({ core, outcome }) => core && outcome === 'fail');
  if (!fatal) return { adapter, ...narrowCapabilities(declared, findings) };
  const cause = `capability_unsupported: adapter ${adapter} failed the core scenario ${fatal.name}: ${fatal.detail.split('\n')[0]}`;
  throw new RpcError('conformance_failed', cause, afterConformance(adapter), { scenario: fatal.name });
}

/** Refuses a run whose limits the adapter could not keep. */
export function requireFitFor(
  effective: EffectiveCapabilities,
  { permissionModes }: Vendor,
  run: {
    permissionMode: PermissionMode;
    subagents: AdapterConfig['subagents'];
    tokenLimit: number | null;
    costLimitUsd?: number;
  },
): void {
  if (permissionModes && !permissionModes.includes(run.permissionMode)) {
    const cause = `capability_unsupported: adapter ${effective.adapter} has no permission mode ${run.permissionMode}`;
    throw new RpcError('capability_unsupported', cause, `Use one of ${permissionModes.join(', ')}.`);
  }
  if (run.permissionMode !== 'readonly') {
    requireCapability(effective, 'workspaceControl', ['write'], 'run except with --permission readonly');
  }
  if (run.subagents !== 'allow') requireCapability(effective, 'nested', ['observable'], 'keep a rule on subagents');
  if (run.tokenLimit !== null) requireCapability(effective, 'usage', ['perTurn'], 'keep limits.maxTokensPerRun');
  if (run.costLimitUsd !== undefined) requireCapability(effective, 'usage', ['perTurn'], 'keep limits.maxCostPerRun');
}
