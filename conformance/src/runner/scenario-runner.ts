import { messageOf } from '@crewd/protocol';
import type { AdapterReport } from '@crewd/protocol';
import { NOT_DECLARED, PartialFail, Skip } from '../context/checks.js';
import { ScenarioContext } from '../context/scenario-context.js';
import type { Scenario, ScenarioContextOptions } from '../context/scenario-context.js';
import type { Candidate, Installation } from '../context/test-daemon.js';
import type { VendorDriver } from '../context/vendor-driver.js';
import { writeTraceLog } from './trace-log.js';

const TICK_MS = 100;

/** Aids for an adapter's author. */
export interface Debugging {
  traceDirectory?: string;
  keepsFailed?: boolean;
  timeoutMs?: number;
}

export interface RunnerOptions {
  debugging?: Debugging;
  installation: Installation;
  candidate: Candidate;
  /** Aborts when the user interrupts the command. */
  signal: AbortSignal;
}

/** Runs one adapter's scenarios in one `RunMode`. */
export interface ScenarioRunner {
  /** Resolves with the vendor's version. Rejects with a `Skip` if no scenario can run. */
  prepare(): Promise<string | null>;
  /** Resolves with the scenario's detail text. */
  run(scenario: Scenario): Promise<string>;
  dispose(): Promise<void>;
}

export type ScenarioResult = AdapterReport['scenarios'][number];

export interface ScenarioRunOptions extends Omit<ScenarioContextOptions, 'driver'> {
  debugging?: Debugging;
  /** `fail` ends the scenario from outside it. */
  createDriver(fail: (cause: string) => void): VendorDriver;
  timeoutMs: number;
}

/** Runs a scenario to its end, then cancels what it left running. */
export async function runScenario(scenario: Scenario, options: ScenarioRunOptions): Promise<string> {
  const { daemon, signal, candidate, debugging = {} } = options;
  const { timeoutMs = options.timeoutMs, traceDirectory, keepsFailed } = debugging;
  signal.throwIfAborted();
  const finished = new AbortController();
  const fail = (cause: string): void => finished.abort(new Error(cause));
  const driver = options.createDriver(fail);
  const context = new ScenarioContext({ ...options, driver, signal: finished.signal });
  // Count ticks instead of reading the clock, so that time in which this process was suspended or starved is left out.
  let waitedMs = 0;
  const findPluginFailure = (): string | undefined =>
    driver
      .traces()
      .flat()
      .find((line) => line.kind === 'pluginFailed')?.detail;
  const timer = setInterval(() => {
    const failure = findPluginFailure();
    if (failure !== undefined) fail(failure);
    if ((waitedMs += TICK_MS) < timeoutMs) return;
    const replay = driver.waitingFor();
    fail(
      `it waited ${timeoutMs / 1000} s for ${context.waitingFor}${replay ? `, while the recording waited for ${replay}` : ''}`,
    );
  }, TICK_MS);
  const interrupt = (): void => finished.abort(signal.reason);
  signal.addEventListener('abort', interrupt);
  try {
    const failed = new Promise<never>((_resolve, reject) =>
      finished.signal.addEventListener('abort', () => reject(finished.signal.reason as Error)),
    );
    const detail = await Promise.race([scenario.run(context), failed]);
    driver.checkReplay();
    const failure = findPluginFailure();
    if (failure !== undefined) throw new Error(failure);
    return detail;
  } catch (error) {
    if (!(error instanceof Error) || error instanceof Skip || signal.aborted) throw error;
    // Whatever else went wrong followed from the plugin's own error.
    error.message = findPluginFailure() ?? error.message;
    if (keepsFailed) error.message += `\nIts sandbox is kept: ${daemon.project.root}`;
    daemon.project.isKept ||= keepsFailed === true;
    throw error;
  } finally {
    if (traceDirectory !== undefined)
      writeTraceLog(traceDirectory, `${candidate.manifest.name}-${scenario.name}`, driver.traces());
    clearInterval(timer);
    signal.removeEventListener('abort', interrupt);
    finished.abort();
    await Promise.allSettled(context.runIds.map((runId) => daemon.client.call('run/cancel', { runId })));
    driver.close();
  }
}

/** Times `run`, and turns its value or its error into a pass, a skip or a fail. */
export async function scoreScenario(
  scenario: Pick<Scenario, 'name' | 'downgrades'>,
  run: () => Promise<string>,
): Promise<ScenarioResult> {
  const startedAt = Date.now();
  const result = (outcome: ScenarioResult['outcome'], detail: string): ScenarioResult => ({
    name: scenario.name,
    outcome,
    passed: outcome === 'pass',
    detail,
    durationMs: Date.now() - startedAt,
    core: scenario.downgrades === undefined,
  });
  try {
    const detail = await run();
    return { ...result('pass', detail), ...(detail.startsWith(NOT_DECLARED) && { untried: true }) };
  } catch (error) {
    if (error instanceof Skip) return result('skipped', error.message);
    return {
      ...result('fail', messageOf(error)),
      downgrades: error instanceof PartialFail ? error.downgrades : scenario.downgrades,
    };
  }
}
