import { messageOf } from '@crewd/protocol';
import type { AdapterReport } from '@crewd/protocol';
import { PartialFail, Skip } from '../context/checks.js';
import { ScenarioContext } from '../context/scenario-context.js';
import type { Scenario, ScenarioContextOptions } from '../context/scenario-context.js';
import type { Candidate, Installation } from '../context/test-daemon.js';
import type { VendorDriver } from '../context/vendor-driver.js';

const TICK_MS = 100;

export interface RunnerOptions {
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
  /** `fail` ends the scenario from outside it. */
  createDriver(fail: (cause: string) => void): VendorDriver;
  timeoutMs: number;
}

/** Runs a scenario to its end, then cancels what it left running. */
export async function runScenario(scenario: Scenario, options: ScenarioRunOptions): Promise<string> {
  const { daemon, timeoutMs, signal } = options;
  signal.throwIfAborted();
  const finished = new AbortController();
  const fail = (cause: string): void => finished.abort(new Error(cause));
  const driver = options.createDriver(fail);
  const context = new ScenarioContext({ ...options, driver, signal: finished.signal });
  // Count ticks instead of reading the clock, so that time in which this process was suspended or starved is left out.
  let waitedMs = 0;
  const timer = setInterval(() => {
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
    return await Promise.race([scenario.run(context), failed]);
  } finally {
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
    return result('pass', await run());
  } catch (error) {
    if (error instanceof Skip) return result('skipped', error.message);
    return {
      ...result('fail', messageOf(error)),
      downgrades: error instanceof PartialFail ? error.downgrades : scenario.downgrades,
    };
  }
}
