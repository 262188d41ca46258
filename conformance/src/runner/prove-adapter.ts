import { messageOf, narrowCapabilities } from '@crewd/protocol';
import type { AdapterReport } from '@crewd/protocol';
import { SCENARIOS } from '../scenarios/index.js';
import type { Scenario } from '../scenarios/scenario.js';
import { setupScenarios } from '../scenarios/user-setup.js';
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
  /** The names of the scenarios to run, and of the set-ups or `all`. With neither, everything runs that `way` allows. */
  only: string[];
  onlySetups: string[];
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
  { version, scenarios, setups, error }: Pick<AdapterReport, 'version' | 'scenarios' | 'setups' | 'error'>,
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
    ...(setups?.length && { setups }),
    passed: error === undefined && [...scenarios, ...(setups ?? [])].every(({ passed }) => passed),
    ...(error !== undefined && { error }),
  };
}

export async function proveAdapter(options: ProofOptions): Promise<AdapterReport> {
  const { candidate, way, only, onlySetups, schedule, signal } = options;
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
  const isWhole = only.length === 0 && onlySetups.length === 0;
  const chosen = SCENARIOS.filter(({ name }) => isWhole || only.includes(name));
  const canTrySetups = way.mode === 'live' && way.model === 'scripted' && !way.records;
  const chosenSetups = (canTrySetups ? setupScenarios(candidate.adapter) : []).filter(
    ({ name }) => isWhole || onlySetups.includes('all') || onlySetups.includes(name),
  );
  const alone = new Map<Scenario, ScenarioResult>();
  for (const scenario of chosen.filter(({ endsDaemon }) => endsDaemon))
    alone.set(scenario, await schedule(() => run(scenario)));
  const scenarios = await Promise.all(
    chosen.map(async (scenario) => alone.get(scenario) ?? schedule(() => run(scenario))),
  );
  const setups = await Promise.all(
    chosenSetups.map(async (scenario) => {
      const { downgrades: _none, ...result } = await schedule(() => run(scenario));
      return result;
    }),
  );
  await method.dispose();
  signal.throwIfAborted();
  return adapterReport(candidate, way, { version, scenarios, setups, error });
}
