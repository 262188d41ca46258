import type { Completion, Conversation, Utterance, WireFormat } from '@crewd/protocol/plugin';
import { openAiFailure } from './openai-errors.js';
import { namedEvent, textOf } from './frames.js';
import type { Content } from './frames.js';

interface Item {
  type?: string;
  role?: string;
  content?: Content;
  output?: Content;
}

interface Body {
  model: string;
  input: Item[];
  text?: { format?: unknown };
  client_metadata?: Record<string, string>;
}

const INJECTED_CONTEXT = /<(environment_context|turn_aborted)>[\s\S]*?<\/\1>\n*/g;

function utterancesOf({ type, role, content, output }: Item): Utterance[] {
  if (role === 'user') return [{ role, text: textOf(content).replace(INJECTED_CONTEXT, '') }];
  if (type?.endsWith('_call_output')) return [{ role: 'tool', text: textOf(output) }];
  return role === 'assistant' || type?.endsWith('_call') ? [{ role: 'assistant', text: '' }] : [];
}

function itemEvents({ id, text, reasoning, tools }: Completion): { type: string }[] {
  const done = (item: object): { type: string; item: object } => ({ type: 'response.output_item.done', item });
  const events: ({ type: string } & Record<string, unknown>)[] = [];
  if (reasoning !== undefined) {
    events.push(done({ type: 'reasoning', id: `rs_${id}`, summary: [{ type: 'summary_text', text: reasoning }] }));
  }
  if (text.length > 0) {
    const message = { type: 'message', id: `msg_${id}`, role: 'assistant' };
    events.push(
      { type: 'response.output_item.added', item: { ...message, content: [] } },
      ...text.map((delta) => ({ type: 'response.output_text.delta', item_id: message.id, delta })),
      done({ ...message, content: [{ type: 'output_text', text: text.join('') }] }),
    );
  }
  for (const [index, tool] of tools.entries()) {
    const [name, namespace] = tool.name.split('.').toReversed();
    const call = { call_id: `call_${id}${index}`, name, namespace, arguments: JSON.stringify(tool.input) };
    events.push(done({ type: 'function_call', ...call }));
  }
  return events;
}

/** A tool in a namespace is named `namespace.tool` in a script. */
export const openAiResponses: WireFormat = {
  serves: (path: string): boolean => path === '/v1/responses',

  read(body: unknown): Conversation {
    const { model, input, text, client_metadata: metadata } = body as Body;
    const isForMemories = metadata?.['x-openai-subagent'] === 'memory_consolidation';
    return {
      model,
      housekeeping: text?.format !== undefined || isForMemories,
      utterances: input.flatMap(utterancesOf),
    };
  },

  stream(completion: Completion): string[] {
    const { inputTokens, cachedInputTokens, outputTokens } = completion.usage;
    const id = `resp_${completion.id}`;
    const usage = {
      input_tokens: inputTokens,
      input_tokens_details: { cached_tokens: cachedInputTokens },
      output_tokens: outputTokens,
      output_tokens_details: { reasoning_tokens: 0 },
      total_tokens: inputTokens + outputTokens,
    };
    return [
      { type: 'response.created', response: { id } },
      ...itemEvents(completion),
      { type: 'response.completed', response: { id, usage } },
    ].map(namedEvent);
  },

  fail: openAiFailure,
};
