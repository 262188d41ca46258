// What reads alike in a transcript and in the hooks module's reports: tool calls, usage, errors and refusals.
import type { Decision, HostApi, Observation, TurnOutcome } from '@crewd/protocol/plugin';
import type { Block, TokenCounts } from './module/messages.js';
import { closeAsks } from './state.js';
import type { State } from './state.js';

const QUOTA_ERRORS = new Set(['billing_error', 'rate_limit']);
const SIGN_IN_ADVICE =
  ' (to sign in, run `claude auth login`; to pass on a variable that it lacks, list it in adapters.claude.env)';

export function blocksOf(content: string | Block[] = []): Block[] {
  return typeof content === 'string' ? [{ type: 'text', text: content }] : content;
}

export function textOf(content: string | Block[] | undefined): string {
  return blocksOf(content)
    .map(({ text }) => text ?? '')
    .join('');
}

export function usageOf(
  key: string | undefined,
  counts: TokenCounts = {},
  model: string | undefined = counts.model,
): Observation[] {
  const { input_tokens: fresh, output_tokens: outputTokens, ...cache } = counts;
  if (!key || fresh === undefined) return [];
  const cachedInputTokens = cache.cache_read_input_tokens ?? 0;
  const cacheWriteTokens = cache.cache_creation_input_tokens ?? 0;
  const inputTokens = fresh + cachedInputTokens + cacheWriteTokens;
  return [
    {
      type: 'usage',
      key,
      usage: { inputTokens, cachedInputTokens, outputTokens },
      model: model || undefined,
      cacheWriteTokens,
    },
  ];
}

export function failureOf(error: string | undefined, text: string): { outcome: TurnOutcome; detail: string } {
  const advice = /auth|credential/.test(error ?? '') ? SIGN_IN_ADVICE : '';
  return { outcome: QUOTA_ERRORS.has(error ?? '') ? 'quota' : 'apiError', detail: text + advice };
}

/** Claude Code's notice of a prompt that it turned down, without the copy of the prompt at its end. */
export function describeRefusal(notice: string): string {
  return `Claude Code refused the prompt: ${notice.split(/\s+Original prompt:/)[0]!.trim()}`;
}

/** Saying yes in the dialog does not end the hook, so a request is over once its tool call has moved on. */
function closeAskFor(state: State, toolUseId: string, at: number, decision?: Decision): Observation[] {
  const first = state.asks.find((ask) => ask.call === state.calls[toolUseId] && ask.at <= at);
  delete state.calls[toolUseId];
  return closeAsks(state, (ask) => ask === first, decision);
}

export function startTool(state: State, toolUseId: string, at: number): Observation[] {
  return closeAskFor(state, toolUseId, at, 'approve');
}

/** `onError` is what a failed result says of a person's decision, if the evidence tells. */
export function readToolBlocks(
  host: HostApi,
  state: State,
  blocks: Block[],
  at: number,
  onError?: Decision,
): Observation[] {
  return blocks.flatMap(({ type, id, name, input, tool_use_id: callId, ...result }): Observation[] => {
    if (type === 'tool_use' && id && name) {
      state.calls[id] = host.digest([name, input]);
      return [{ type: 'toolStarted', callId: id, name, detail: JSON.stringify(input) }];
    }
    if (type !== 'tool_result' || !callId) return [];
    return [
      ...closeAskFor(state, callId, at, result.is_error ? onError : 'approve'),
      { type: 'toolEnded', callId, ok: !result.is_error, detail: textOf(result.content) },
    ];
  });
}
