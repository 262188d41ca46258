import type { OmpUsage } from '../messages.js';

// The part of omp's extension API that the bridge uses.

export type Content = string | { type: string; text?: string }[];

export interface Message {
  role: string;
  content: Content;
  attribution?: string;
  stopReason?: string;
  errorMessage?: string;
  errorStatus?: number;
  usage?: OmpUsage;
  model?: string;
}

export interface Context {
  /** `tui` for the main agent. Each subagent loads the extension again, in another mode. */
  mode: string;
  cwd: string;
  model: object | undefined;
  modelRegistry: { getApiKey(model: object): Promise<string | undefined> };
  /** `ensureOnDisk` is there, but is not promised to extensions. */
  sessionManager: { getSessionId(): string; ensureOnDisk?(): Promise<void> };
  isIdle(): boolean;
  abort(): void;
}

export interface Events {
  session_start: object;
  agent_start: object;
  agent_end: { willContinue?: boolean };
  message_end: { message: Message };
  tool_call: { toolCallId: string; toolName: string; input: Record<string, unknown> };
  tool_execution_start: { toolCallId: string; toolName: string; args: unknown };
  tool_execution_end: { toolCallId: string; isError?: boolean; result?: { content?: Content } };
}

export interface Omp {
  on<Name extends keyof Events>(name: Name, handler: (event: Events[Name], context: Context) => unknown): void;
  getActiveTools(): string[];
  setActiveTools(names: string[]): Promise<void>;
  sendUserMessage(text: string): void;
}
