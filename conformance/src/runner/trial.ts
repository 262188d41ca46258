import { messageOf } from '@crewd/protocol';
import type { AdapterReport } from '@crewd/protocol';
import type { Scenario } from '../scenarios/scenario.js';
import { Stage } from '../stage/stage.js';
import type { StageOptions } from '../stage/stage.js';
import { PartialFail, Skip } from '../stage/verdicts.js';
import type { World } from '../stage/world.js';

const TICK_MS = 100;

export type ScenarioResult = AdapterReport['scenarios'][number];

export interface TrialOptions extends Omit<StageOptions, 'world'> {
  /** `fail` ends the scenario from outside it. */
  makeWorld(fail: (cause: string) => void): World;
  timeoutMs: number;
}

/** Runs a scenario to its end, then cancels what it left running. */
export async function perform(scenario: Scenario, options: TrialOptions): Promise<string> {
  const { venue, timeoutMs, signal } = options;
  signal.throwIfAborted();
  const over = new AbortController();
  const fail = (cause: string): void => over.abort(new Error(cause));
  const world = options.makeWorld(fail);
  const stage = new Stage({ ...options, world, signal: over.signal });
  // In ticks, so that the time for which the machine slept or starved this process does not count.
  let waitedMs = 0;
  const timer = setInterval(() => {
    if ((waitedMs += TICK_MS) < timeoutMs) return;
    const replay = world.holdUp();
    fail(
      `it waited ${timeoutMs / 1000} s for ${stage.waitingFor}${replay ? `, while the recording waited for ${replay}` : ''}`,
    );
  }, TICK_MS);
  const interrupt = (): void => over.abort(signal.reason);
  signal.addEventListener('abort', interrupt);
  try {
    const failed = new Promise<never>((_resolve, reject) =>
      over.signal.addEventListener('abort', () => reject(over.signal.reason as Error)),
    );
    return await Promise.race([scenario.run(stage), failed]);
  } finally {
    clearInterval(timer);
    signal.removeEventListener('abort', interrupt);
    over.abort();
    await Promise.allSettled(stage.runIds.map((runId) => venue.client.call('run/cancel', { runId })));
    world.close();
  }
}

export async function judge(
  scenario: Pick<Scenario, 'name' | 'downgrades'>,
  attempt: () => Promise<string>,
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
    return result('pass', await attempt());
  } catch (error) {
    if (error instanceof Skip) return result('skipped', error.message);
    return {
      ...result('fail', messageOf(error)),
      downgrades: error instanceof PartialFail ? error.downgrades : scenario.downgrades,
    };
  }
}
