import type { ApiFailure, Completion, Conversation, ScriptedToolCall } from '@crewd/protocol/plugin';

/** What a vendor asked of the model, as a script sees it. */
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
  body: unknown;
}

export function requestOf({ model, utterances }: Conversation, body: unknown): ModelRequest {
  const spoken = utterances.filter(({ role, text }) => role !== 'user' || text.trim() !== '');
  const prompts = spoken.filter(({ role }) => role === 'user').map(({ text }) => text);
  const since = spoken.slice(spoken.findLastIndex(({ role }) => role === 'user') + 1);
  return {
    model,
    prompt: prompts.at(-1) ?? '',
    prompts,
    step: since.filter(({ role }, index) => role === 'assistant' && since[index - 1]?.role !== 'assistant').length,
    toolResults: since.filter(({ role }) => role === 'tool').map(({ text }) => text),
    body,
  };
}

/** What the model does with one request. */
export interface Reply {
  /** An array is streamed piece by piece. */
  text?: string | string[];
  reasoning?: string;
  /** An array makes the calls in parallel. */
  tool?: ScriptedToolCall | ScriptedToolCall[];
  /** Answers with an API error instead. */
  failure?: ApiFailure;
  /** With the failure `quota`: when the quota resets, in milliseconds since the epoch. */
  resetsAt?: number;
  usage?: Completion['usage'];
  delayMs?: number;
  /** Holds the whole reply until this settles. */
  after?: Promise<unknown>;
  /** Streams the reply, then holds its last frames until this settles. */
  finishAfter?: Promise<unknown>;
}

/** A promise that never settles, for a reply that the model never gives or never finishes. */
export const NEVER: Promise<never> = new Promise(() => undefined);

export type Script = (request: ModelRequest) => Reply;

/**
 * Builds a script from a table. The first key that occurs in the prompt picks the row, whose replies are played one per
 * request of that turn; the last one repeats.
 */
export function scriptOf(table: Record<string, Reply | Reply[]>): Script {
  return ({ prompt, step }: ModelRequest): Reply => {
    const replies = [Object.entries(table).find(([key]) => prompt.includes(key))?.[1] ?? []].flat();
    return replies[step] ?? replies.at(-1) ?? { text: 'The script has no reply to that prompt.' };
  };
}
