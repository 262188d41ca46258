import type { Decision } from '@crewd/protocol/plugin';

/** What the bridge needs to know about its run. It arrives as JSON in this variable. */
export const BRIDGE_VARIABLE = 'CREW_WORKER_BRIDGE';

export interface BridgeSettings {
  socket: string;
  /** The module that connects to `socket`. */
  helper: string;
  permissionMode: 'readonly' | 'default' | 'max';
  /** Crew's own tools, by omp's names for them. They are allowed in every mode. */
  workerTools: string[];
}

export interface OmpUsage {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
  cost?: { total?: number };
}

export interface Reply {
  text: string;
  stopReason: string;
  errorMessage?: string;
  errorStatus?: number;
  usage?: OmpUsage;
  model?: string;
}

/** From the bridge. `agent` is a subagent's session id, and null for the main agent. */
export type Report = { agent: string | null } & (
  | { event: 'status'; hasModel: boolean }
  | { event: 'prompt'; text: string; sessionId: string }
  | { event: 'started' }
  | { event: 'reply'; key: string; reply: Reply }
  | { event: 'toolStarted'; callId: string; name: string; input: string }
  | { event: 'toolEnded'; callId: string; isError: boolean; output: string }
  | { event: 'asked'; key: string; name: string; input: string }
  | { event: 'withdrawn'; key: string }
  | { event: 'ended'; last: Omit<Reply, 'text' | 'usage'> | null }
  | { event: 'failed'; detail: string }
);

/** To the bridge. */
export type Order =
  | { order: 'prompt'; text: string }
  | { order: 'abort' }
  | { order: 'decide'; key: string; decision: Decision; reason: string };
