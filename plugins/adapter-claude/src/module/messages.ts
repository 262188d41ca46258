// What the hooks module and the adapter say to each other.

export interface Block {
  type: string;
  text?: string;
  id?: string;
  name?: string;
  input?: unknown;
  tool_use_id?: string;
  content?: string | Block[];
  is_error?: boolean;
}

export interface TokenCounts {
  input_tokens?: number;
  output_tokens?: number;
  cache_read_input_tokens?: number;
  cache_creation_input_tokens?: number;
  /** Only in the module's reports. A transcript has it on the message. */
  model?: string;
}

export interface Ending {
  event: 'ended';
  reason: 'answer' | 'aborted' | 'refusal' | 'error';
  /** Claude Code's own name for an API error. */
  error?: string;
  detail?: string;
  resetsAt?: number;
  /** The subagents and workflows that go on in the background. */
  background: string[];
}

/** From the module. */
export type Report =
  | { event: 'hello' | 'unloaded' }
  /** A person stopped Claude Code. It takes no prompt from a module until one has been typed. */
  | { event: 'stopped' }
  /** In these three, `messageId` is null for a prompt that was typed, and `text` is then its start. */
  | { event: 'submitted'; messageId: string | null }
  | { event: 'failed'; detail: string }
  | { event: 'refused'; messageId: string | null; detail: string }
  | { event: 'prompt'; sessionId: string; messageId: string | null; text: string }
  /** The main agent goes to work with no prompt. */
  | { event: 'started' }
  | { event: 'text'; text: string; step: string }
  | { event: 'tools'; blocks: Block[] }
  /** That tool call has its permission. */
  | { event: 'running'; callId: string }
  | { event: 'usage'; step: string; usage: TokenCounts }
  | { event: 'cost'; key: string; usd: number }
  | { event: 'agentStarted' | 'agentEnded'; id: string }
  | { event: 'state'; status: 'busy' | 'waiting' | 'idle'; waitingFor?: string }
  | Ending;

/** To the module. */
export type Order = { order: 'prompt'; messageId: string; text: string } | { order: 'abort' };
