import { messageOf, narrowCapabilities } from '@crewd/protocol';
import type { AdapterReport } from '@crewd/protocol';
import { SCENARIOS } from '../scenarios/index.js';
import type { Scenario } from '../scenarios/scenario.js';
import type { Candidate } from '../stage/candidate.js';
import { Skip, Wall } from '../stage/verdicts.js';
import { Account } from './account.js';
import type { Method, Setting } from './method.js';
import { Replay } from './replay.js';
import { Scripted } from './scripted.js';
import { judge } from './trial.js';
import type { ScenarioResult } from './trial.js';

export type Way =
  | { mode: 'fixture' }
  | { mode: 'live'; model: 'scripted'; records: boolean }
  | { mode: 'live'; model: 'vendor'; directory: string };

export interface ProofOptions extends Setting {
  way: Way;
  /** The names of the scenarios to run; all of them if empty. */
  only: string[];
  /** Runs a scenario when there is room for it. */
  schedule: <Value>(work: () => Promise<Value>) => Promise<Value>;
  onResult(result: ScenarioResult): void;
}

function methodFor({ way, ...setting }: ProofOptions): Method {
  if (way.mode === 'fixture') return new Replay(setting);
  return way.model === 'scripted' ? new Scripted(setting, way.records) : new Account(setting, way.directory);
}

/** The report on some results. `error` is what kept the others from running. */
export function adapterReport(
  { packageName, version: pluginVersion, manifest }: Pick<Candidate, 'packageName' | 'version' | 'manifest'>,
  way: Way,
  { version, scenarios, error }: Pick<AdapterReport, 'version' | 'scenarios' | 'error'>,
): AdapterReport {
  return {
    adapter: `${manifest.name}-tui`,
    plugin: { name: packageName, version: pluginVersion },
    mode: way.mode,
    ...(way.mode === 'live' && { model: way.model }),
    version,
    createdAt: new Date().toISOString(),
    declaredCapabilities: manifest.capabilities,
    effectiveCapabilities: narrowCapabilities(manifest.capabilities, scenarios).capabilities,
    scenarios,
    passed: error === undefined && scenarios.every(({ passed }) => passed),
    ...(error !== undefined && { error }),
  };
}

export async function proveAdapter(options: ProofOptions): Promise<AdapterReport> {
  const { candidate, way, only, schedule, signal } = options;
  const method = methodFor(options);
  let error: string | undefined;
  const version = await schedule(async () => {
    if (way.mode === 'live' && process.env.CREW_DISABLE_VENDOR_CLI === '1')
      throw new Skip('CREW_DISABLE_VENDOR_CLI is 1');
    return method.prepare();
  }).catch((cause: unknown) => {
    error = messageOf(cause);
    return null;
  });
  const run = async (scenario: Scenario): Promise<ScenarioResult> => {
    const result = await judge(scenario, async () => {
      if (error !== undefined) throw new Skip(error);
      return method.attempt(scenario).catch((cause: unknown) => {
        if (cause instanceof Wall) error = cause.message;
        throw cause;
      });
    });
    if (!signal.aborted) options.onResult(result);
    return result;
  };
  const chosen = SCENARIOS.filter(({ name }) => only.length === 0 || only.includes(name));
  const alone = new Map<Scenario, ScenarioResult>();
  for (const scenario of chosen.filter(({ endsDaemon }) => endsDaemon))
    alone.set(scenario, await schedule(() => run(scenario)));
  const scenarios = await Promise.all(
    chosen.map(async (scenario) => alone.get(scenario) ?? schedule(() => run(scenario))),
  );
  await method.dispose();
  signal.throwIfAborted();
  return adapterReport(candidate, way, { version, scenarios, error });
}
