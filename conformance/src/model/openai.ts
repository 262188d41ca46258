import type {
  ApiFailure,
  Completion,
  Conversation,
  FailureResponse,
  Utterance,
  WireFormat,
} from '@crewd/protocol/plugin';
import { namedEvent, textOf } from './frames.js';
import type { Content } from './frames.js';

function usageLimit(resetsAt: number): FailureResponse {
  const seconds = Math.floor(resetsAt / 1000);
  const headers = {
    'x-codex-primary-used-percent': '100',
    'x-codex-primary-window-minutes': '300',
    'x-codex-primary-reset-at': String(seconds),
  };
  const error = { type: 'usage_limit_reached', message: 'The usage limit has been reached', resets_at: seconds };
  return { status: 429, headers, body: { error } };
}

/** The errors that the Chat and Responses formats share. */
function openAiFailure(failure: ApiFailure, resetsAt?: number): FailureResponse {
  if (failure === 'quota') {
    if (resetsAt !== undefined) return usageLimit(resetsAt);
    const message = 'You exceeded your current quota, please check your plan and billing details.';
    return { status: 429, body: { error: { type: 'insufficient_quota', code: 'insufficient_quota', message } } };
  }
  const message = 'The scripted model refused this request.';
  return { status: 400, body: { error: { type: 'invalid_request_error', code: null, message } } };
}

interface ChatMessage {
  role: string;
  content: Content;
}

interface ChatBody {
  model: string;
  messages: ChatMessage[];
  tools?: unknown[];
}

const CHAT_INJECTED_CONTEXT = /<(current_datetime|system[-_]reminder|reminder)>[\s\S]*?<\/\1>\n*/g;

function chatUtterances({ role, content }: ChatMessage): Utterance[] {
  if (role === 'user') return [{ role, text: textOf(content).replace(CHAT_INJECTED_CONTEXT, '') }];
  return role === 'assistant' || role === 'tool' ? [{ role, text: textOf(content) }] : [];
}

export const openAiChat: WireFormat = {
  serves: (path: string): boolean => path === '/v1/chat/completions',

  read(body: unknown): Conversation {
    const { model, messages, tools } = body as ChatBody;
    return { model, housekeeping: !tools?.length, utterances: messages.flatMap(chatUtterances) };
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

interface ResponsesItem {
  type?: string;
  role?: string;
  content?: Content;
  output?: Content;
}

interface ResponsesBody {
  model: string;
  input: ResponsesItem[];
  text?: { format?: unknown };
  client_metadata?: Record<string, string>;
}

const RESPONSES_INJECTED_CONTEXT = /<(environment_context|turn_aborted)>[\s\S]*?<\/\1>\n*/g;

function responsesUtterances({ type, role, content, output }: ResponsesItem): Utterance[] {
  if (role === 'user') return [{ role, text: textOf(content).replace(RESPONSES_INJECTED_CONTEXT, '') }];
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
    const { model, input, text, client_metadata: metadata } = body as ResponsesBody;
    const isForMemories = metadata?.['x-openai-subagent'] === 'memory_consolidation';
    return {
      model,
      housekeeping: text?.format !== undefined || isForMemories,
      utterances: input.flatMap(responsesUtterances),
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
