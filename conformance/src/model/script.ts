import type { ApiFailure, ModelRequest, ReplyUsage, ToolCall } from './wire-format.js';

/** What the model does with one request. */
export interface Reply {
  /** An array is streamed piece by piece. */
  text?: string | string[];
  reasoning?: string;
  /** An array makes the calls in parallel. */
  tool?: ToolCall | ToolCall[];
  /** Answers with an API error instead. */
  failure?: ApiFailure;
  usage?: ReplyUsage;
  delayMs?: number;
  /** Holds the whole reply until this settles. */
  after?: Promise<unknown>;
  /** Streams the reply, then holds its last frames until this settles. */
  finishAfter?: Promise<unknown>;
}

export type Script = (request: ModelRequest) => Reply;

/**
 * A script from a table. The first key that occurs in the prompt picks the row, whose replies are played one per
 * request of that turn; the last one repeats.
 */
export function scriptOf(table: Record<string, Reply | Reply[]>): Script {
  return ({ prompt, step }: ModelRequest): Reply => {
    const replies = [Object.entries(table).find(([cue]) => prompt.includes(cue))?.[1] ?? []].flat();
    return replies[step] ?? replies.at(-1) ?? { text: 'The script has no reply to that prompt.' };
  };
}
