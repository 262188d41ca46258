import type { Decision } from '@crewd/protocol/plugin';

export interface QuotaSnapshot {
  isUnlimitedEntitlement?: boolean;
  remainingPercentage?: number;
  resetDate?: string;
}

export interface CallUsage {
  model?: string;
  inputTokens?: number;
  cacheReadTokens?: number;
  cacheWriteTokens?: number;
  outputTokens?: number;
  copilotUsage?: { totalNanoAiu?: number };
  quotaSnapshots?: Record<string, QuotaSnapshot>;
}

/** The fields that Crew reads, of every type of event. */
export interface EventData extends CallUsage {
  content?: string;
  messageId?: string;
  originatingMessageId?: string;
  toolRequests?: unknown[];
  hookType?: string;
  output?: { decision?: string; reason?: string; handled?: boolean };
  toolCallId?: string;
  toolName?: string;
  arguments?: unknown;
  success?: boolean;
  result?: { content?: string; kind?: string };
  error?: { message?: string; code?: string };
  usage?: CallUsage;
  requestId?: string;
  permissionRequest?: Record<string, unknown>;
  promptRequest?: Record<string, unknown>;
  resolvedByHook?: boolean;
  executionMode?: string;
  kind?: { agentId?: string };
  errorType?: string;
  statusCode?: number;
  message?: string;
  eligibleForAutoSwitch?: boolean;
  warningType?: string;
  aborted?: boolean;
}

/** A line of a session's transcript. The extension gets the same events as they happen, and some more. */
export interface SessionEvent {
  type?: string;
  id?: string;
  timestamp?: string;
  /** Set on a subagent's events. */
  agentId?: string;
  data?: EventData;
  /** Added by the extension: the id of Crew's message that the event is about, or null if it is about none. */
  crewMessageId?: string | null;
}

export interface ExtensionSettings {
  socket: string;
  mustAsk: boolean;
  /** The file in which an extension that is being replaced leaves a prompt for the next. */
  handover: string;
}

/** From the adapter to the extension. */
export type Order =
  | { order: 'prompt'; messageId: string; text: string }
  | { order: 'abort' }
  | { order: 'decide'; key: string; decision: Decision; reason: string };

/** From the extension to the adapter. The keeper adds `closed`. */
export type Report =
  | { report: 'hello'; sessionId: string }
  | { report: 'event'; event: SessionEvent }
  | { report: 'queued' }
  | { report: 'failed'; order: Order['order']; messageId?: string; detail: string }
  | { report: 'closed' };
