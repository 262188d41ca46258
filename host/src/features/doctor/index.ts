import { loadSettings } from '../../core/config/settings.js';
import type { Check, CheckContext, Feature } from '../../core/feature.js';
import { readCatalog } from '../../core/plugins/catalog.js';
import { adaptersIn } from '../../core/plugins/plugin-loader.js';
import { databaseConnectivity, staleRuns, staleWorkspaces } from './journal-checks.js';
import * as machine from './machine-checks.js';
import { adapterAvailable, displayAvailable, pluginsLoad } from './plugin-checks.js';

export { examine } from './doctor.js';

/** The checks of the machine and of core. */
function doctorChecks({ paths, files, shown }: CheckContext): Record<string, Check> {
  const adapters = adaptersIn(readCatalog(shown.pluginSources));
  return {
    database_connectivity: databaseConnectivity,
    configuration_valid: () => `up to ${loadSettings(paths, files).config.limits.maxConcurrentWorkers} workers at once`,
    state_dir_writable: machine.stateDirWritable,
    platform_supported: machine.platformSupported,
    binary_integrity: machine.binaryIntegrity,
    native_modules: machine.nativeModules,
    pty_available: machine.ptyAvailable,
    socket_permissions: machine.socketPermissions,
    schema_compatibility: machine.schemaCompatibility,
    plugins_load: pluginsLoad,
    ...Object.fromEntries(
      adapters.map((plugin) => [`adapter_${plugin.manifest.name}_available`, adapterAvailable(plugin)]),
    ),
    display_available: displayAvailable,
    disk_space: machine.diskSpace,
    stale_workspaces: staleWorkspaces,
    stale_runs: staleRuns,
  };
}

/** `crewd doctor`, which runs every feature's checks. */
export const DOCTOR: Feature = { name: 'doctor', doctorChecks };
