import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { configLayerPaths, CrewError, messageOf } from '@crewd/protocol';
import type { RuntimePaths } from '@crewd/protocol';
import type { Invocation } from '../../core/commands/invocation.js';
import { errorJson, printJson, table } from '../../core/commands/output.js';
import { defaultConfig, effectiveConfig } from '../../core/config/documents.js';
import { loadSettings } from '../../core/config/settings.js';
import type { Settings } from '../../core/config/settings.js';
import type { Check, CheckContext, CheckFailure, Feature, Impact } from '../../core/feature.js';
import { DISABLED, NOT_INSTALLED } from './plugin-checks.js';

export interface DoctorReport {
  healthy: boolean;
  checks: { name: string; passed: boolean; detail: string; remedy?: string; impact?: Impact }[];
  /** Facts that fail nothing. */
  notes: { name: string; detail: string }[];
  /** Always empty; older clients read it. */
  unresolved_gates: [];
}

async function run([name, check]: [string, Check], context: CheckContext): Promise<DoctorReport['checks'][number]> {
  try {
    return { name, passed: true, detail: await check(context) };
  } catch (error) {
    const { remedy = 'Mend that, or the failed check above it.', impact = 'stopsWork' } =
      error as Partial<CheckFailure>;
    return { name, passed: false, detail: messageOf(error), remedy, impact };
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

/** Runs every feature's checks, and starts no daemon. Rejects only if the config cannot be read at all. */
export async function examine(paths: RuntimePaths, files: string[], features: Feature[]): Promise<DoctorReport> {
  const shown = loadSettings(paths, files, 'show');
  const settings = (): Settings => {
    try {
      return loadSettings(paths, files);
    } catch {
      throw new CrewError('skipped: the config is not valid', 'Mend what configuration_valid names.');
    }
  };
  const context = { paths, env: process.env as Record<string, string>, files, shown, settings };
  const checks = await Promise.all(
    features
      .flatMap((feature) => Object.entries(feature.doctorChecks?.(context) ?? {}))
      .map((entry) => run(entry, context)),
  );
  return { healthy: checks.every(({ passed }) => passed), checks, notes: notesOn(shown, files), unresolved_gates: [] };
}

/** Tells, in one line, the failures that stop work from those that do not. */
function summarize(checks: DoctorReport['checks']): string {
  const named = (wanted: Impact): string[] => checks.flatMap(({ name, impact }) => (impact === wanted ? name : []));
  const adapters = checks.filter(({ name }) => name.startsWith('adapter_'));
  const hasNoVendor = adapters.every(
    ({ impact, detail }) => impact === 'absent' || detail === DISABLED || detail.startsWith(NOT_INSTALLED),
  );
  const [stopping, absent, untidy] = [
    [...named('stopsWork'), ...(hasNoVendor ? ['no vendor is available'] : [])],
    named('absent'),
    named('untidy'),
  ];
  return [
    stopping.length > 0 ? `Stops work: ${stopping.join(', ')}.` : 'Nothing stops work.',
    absent.length > 0 && `Only absent: ${absent.join(', ')}.`,
    untidy.length > 0 && `To tidy up: ${untidy.join(', ')}.`,
  ]
    .filter(Boolean)
    .join(' ');
}

function describeReport({ checks, notes }: DoctorReport): string {
  const rows = checks.flatMap(({ name, passed, detail, remedy }) => [
    [passed ? 'ok' : 'FAIL', name, detail],
    ...(remedy ? [['', '', remedy]] : []),
  ]);
  return `${table([...rows, ...notes.map(({ name, detail }) => ['note', name, detail])])}\n${summarize(checks)}`;
}

export async function doctor(invocation: Invocation): Promise<number> {
  try {
    const { paths } = invocation;
    const named = invocation.list('--config').map((file) => resolve(file));
    const report = await examine(
      paths,
      named.length > 0 ? named : configLayerPaths(process.env, paths.repository),
      await invocation.host.features(),
    );
    invocation.report(report, describeReport(report));
    return report.healthy ? 0 : 1;
  } catch (error) {
    if (invocation.has('--json'))
      printJson({ healthy: false, error: messageOf(error), code: errorJson(error).data.code });
    throw error;
  }
}
