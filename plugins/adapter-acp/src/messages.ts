// What the adapter and its client say to each other.
import type { Decision, PermissionMode, ToolServer } from '@crewd/protocol/plugin';

/** What the client needs to know about its run. Its first argument is the path of a file with this. */
export interface ClientSettings {
  title: string;
  socket: string;
  /** The module that connects to `socket`. */
  helper: string;
  permissionMode: PermissionMode;
  /** The agent's own mode and model to choose. */
  mode: string | null;
  model: string | null;
  resumeSessionId: string | null;
  workerTools: ToolServer | null;
  asksAboutReads: boolean;
  refusePattern?: string;
}

/** A tool call, as far as the agent has told of it. */
export interface Call {
  kind?: string;
  title?: string;
  /** The tool's own name. */
  name?: string;
  input?: unknown;
  /** What it adds in words to a request. */
  note?: string;
  paths?: string[];
  diffs?: { path: string; oldText: string; newText: string }[];
}

export interface Tokens {
  inputTokens?: number;
  outputTokens?: number;
  thoughtTokens?: number;
  cachedReadTokens?: number;
  cachedWriteTokens?: number;
}

export interface TurnEnd {
  stopReason?: string;
  error?: { code?: number; message: string };
  tokens?: Tokens;
  wasCancelled: boolean;
  /** What it said after its last tool call. */
  answer: string;
}

/** From the client. */
export type Report =
  | { event: 'ready'; sessionId: string }
  | { event: 'unusable'; detail: string }
  /** Something that a person should know of has gone wrong. */
  | { event: 'trouble'; detail: string }
  | { event: 'prompt'; text: string; messageId: string | null }
  /** Sent now and then while the agent streams, since its text is reported only once it is whole. */
  | { event: 'active' }
  | { event: 'text'; text: string }
  | { event: 'toolStarted'; callId: string; call: Call }
  | { event: 'toolEnded'; callId: string; ok: boolean; output: string }
  | { event: 'asked'; key: string; call: Call }
  | { event: 'withdrawn'; key: string }
  /** What the session has cost so far. `isEarlier` if this process has sent no prompt yet. */
  | { event: 'cost'; usd: number; isEarlier: boolean }
  /** The counts at the end of a prompt that the client itself follows with another. */
  | { event: 'tokens'; tokens?: Tokens }
  | ({ event: 'ended' } & TurnEnd);

/** To the client. */
export type Order =
  | { order: 'prompt'; text: string; messageId: string }
  | { order: 'cancel' }
  | { order: 'decide'; key: string; decision: Decision; reason: string };
