export interface Keys {
  submit: string;
  interrupt: string;
}

/** What is known of a worker that runs on its private app-server. */
export interface ChannelState {
  /** Whether the TUI has opened a conversation, which it does only after its start-up dialogs. */
  hasThread: boolean;
  /** The main agent's running turn. */
  turnId: string | null;
  /** The message that the server has been sent, and has not taken. */
  sentId: string | null;
  /** Whether a command that a person began with `!` is running. Codex starts no turn until it ends. */
  runsOwnCommand?: boolean;
  /** For each thread, its token total when that was last reported. */
  totals: Record<string, number>;
  /** The turn of each tool call that has started and not ended. */
  tools: Record<string, string>;
}

/** A worker that was launched by version 0.1 has none of the optional fields. */
export interface State {
  launchedAt: number;
  /** For each session by id, the time before which its entries are history. */
  sessions: Record<string, number>;
  /** Each subagent's running turn: null until the evidence names that, and false once it has ended. */
  agents: Record<string, string | null | false>;
  /** Whether the main agent is in a turn of its own. */
  isBusy: boolean;
  /** Whether the main agent has dealt with subagents since its last prompt. */
  hasDelegated: boolean;
  /** The open permission requests. */
  asks: { callId: string; turnId: string }[];
  /** Absent when prompts are pasted. */
  channel?: ChannelState;
  /** Why prompts are pasted, in the adapter's own words, until that has been reported. */
  pasteReason?: string;
  /** The user's key bindings, for pasting. */
  keys?: Keys;
  /** Whether the running turn began with a typed prompt that Codex has yet to accept. */
  isPromptPending?: boolean;
  /** When the TUI will have drawn the end of the last turn, until that time has come. */
  drawnAt?: number;
  /** Whether that turn's prompt was refused, which is reported then. */
  isRefused?: boolean;
  /** The model of each rollout's latest turn, by the rollout's tag. */
  models?: Record<string, string>;
  /** When the quota that has run out is renewed. */
  resetsAt?: number;
}
