/** What a vendor asked of the model, with the wire format taken off. */
export interface ModelRequest {
  model: string;
  /** The newest thing that a user, or the vendor in the user's role, said. */
  prompt: string;
  /** Every prompt of the conversation, oldest first. */
  prompts: string[];
  /** How many times the model has replied since `prompt`. */
  step: number;
  /** The tool results since `prompt`. */
  toolResults: string[];
  /** The vendor's own housekeeping, such as asking for a title. Scripts never see these. */
  housekeeping: boolean;
  body: unknown;
}

/** Token counts in Crew's terms: input includes cached input. */
export interface ReplyUsage {
  inputTokens: number;
  cachedInputTokens: number;
  outputTokens: number;
}

export interface ToolCall {
  name: string;
  input: Record<string, unknown>;
}

export interface Completion {
  id: string;
  model: string;
  /** The pieces in which the text is streamed. */
  text: string[];
  reasoning?: string;
  tools: ToolCall[];
  usage: ReplyUsage;
}

export type ApiFailure = 'quota' | 'badRequest';

/** One provider's HTTP dialect. */
export interface WireFormat {
  /** The URL path that it is served on. */
  path: string;
  read(body: unknown): ModelRequest;
  /** Server-sent events, each a whole frame. */
  stream(completion: Completion): string[];
  fail(failure: ApiFailure): { status: number; body: unknown };
}

export interface Utterance {
  role: 'user' | 'assistant' | 'tool';
  text: string;
}

export function readConversation(
  utterances: Utterance[],
): Pick<ModelRequest, 'prompt' | 'prompts' | 'step' | 'toolResults'> {
  const spoken = utterances.filter(({ role, text }) => role !== 'user' || text.trim() !== '');
  const prompts = spoken.filter(({ role }) => role === 'user').map(({ text }) => text);
  const since = spoken.slice(spoken.findLastIndex(({ role }) => role === 'user') + 1);
  return {
    prompt: prompts.at(-1) ?? '',
    prompts,
    step: since.filter(({ role }, index) => role === 'assistant' && since[index - 1]?.role !== 'assistant').length,
    toolResults: since.filter(({ role }) => role === 'tool').map(({ text }) => text),
  };
}

export type Content = string | { text?: string }[] | null | undefined;

export function textOf(content: Content): string {
  return typeof content === 'string' ? content : (content ?? []).map(({ text }) => text ?? '').join('');
}

/** A frame whose event name repeats the `type` of its data. */
export function namedEvent(data: { type: string } & Record<string, unknown>): string {
  return `event: ${data.type}\ndata: ${JSON.stringify(data)}\n\n`;
}
