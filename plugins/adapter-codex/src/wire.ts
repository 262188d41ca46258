// What passes between the adapter, its wrapper and Codex's app-server. Only the fields that Crew reads are typed.
import type { Decision } from '@crewd/protocol/plugin';

/** The adapter's instructions to the wrapper, which reads them from a file. */
export interface Plan {
  bridgeHelper: string;
  bridgeSocket: string;
  serverArgs: string[];
  tuiArgs: string[];
  /** Set on each conversation that the TUI opens. */
  permissions: { sandbox: string; approvalPolicy: string; approvalsReviewer: string };
  /** Why the wrapper may not fall back to pasting, or null if it may. */
  fallbackRefusal: string | null;
}

export interface Item {
  type: string;
  id: string;
  clientId?: string | null;
  text?: string;
  status?: string;
  source?: string;
  tool?: string;
  kind?: string;
  command?: string;
  aggregatedOutput?: string | null;
  changes?: unknown;
  arguments?: unknown;
  result?: unknown;
  error?: unknown;
  prompt?: string | null;
  model?: string | null;
  query?: string;
  path?: string;
  receiverThreadIds?: string[];
  agentThreadId?: string;
}

export interface Tokens {
  totalTokens: number;
  inputTokens: number;
  cachedInputTokens: number;
  cacheWriteInputTokens?: number;
  outputTokens: number;
}

export interface LimitWindow {
  usedPercent?: number;
  /** In seconds since the epoch. */
  resetsAt?: number | null;
}

/** The parameters of the server's notifications. Each has a few of these. */
export interface Notice {
  threadId?: string;
  turnId?: string;
  turn?: { id: string; status: string; error?: { message?: string; codexErrorInfo?: unknown } | null };
  item?: Item;
  run?: { id: string; eventName: string; status: string; entries: { text: string }[] };
  tokenUsage?: { total: Tokens; last: Tokens };
  /** Added to `tokenUsage` by the wrapper. */
  model?: string;
  threadSettings?: { model?: string };
  rateLimits?: { primary?: LimitWindow | null; secondary?: LimitWindow | null };
  requestId?: RequestId;
}

export type RequestId = string | number;

/** Tells the key of one of the server's permission requests from that of a hook's. */
export const REQUEST_KEY_PREFIX = 'request-';

/** From the adapter to the wrapper. */
export type Command =
  | { type: 'prompt'; messageId: string; text: string }
  | { type: 'interrupt'; turnId: string }
  | { type: 'answer'; key: string; decision: Decision; reason: string };

/** From the wrapper to the adapter. */
export type Report =
  /** The TUI has reached the server. */
  | { type: 'hello' }
  | { type: 'fallback'; cause: string }
  | { type: 'unusable'; detail: string }
  | { type: 'serverEnded'; cause: string }
  /** The conversation that prompts go to from now on. */
  | { type: 'thread'; id: string }
  /** A prompt waits for the conversation to be idle; then it is sent, and the server may reject it. */
  | { type: 'queued' }
  | { type: 'sent'; messageId: string }
  | { type: 'rejected'; cause: string }
  | { type: 'notice'; method: string; params: Notice; isSubagent: boolean }
  /** `cwd` is where a new command would start. */
  | { type: 'request'; key: string; turnId: string; action: string; details: unknown; isShown: boolean; cwd?: string }
  /** `decision` is what a person chose in the TUI. */
  | { type: 'resolved'; key: string; decision?: Decision };
