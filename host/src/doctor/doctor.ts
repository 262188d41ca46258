import { existsSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { CrewError, messageOf } from '@crewd/protocol';
import type { RuntimePaths } from '@crewd/protocol';
import { defaultConfig, effectiveConfig } from '../config/documents.js';
import { loadSettings } from '../config/settings.js';
import type { Settings } from '../config/settings.js';
import { readCatalog } from '../plugins/catalog.js';
import { adaptersIn } from '../plugins/plugin-loader.js';
import type { Check, Patient } from './check.js';
import { databaseConnectivity, staleRuns, staleWorkspaces } from './journal-checks.js';
import * as machine from './machine-checks.js';
import { adapterAvailable, displayAvailable, pluginsLoad } from './plugin-checks.js';

export interface DoctorReport {
  healthy: boolean;
  checks: { name: string; passed: boolean; detail: string; remedy?: string }[];
  /** Facts that fail nothing. */
  notes: { name: string; detail: string }[];
  /** Always empty; older clients read it. */
  unresolved_gates: [];
}

async function run([name, check]: [string, Check], patient: Patient): Promise<DoctorReport['checks'][number]> {
  try {
    return { name, passed: true, detail: await check(patient) };
  } catch (error) {
    const { remedy = 'Mend that, or the failed check above it.' } = error as Partial<CrewError>;
    return { name, passed: false, detail: messageOf(error), remedy };
  }
}

function notesOn(settings: Settings, files: string[]): DoctorReport['notes'] {
  const present = files.filter((file) => existsSync(file));
  const defaults = new Map(Object.entries(defaultConfig(settings)));
  const drifted = Object.entries(effectiveConfig(settings)).flatMap(([key, value]) =>
    isDeepStrictEqual(value, defaults.get(key)) ? [] : key,
  );
  return [
    {
      name: 'config_present',
      detail: [present.join(', ') || 'no crew.json; `crewd config init` writes one', ...settings.warnings].join('; '),
    },
    {
      name: 'config_drift',
      detail: drifted.length > 0 ? `differs from the defaults in ${drifted.join(', ')}` : 'the defaults apply',
    },
  ];
}

/** Rejects only if the config cannot be read at all. It starts no daemon. */
export async function examine(paths: RuntimePaths, files: string[]): Promise<DoctorReport> {
  const shown = loadSettings(paths, files, 'show');
  const settings = (): Settings => {
    try {
      return loadSettings(paths, files);
    } catch {
      throw new CrewError('skipped: the config is not valid', 'Mend what configuration_valid names.');
    }
  };
  const adapters = adaptersIn(readCatalog(shown.pluginSources));
  const catalogue: Record<string, Check> = {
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
  const patient = { paths, env: process.env as Record<string, string>, settings };
  const checks = await Promise.all(Object.entries(catalogue).map((entry) => run(entry, patient)));
  return { healthy: checks.every(({ passed }) => passed), checks, notes: notesOn(shown, files), unresolved_gates: [] };
}
