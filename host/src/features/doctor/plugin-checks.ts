import { describeDelivery, installHint, messageOf } from '@crewd/protocol';
import type { AdapterManifest } from '@crewd/protocol/plugin';
import { TRUST_REMEDY } from '../../core/config/trust.js';
import { CheckFailure, demand } from '../../core/feature.js';
import type { Check } from '../../core/feature.js';
import { effectiveCapabilitiesOf } from '../../core/plugins/capabilities.js';
import { namesOf, readCatalog } from '../../core/plugins/catalog.js';
import type { PluginPackage } from '../../core/plugins/catalog.js';
import {
  displaysIn,
  isAdapter,
  isDisplay,
  isMachine,
  loadAdapter,
  loadDisplay,
  loadMachine,
} from '../../core/plugins/plugin-loader.js';
import { locateVendor, vendorVersion } from '../../core/plugins/vendor-program.js';
import { requireUsableSetup, workerEnvironment } from '../../core/sessions/vendor-setup.js';
import { describeFallback } from './journal-checks.js';

/** The finding for an adapter that the config turns off. */
export const DISABLED = 'it is disabled';

/** The finding for a built-in adapter that only describes an agent. Lacking it must not fail a set-up that was sound. */
export const NOT_INSTALLED = 'it is not installed';

export const pluginsLoad: Check = async ({ settings }) => {
  const { plugins, problems } = readCatalog(settings().pluginSources);
  const loads = await Promise.allSettled([
    ...plugins.filter(isAdapter).map(loadAdapter),
    ...plugins.filter(isDisplay).map(loadDisplay),
    ...plugins.filter(isMachine).map(loadMachine),
  ]);
  const faults = [...problems, ...loads.flatMap((load) => (load.status === 'rejected' ? messageOf(load.reason) : []))];
  demand(
    faults.length === 0,
    faults.join('; '),
    'Update the plugin, or take it away with `crewd plugin remove` or in crew.json.',
  );
  return `${plugins.length} plugins`;
};

export function adapterAvailable(plugin: PluginPackage<AdapterManifest>): Check {
  return async ({ settings, paths, env }) => {
    const { name } = plugin.manifest;
    const config = settings().adapter(namesOf(plugin.manifest));
    if (!config.enabled) return DISABLED;
    const adapter = await loadAdapter(plugin);
    const { vendor } = adapter;
    const { command, program } = locateVendor(vendor, config, env, paths.repository);
    const remedy = `${installHint(vendor)}, or set adapters.${name}.bin, or set adapters.${name}.enabled to false.`;
    const untrusted = settings().untrusted(...namesOf(plugin.manifest).map((each) => `$.adapters.${each}.bin`));
    demand(program ?? !untrusted, `${vendor.title} was not found as "${command}", and ${untrusted}`, TRUST_REMEDY);
    if (!program && plugin.base && plugin.origin === 'built-in' && config.bin === null)
      return `${NOT_INSTALLED}. ${installHint(vendor)} if you want it`;
    demand(
      program,
      `${vendor.title} was not found as "${command}"`,
      remedy,
      config.bin === null && !plugin.description ? 'absent' : 'stopsWork',
    );
    if (env.CREW_DISABLE_VENDOR_CLI === '1') return `${program}, not started because CREW_DISABLE_VENDOR_CLI is 1`;
    const version = await vendorVersion(program, vendor, env);
    demand(version, `${program} does not start, or tells no version`, remedy);
    await effectiveCapabilitiesOf(paths.stateRoot, plugin, config, () => Promise.resolve(version));
    const { delivery, warnings } = requireUsableSetup(adapter, {
      workspace: paths.repository,
      repository: paths.repository,
      permissionMode: config.permissionMode,
      delivery: config.delivery,
      extraArgs: config.extraArgs,
      env: workerEnvironment(env, [...vendor.variables, ...config.env], vendor.markers ?? []),
    });
    const deliveryNotes = [
      delivery && describeDelivery(delivery),
      delivery?.via === 'channel' && describeFallback(paths, name),
    ];
    return [`${vendor.title} ${version} at ${program}`, ...deliveryNotes, ...warnings].filter(Boolean).join('; ');
  };
}

export const displayAvailable: Check = async ({ settings, env }) => {
  const { pluginSources, config } = settings();
  const { backend } = config.display;
  const wanted = displaysIn(readCatalog(pluginSources)).filter(({ manifest }) =>
    backend === 'auto' ? manifest.capabilities.visible : manifest.name === backend,
  );
  const reasons = wanted.length === 0 ? [`no display named "${backend}" is installed`] : [];
  for (const plugin of wanted) {
    const found = await (await loadDisplay(plugin)).probe({ env });
    if (found.available) return plugin.manifest.name;
    reasons.push(`${plugin.manifest.name}: ${found.reason}`);
  }
  const hidden = displaysIn(readCatalog([])).find(({ manifest }) => !manifest.capabilities.visible)!.manifest.name;
  const remedy = `Start from inside a display, or set display.backend to "${hidden}" and use \`crewd attach\`.`;
  throw new CheckFailure(`workers would get no pane (${reasons.join('; ')})`, remedy, 'absent');
};
