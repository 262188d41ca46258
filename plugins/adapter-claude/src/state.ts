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
  /** The time of the latest entry that was read. A transcript that moves is read again from its start. */
  readThrough?: number;
}

export interface Keys {
  submit: string;
  interrupt: string;
}

/** A worker that an earlier version launched has none of the optional keys, and has its prompts pasted. */
export interface State {
  launchedAt: number;
  delivery?: {
    via: 'undecided' | 'channel' | 'paste';
    /** Set for a launch without the hooks module. */
    whyNoModule: string | null;
    /** Set if prompts cannot be pasted. */
    obstacle: string | null;
    /** Whether only the module keeps a readonly run from writing. */
    needsModule: boolean;
  };
  /** Whether the next prompt must be typed although the module runs, as after a person's Esc. */
  needsTyping?: boolean;
  keys?: Keys;
  /** The current session's, as the latest hook gave it. `namedAt` is when the first hook ran. */
  transcript?: { sessionId: string; path: string; pid: string; namedAt: number };
  /** When a pasted prompt's hooks began to run, until it is received or refused. */
  submittedAt?: number | null;
  /** What the hooks module says that Claude Code waits for from a person. */
  waitingFor?: string | null;
  /** The workflows that run in the background. The hooks module names them, and a transcript only counts them. */
  workflows?: string[];
  hasWorkflow?: boolean;
  /** By id, which is also the tag of the transcript. A person's `/clear` or `/resume` adds one. */
  sessions: Record<string, Session>;
  /** The open turn. `hasAnswer`: its last message was a final one. */
  turn: { startedAt: number; hasAnswer: boolean; hasOutput: boolean; wasTyped?: boolean } | null;
  /** When the Stop or StopFailure hook last ran. */
  stoppedAt: number;
  /** Since when the status file, or the hooks module, has said idle. */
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

export function openTurn(state: State, at: number): void {
  state.turn ??= { startedAt: at, hasAnswer: false, hasOutput: false };
  state.turn.hasAnswer = false;
}

/** Reported only with the main agent's next move, so that the host cannot take the gap before it for the turn's end. */
export function reportStoppedAgents(state: State): Observation[] {
  return state.stoppedAgents.splice(0).map((id) => ({ type: 'subagentEnded', id }));
}

export function endTurn(
  state: State,
  at: number,
  ending: { outcome: TurnOutcome; detail?: string; promptRestored?: boolean; resetsAt?: number },
): Observation[] {
  state.turn = null;
  // A daemon that is catching up may already hold a later turn's request.
  return [
    ...closeAsks(state, (ask) => ask.agentId === null && ask.at <= at),
    ...reportStoppedAgents(state),
    { type: 'turnEnded', ...ending },
  ];
}
