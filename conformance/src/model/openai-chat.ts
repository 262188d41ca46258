import type { Completion, Conversation, Utterance, WireFormat } from '@crewd/protocol/plugin';
import { openAiFailure } from './openai-errors.js';
import { textOf } from './frames.js';
import type { Content } from './frames.js';

interface Message {
  role: string;
  content: Content;
}

interface Body {
  model: string;
  messages: Message[];
  tools?: unknown[];
}

const INJECTED_CONTEXT = /<(current_datetime|system[-_]reminder|reminder)>[\s\S]*?<\/\1>\n*/g;

function utterancesOf({ role, content }: Message): Utterance[] {
  if (role === 'user') return [{ role, text: textOf(content).replace(INJECTED_CONTEXT, '') }];
  return role === 'assistant' || role === 'tool' ? [{ role, text: textOf(content) }] : [];
}

export const openAiChat: WireFormat = {
  serves: (path: string): boolean => path === '/v1/chat/completions',

  read(body: unknown): Conversation {
    const { model, messages, tools } = body as Body;
    return { model, housekeeping: !tools?.length, utterances: messages.flatMap(utterancesOf) };
  },

  stream({ id, model, text, reasoning, tools: calls, usage }: Completion): string[] {
    const chunk = (choice: object, rest: object = {}): string => {
      const choices = [{ index: 0, delta: {}, finish_reason: null, ...choice }];
      return JSON.stringify({ id: `chatcmpl-${id}`, object: 'chat.completion.chunk', model, choices, ...rest });
    };
    const deltas: object[] = [{ role: 'assistant' }];
    if (reasoning !== undefined) deltas.push({ reasoning_content: reasoning });
    deltas.push(...text.map((content) => ({ content })));
    for (const [index, tool] of calls.entries()) {
      const call = { name: tool.name, arguments: JSON.stringify(tool.input) };
      deltas.push({ tool_calls: [{ index, id: `call_${id}${index}`, type: 'function', function: call }] });
    }
    const counts = {
      prompt_tokens: usage.inputTokens,
      prompt_tokens_details: { cached_tokens: usage.cachedInputTokens },
      completion_tokens: usage.outputTokens,
      total_tokens: usage.inputTokens + usage.outputTokens,
    };
    return [
      ...deltas.map((delta) => chunk({ delta })),
      chunk({ finish_reason: calls.length > 0 ? 'tool_calls' : 'stop' }, { usage: counts }),
      '[DONE]',
    ].map((data) => `data: ${data}\n\n`);
  },

  fail: openAiFailure,
};
