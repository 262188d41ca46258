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

interface Block {
  type: string;
  text?: string;
  content?: Content;
}

interface Message {
  role: string;
  content: string | Block[];
}

interface Body {
  model: string;
  messages: Message[];
  tools?: unknown[];
}

const INJECTED_CONTEXT = /<system-reminder>[\s\S]*?<\/system-reminder>\n?/g;

function utterancesOf({ role, content }: Message): Utterance[] {
  if (role === 'assistant') return [{ role, text: '' }];
  if (role !== 'user') return [];
  const blocks: Block[] = typeof content === 'string' ? [{ type: 'text', text: content }] : content;
  return blocks.map((block) =>
    block.type === 'tool_result'
      ? { role: 'tool', text: textOf(block.content) }
      : { role, text: (block.text ?? '').replace(INJECTED_CONTEXT, '') },
  );
}

function blocksOf({ id, text, reasoning, tools }: Completion): { start: object; deltas: object[] }[] {
  const blocks: { start: object; deltas: object[] }[] = [];
  if (reasoning !== undefined) {
    blocks.push({
      start: { type: 'thinking', thinking: '', signature: '' },
      deltas: [
        { type: 'thinking_delta', thinking: reasoning },
        { type: 'signature_delta', signature: 'c2NyaXB0ZWQ=' },
      ],
    });
  }
  if (text.length > 0) {
    blocks.push({
      start: { type: 'text', text: '' },
      deltas: text.map((piece) => ({ type: 'text_delta', text: piece })),
    });
  }
  for (const [index, tool] of tools.entries()) {
    blocks.push({
      start: { type: 'tool_use', id: `toolu_${id}${index}`, name: tool.name, input: {} },
      deltas: [{ type: 'input_json_delta', partial_json: JSON.stringify(tool.input) }],
    });
  }
  return blocks;
}

function usageLimit(resetsAt: number): FailureResponse {
  const seconds = String(Math.floor(resetsAt / 1000));
  const limits = {
    status: 'rejected',
    reset: seconds,
    'representative-claim': 'five_hour',
    '5h-status': 'rejected',
    '5h-utilization': '1.0',
    '5h-reset': seconds,
  };
  return {
    status: 429,
    headers: Object.fromEntries(
      Object.entries(limits).map(([name, value]) => [`anthropic-ratelimit-unified-${name}`, value]),
    ),
    body: { type: 'error', error: { type: 'rate_limit_error', message: 'The usage limit has been reached.' } },
  };
}

export const anthropicMessages: WireFormat = {
  serves: (path: string): boolean => path === '/v1/messages',

  read(body: unknown): Conversation {
    const { model, messages, tools } = body as Body;
    return { model, housekeeping: !tools?.length, utterances: messages.flatMap(utterancesOf) };
  },

  stream(completion: Completion): string[] {
    const { inputTokens, cachedInputTokens, outputTokens } = completion.usage;
    const usage = {
      input_tokens: inputTokens - cachedInputTokens,
      cache_read_input_tokens: cachedInputTokens,
      cache_creation_input_tokens: 0,
    };
    const message = { id: `msg_${completion.id}`, type: 'message', role: 'assistant', model: completion.model };
    return [
      { type: 'message_start', message: { ...message, content: [], usage: { ...usage, output_tokens: 1 } } },
      ...blocksOf(completion).flatMap(({ start, deltas }, index) => [
        { type: 'content_block_start', index, content_block: start },
        ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
        { type: 'content_block_stop', index },
      ]),
      {
        type: 'message_delta',
        delta: { stop_reason: completion.tools.length > 0 ? 'tool_use' : 'end_turn' },
        usage: { ...usage, output_tokens: outputTokens },
      },
      { type: 'message_stop' },
    ].map(namedEvent);
  },

  fail(failure: ApiFailure, resetsAt?: number): FailureResponse {
    if (failure === 'quota' && resetsAt !== undefined) return usageLimit(resetsAt);
    const message =
      failure === 'quota'
        ? 'Your credit balance is too low to access the Anthropic API.'
        : 'The scripted model refused this request.';
    return { status: 400, body: { type: 'error', error: { type: 'invalid_request_error', message } } };
  },
};
