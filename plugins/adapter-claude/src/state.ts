import type { Observation, TurnOutcome } from '@crewd/protocol/plugin';

/** A permission request that Claude Code still waits on. */
export interface Ask {
  callId: string;
  /** A digest of the tool and its input. The hook has no tool call id, so this is what ties the two together. */
  call: string;
  at: number;
  agentId: string | null;
}

export interface Session {
  /** Transcript entries from before this are history. */
  since: number;
  /** Whether the transcript has got past its history. */
  isLive: boolean;
  /** What the session had cost in its history. Claude Code states only the running total. */
  earlierCost: number;
}

export interface State {
  launchedAt: number;
  /** By id, which is also the tag of the transcript. A person's `/clear` or `/resume` adds one. */
  sessions: Record<string, Session>;
  /** The open turn. `hasAnswer`: its last message was a final one. */
  turn: { startedAt: number; hasAnswer: boolean; hasOutput: boolean } | null;
  /** When the Stop or StopFailure hook last ran. */
  stoppedAt: number;
  /** Since when the status file has said idle. */
  idleSince: number | null;
  promptAt: number;
  /** When each running subagent started. */
  agents: Record<string, number>;
  /** Subagents that have stopped, and that the main agent has yet to hear of. */
  stoppedAgents: string[];
  asks: Ask[];
  /** The digests of the tool calls in progress, by id. */
  calls: Record<string, string>;
}

export function closeAsks(state: State, isOver: (ask: Ask) => boolean, decision?: 'approve' | 'deny'): Observation[] {
  const closed = state.asks.filter(isOver);
  state.asks = state.asks.filter((ask) => !closed.includes(ask));
  return closed.map(({ callId }) => ({ type: 'approvalClosed', key: callId, ...(decision && { decision }) }));
}

/** Reported only with the main agent's next move, so that the host cannot take the gap before it for the turn's end. */
export function reportStoppedAgents(state: State): Observation[] {
  return state.stoppedAgents.splice(0).map((id) => ({ type: 'subagentEnded', id }));
}

export function endTurn(
  state: State,
  at: number,
  ending: { outcome: TurnOutcome; detail?: string; promptRestored?: boolean },
): Observation[] {
  state.turn = null;
  // A daemon that is catching up may already hold a later turn's request.
  return [
    ...closeAsks(state, (ask) => ask.agentId === null && ask.at <= at),
    ...reportStoppedAgents(state),
    { type: 'turnEnded', ...ending },
  ];
}
