import { messageOf, narrowCapabilities } from '@crewd/protocol';
import type { AdapterReport } from '@crewd/protocol';
import { Skip, SkipAll } from '../context/checks.js';
import type { Scenario } from '../context/scenario-context.js';
import type { Candidate } from '../context/test-daemon.js';
import { SCENARIOS } from '../scenarios/index.js';
import { setupScenarios } from '../scenarios/user-setup.js';
import { AccountRunner, ScriptedRunner } from './live-runners.js';
import { ReplayRunner } from './replay-runner.js';
import { scoreScenario } from './scenario-runner.js';
import type { RunnerOptions, ScenarioResult, ScenarioRunner } from './scenario-runner.js';

/** What the scenarios run on: recordings, the real vendor with the scripted model, or the user's own account. */
export type RunMode =
  | { mode: 'fixture' }
  | { mode: 'live'; model: 'scripted'; records: boolean }
  | { mode: 'live'; model: 'vendor'; directory: string };

export interface ProveAdapterOptions extends RunnerOptions {
  way: RunMode;
  /**
   * `only` names the scenarios to run, and `onlySetups` the set-ups or `all`. If both are empty, everything runs that
   * the run mode allows.
   */
  only: string[];
  onlySetups: string[];
  /** Runs `work` when the caller's concurrency limit allows. */
  schedule: <Value>(work: () => Promise<Value>) => Promise<Value>;
  onResult(result: ScenarioResult): void;
}

function createRunner({ way: runMode, ...options }: ProveAdapterOptions): ScenarioRunner {
  if (runMode.mode === 'fixture') return new ReplayRunner(options);
  return runMode.model === 'scripted'
    ? new ScriptedRunner(options, runMode.records)
    : new AccountRunner(options, runMode.directory);
}

/** Builds an adapter's report from its results. `error` is the reason why the remaining scenarios did not run. */
export function adapterReport(
  { packageName, version: pluginVersion, manifest }: Pick<Candidate, 'packageName' | 'version' | 'manifest'>,
  runMode: RunMode,
  { version, scenarios, setups, error }: Pick<AdapterReport, 'version' | 'scenarios' | 'setups' | 'error'>,
): AdapterReport {
  return {
    adapter: `${manifest.name}-tui`,
    plugin: { name: packageName, version: pluginVersion },
    mode: runMode.mode,
    ...(runMode.mode === 'live' && { model: runMode.model }),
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

export async function proveAdapter(options: ProveAdapterOptions): Promise<AdapterReport> {
  const { candidate, way: runMode, only, onlySetups, schedule, signal } = options;
  const runner = createRunner(options);
  let error: string | undefined;
  const version = await schedule(async () => {
    if (runMode.mode === 'live' && process.env.CREW_DISABLE_VENDOR_CLI === '1')
      throw new Skip('CREW_DISABLE_VENDOR_CLI is 1');
    return runner.prepare();
  }).catch((cause: unknown) => {
    error = messageOf(cause);
    return null;
  });
  const run = async (scenario: Scenario): Promise<ScenarioResult> => {
    const result = await scoreScenario(scenario, async () => {
      if (error !== undefined) throw new Skip(error);
      return runner.run(scenario).catch((cause: unknown) => {
        if (cause instanceof SkipAll) error = cause.message;
        throw cause;
      });
    });
    if (!signal.aborted) options.onResult(result);
    return result;
  };
  const runsAll = only.length === 0 && onlySetups.length === 0;
  const chosen = SCENARIOS.filter(({ name }) => runsAll || only.includes(name));
  const canTrySetups = runMode.mode === 'live' && runMode.model === 'scripted' && !runMode.records;
  const chosenSetups = (canTrySetups ? setupScenarios(candidate.adapter) : []).filter(
    ({ name }) => runsAll || onlySetups.includes('all') || onlySetups.includes(name),
  );
  const exclusiveResults = new Map<Scenario, ScenarioResult>();
  for (const scenario of chosen.filter(({ endsDaemon }) => endsDaemon))
    exclusiveResults.set(scenario, await schedule(() => run(scenario)));
  const scenarios = await Promise.all(
    chosen.map(async (scenario) => exclusiveResults.get(scenario) ?? schedule(() => run(scenario))),
  );
  const setups = await Promise.all(
    chosenSetups.map(async (scenario) => {
      const { downgrades: _none, ...result } = await schedule(() => run(scenario));
      return result;
    }),
  );
  await runner.dispose();
  signal.throwIfAborted();
  return adapterReport(candidate, runMode, { version, scenarios, setups, error });
}
