// What the rollout and the app-server tell alike about a turn.
import type { Observation } from '@crewd/protocol/plugin';
import type { State } from './state.js';
import type { LimitWindow } from './wire.js';

export const NOT_TAKEN = 'Codex did not take the prompt';

/** The rollout spells an error's kind in snake case, and the app-server in camel case. */
const QUOTA = /(usage|spend|rate)_?limit|\b429\b/i;
const SIGNED_OUT = /unauthorized|\b401\b/;

/** Keeps the latest reset time among the windows that are used up. Work can go on only after that. */
export function noteLimits(state: State, windows: (LimitWindow | null | undefined)[]): void {
  const times = windows.flatMap((window) => ((window?.usedPercent ?? 0) >= 100 ? (window?.resetsAt ?? []) : []));
  state.resetsAt = times.length > 0 ? Math.max(...times) * 1000 : undefined;
}

export function failedTurn({ resetsAt }: State, kind: unknown, message: string | undefined): Observation {
  const cause = JSON.stringify(kind ?? '');
  const detail = (message ?? cause) + (SIGNED_OUT.test(cause) ? ' (to sign in, run `codex login`)' : '');
  return QUOTA.test(cause)
    ? { type: 'turnEnded', outcome: 'quota', detail, resetsAt }
    : { type: 'turnEnded', outcome: 'apiError', detail };
}

export function closeAsks(state: State, isOver: (ask: State['asks'][number]) => boolean): Observation[] {
  const closed = state.asks.filter(isOver);
  state.asks = state.asks.filter((ask) => !closed.includes(ask));
  return closed.map(({ callId }) => ({ type: 'approvalClosed', key: callId }));
}

/** The main agent can finish its turn before a subagent that it started has given any evidence of its own. */
export function expectSubagents(state: State, ids: (string | undefined)[]): Observation[] {
  const unknown = ids.flatMap((id) => (id && !(id in state.agents) ? id : []));
  for (const id of unknown) state.agents[id] = null;
  return unknown.map((id) => ({ type: 'subagentStarted', id }));
}
