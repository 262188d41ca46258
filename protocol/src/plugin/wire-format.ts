/** A call of one of the vendor's own tools, as its model would make it. */
export interface ScriptedToolCall {
  name: string;
  input: Record<string, unknown>;
}

/** One entry of a conversation. `tool` is a tool's result. */
export interface Utterance {
  role: 'user' | 'assistant' | 'tool';
  text: string;
}

/** A request to the model, independent of its wire format. */
export interface Conversation {
  model: string;
  /** Oldest first. Leave out the system prompt, and whatever context the vendor adds to what its user said. */
  utterances: Utterance[];
  /**
   * True for a request that the vendor makes for itself, such as for a title. It gets a fixed reply, and no script sees
   * it.
   */
  housekeeping: boolean;
}

/** What the model replies. */
export interface Completion {
  id: string;
  model: string;
  /** The pieces in which the text is streamed. */
  text: string[];
  /** Hidden reasoning, to be sent ahead of the text. */
  reasoning?: string;
  tools: ScriptedToolCall[];
  /** Input includes cached input. */
  usage: { inputTokens: number; cachedInputTokens: number; outputTokens: number };
}

export type ApiFailure = 'quota' | 'badRequest';

export interface FailureResponse {
  status: number;
  headers?: Record<string, string>;
  body: unknown;
}

/** One model provider's HTTP dialect, as the scripted model speaks it. */
export interface WireFormat {
  /** Whether a POST to this URL path, without its query, is in this format. */
  serves(path: string): boolean;
  /** Parses a request, given its JSON body. */
  read(body: unknown, path: string): Conversation;
  /**
   * Server-sent events, each a whole frame. To keep a turn open, the model holds back the last two, so put the text
   * before those and the end of the reply in them.
   */
  stream(completion: Completion): string[];
  /**
   * Builds an error response that the vendor does not retry for long. With `resetsAt`, a quota error is that of a
   * subscription, and says when the quota is renewed.
   */
  fail(failure: ApiFailure, resetsAt?: number): FailureResponse;
}
