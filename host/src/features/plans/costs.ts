import { costOf, describeCost } from '@crewd/protocol';
import type { PlanCost, Run } from '@crewd/protocol';
import { roundUsd } from '../../core/runs/state-machine.js';

/** Dollars a million tokens that a budget counts where no price is known. It is high, so that a plan pauses early. */
const ASSUMED_PRICE = { input: 15, cachedInput: 1.5, output: 75 };

export function sumOf(costs: PlanCost[]): PlanCost {
  const known = costs.flatMap(({ usd }) => usd ?? []);
  return {
    usd: known.length > 0 ? roundUsd(known.reduce((sum, usd) => sum + usd)) : null,
    isEstimate: costs.some(({ isEstimate }) => isEstimate),
    unknownRuns: costs.reduce((sum, { unknownRuns }) => sum + unknownRuns, 0),
  };
}

export function costOfRuns(runs: Run[]): PlanCost {
  return sumOf(
    runs.map((run) => {
      const cost = costOf(run);
      return { usd: null, isEstimate: false, ...cost, unknownRuns: Number(!cost && run.turns > 0) };
    }),
  );
}

function assumedUsd({ usage }: Run): number {
  const [input, cached, output] = [usage.inputTokens ?? 0, usage.cachedInputTokens ?? 0, usage.outputTokens ?? 0];
  const uncached = Math.max(input - cached, 0);
  return (uncached * ASSUMED_PRICE.input + cached * ASSUMED_PRICE.cachedInput + output * ASSUMED_PRICE.output) / 1e6;
}

/** What these runs count against a budget. */
export function countedUsdOf(runs: Run[]): number {
  return roundUsd(runs.reduce((sum, run) => sum + (costOf(run)?.usd ?? assumedUsd(run)), 0));
}

export function describeUsd(usd: number): string {
  return describeCost({ usd, isEstimate: false });
}
