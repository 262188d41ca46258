import { costOf, FINAL_STATES, WAITING_STATES } from '@crewd/protocol';
import type { FinalState, Run, RunState, SettledOutcome } from '@crewd/protocol';

const FROM_ACTIVE: readonly RunState[] = ['working', ...WAITING_STATES, ...FINAL_STATES];

const NEXT_STATES: Record<RunState, readonly RunState[]> = {
  queued: ['starting', 'failed', 'cancelled'],
  starting: ['working', 'failed', 'cancelled', 'lost'],
  working: FROM_ACTIVE,
  waitingUser: FROM_ACTIVE,
  waitingPeer: FROM_ACTIVE,
  paused: FROM_ACTIVE,
  succeeded: [],
  failed: [],
  cancelled: [],
  lost: [],
};

export function canMove(from: RunState, to: RunState): boolean {
  return from !== to && NEXT_STATES[from].includes(to);
}

export function hasOpenTurn({ turns, flags }: Pick<Run, 'turns' | 'flags'>): boolean {
  return turns > 0 && !flags.turnSettled;
}

export function tokensUsed({ usage }: Pick<Run, 'usage'>): number {
  return (usage.inputTokens ?? 0) + (usage.outputTokens ?? 0);
}

export function isOverTokens(run: Pick<Run, 'usage' | 'tokenLimit'>): boolean {
  return run.tokenLimit !== null && tokensUsed(run) > run.tokenLimit;
}

/** Whether the run has used tokens for which there is neither a stated cost nor an estimate. */
export function hasUnknownCost(run: Pick<Run, 'usage' | 'estimatedUsd'>): boolean {
  return tokensUsed(run) > 0 && costOf(run) === null;
}

/** Rounds a sum, since sums of fractions drift. No vendor prices more finely. */
export function roundUsd(usd: number): number {
  return Number(usd.toFixed(10));
}

export interface ExitFacts {
  exitCode: number | null;
  signal: string | null;
  turns: number;
  /** Null while the last turn is open. */
  lastOutcome: SettledOutcome | null;
}

/** How a run ends when its vendor exits by itself. */
export function judgeExit({ exitCode, signal, turns, lastOutcome }: ExitFacts): { state: FinalState; reason: string } {
  const failed = (reason: string): { state: FinalState; reason: string } => ({ state: 'failed', reason });
  if (signal !== null) return failed(`the worker was ended by ${signal}`);
  if (exitCode === null) return { state: 'lost', reason: "the worker's keeper died, so its outcome is unknown" };
  if (exitCode !== 0) return failed(`the worker exited with status ${exitCode}`);
  if (turns === 0) return failed('the worker exited before it received a prompt');
  if (lastOutcome === null) return failed('the worker exited in the middle of a turn');
  if (lastOutcome === 'unreadable') return failed('the worker exited after a turn that could not be read');
  if (lastOutcome === 'apiError' || lastOutcome === 'quota') return failed('the worker exited after an API error');
  return { state: 'succeeded', reason: 'the worker exited cleanly' };
}
