// Divides a run's totals among the times at which it spent them.
import type { EventPayload, Run, Usage } from '@crewd/protocol';
import { tokensUsed } from '../../core/runs/state-machine.js';

export const AMOUNTS = ['inputTokens', 'cachedInputTokens', 'outputTokens', 'usd'] as const;
export type Amounts = Record<(typeof AMOUNTS)[number], number>;
export type Spent = Amounts & { at: string };

export function amountsOf({ inputTokens, cachedInputTokens, outputTokens }: Usage, usd: number): Amounts {
  return {
    inputTokens: inputTokens ?? 0,
    cachedInputTokens: cachedInputTokens ?? 0,
    outputTokens: outputTokens ?? 0,
    usd,
  };
}

/**
 * Turns a run's reports, which are totals so far, into increments that add up to its tokens and to `totalUsd`. If a
 * total was later revised down, as when a stated cost replaces an estimate, the earlier increments shrink.
 */
export function incrementsOf(
  run: Run,
  totalUsd: number,
  reports: { at: string; totals: EventPayload<'adapterUsageEvent'> }[],
): Spent[] {
  const increments: Spent[] = [];
  const left = amountsOf(run.usage, totalUsd);
  for (let index = reports.length - 1; index >= 0; index--) {
    const before = reports[index - 1]?.totals;
    // A report that had no cost at the time gets the share of the cost that it has of the tokens.
    const share = before ? tokensUsed({ usage: before }) / (tokensUsed(run) || 1) : 0;
    const earlier = before && amountsOf(before, before.costUsd ?? before.estimatedUsd ?? share * totalUsd);
    const increment = { ...left, at: reports[index]!.at };
    for (const amount of AMOUNTS) {
      left[amount] = Math.min(left[amount], earlier?.[amount] ?? 0);
      increment[amount] -= left[amount];
    }
    if (AMOUNTS.some((amount) => increment[amount] > 0)) increments.push(increment);
  }
  return increments;
}
