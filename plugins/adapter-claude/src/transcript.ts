import type { HostApi, Observation } from '@crewd/protocol/plugin';
import { closeAsks, endTurn, reportStoppedAgents } from './state.js';
import type { Session, State } from './state.js';

const QUOTA_ERRORS = new Set(['billing_error', 'rate_limit']);
const INTERRUPT_NOTICE = /^\[Request interrupted by user( for tool use)?\]$/;

interface Block {
  type: string;
  text?: string;
  id?: string;
  name?: string;
  input?: unknown;
  tool_use_id?: string;
  content?: string | Block[];
  is_error?: boolean;
}

interface TokenCounts {
  input_tokens?: number;
  output_tokens?: number;
  cache_read_input_tokens?: number;
  cache_creation_input_tokens?: number;
}

interface Entry {
  type?: string;
  subtype?: string;
  timestamp?: string;
  isSidechain?: boolean;
  origin?: { kind?: string };
  message?: {
    id?: string;
    model?: string;
    content?: string | Block[];
    stop_reason?: string | null;
    usage?: TokenCounts;
  };
  attachment?: { type?: string; prompt?: string | Block[]; commandMode?: string };
  isApiErrorMessage?: boolean;
  error?: string;
  toolUseId?: string;
  toolDenialKind?: string;
  pendingBackgroundAgentCount?: number;
  totalCostUSD?: number;
  hasUnknownModelCost?: boolean;
}

function blocksOf(content: string | Block[] = []): Block[] {
  return typeof content === 'string' ? [{ type: 'text', text: content }] : content;
}

function textOf(content: string | Block[] | undefined): string {
  return blocksOf(content)
    .map(({ text }) => text ?? '')
    .join('');
}

/** Each line of a message repeats its usage, and a later line may have the fuller count. */
function usageOf({ message }: Entry): Observation[] {
  const { input_tokens: fresh, output_tokens: outputTokens, ...cache } = message?.usage ?? {};
  if (!message?.id || fresh === undefined) return [];
  const cachedInputTokens = cache.cache_read_input_tokens ?? 0;
  const inputTokens = fresh + cachedInputTokens + (cache.cache_creation_input_tokens ?? 0);
  return [{ type: 'usage', key: message.id, usage: { inputTokens, cachedInputTokens, outputTokens } }];
}

function openTurn(state: State, at: number): void {
  state.turn ??= { startedAt: at, hasAnswer: false, hasOutput: false };
  state.turn.hasAnswer = false;
}

/** Saying yes in the dialog does not end the hook, so a request is over once its tool call has moved on. */
function closeAskFor(state: State, toolUseId: string, at: number, decision?: 'approve' | 'deny'): Observation[] {
  const first = state.asks.find((ask) => ask.call === state.calls[toolUseId] && ask.at <= at);
  delete state.calls[toolUseId];
  return closeAsks(state, (ask) => ask === first, decision);
}

function readTools(host: HostApi, state: State, entry: Entry, at: number): Observation[] {
  if (entry.type === 'call-started' && entry.toolUseId) return closeAskFor(state, entry.toolUseId, at, 'approve');
  return blocksOf(entry.message?.content).flatMap(
    ({ type, id, name, input, tool_use_id: callId, ...result }): Observation[] => {
      if (type === 'tool_use' && id && name) {
        state.calls[id] = host.digest([name, input]);
        return [{ type: 'toolStarted', callId: id, name, detail: JSON.stringify(input) }];
      }
      if (type !== 'tool_result' || !callId) return [];
      const failure = entry.toolDenialKind ? 'deny' : undefined;
      return [
        ...closeAskFor(state, callId, at, result.is_error ? failure : 'approve'),
        { type: 'toolEnded', callId, ok: !result.is_error, detail: textOf(result.content) },
      ];
    },
  );
}

function receive(state: State, sessionId: string, text: string, at: number): Observation[] {
  openTurn(state, at);
  state.promptAt = at;
  // Named only now: a session that never had a prompt cannot be resumed.
  return [
    { type: 'session', sessionId },
    { type: 'promptReceived', text },
  ];
}

function readUser(state: State, sessionId: string, { origin, message }: Entry, at: number): Observation[] {
  const text = textOf(message?.content);
  if (origin?.kind === 'human') return receive(state, sessionId, text, at);
  if (INTERRUPT_NOTICE.test(text)) return endTurn(state, at, { outcome: 'interrupted' });
  if (origin?.kind !== 'task-notification') return [];
  openTurn(state, at);
  return [{ type: 'turnStarted' }];
}

function readAssistant(state: State, entry: Entry, at: number): Observation[] {
  const { message, error = '' } = entry;
  const text = textOf(message?.content);
  if (entry.isApiErrorMessage) {
    const advice = error === 'authentication_failed' ? ' (to sign in, run `claude auth login`)' : '';
    return endTurn(state, at, { outcome: QUOTA_ERRORS.has(error) ? 'quota' : 'apiError', detail: text + advice });
  }
  if (!message?.id) return [{ type: 'unreadable', detail: 'an assistant entry has no message id' }];
  const usage = usageOf(entry);
  // A reply that no model made, such as the one added when a cut-off session is resumed.
  if (message.model === '<synthetic>') return [];
  openTurn(state, at);
  Object.assign(state.turn!, { hasOutput: true, hasAnswer: message.stop_reason === 'end_turn' });
  return [
    { type: 'turnStarted' },
    ...reportStoppedAgents(state),
    ...usage,
    ...(text ? [{ type: 'text', text, partOf: message.id } as const] : []),
  ];
}

function readTurnEnd(state: State, { pendingBackgroundAgentCount: pending = 0 }: Entry, at: number): Observation[] {
  const startTimes = Object.values(state.agents);
  // Those left running by an interrupted turn are not this one's to wait for.
  if (pending <= startTimes.filter((startedAt) => startedAt < state.promptAt).length)
    return endTurn(state, at, { outcome: 'normal' });
  // Claude Code starts the turn's next part by itself when they end, also for agents that no hook has named.
  return startTimes.length > 0 ? [{ type: 'turnEnded', outcome: 'normal', afterSubagents: true }] : [];
}

function readCost(
  session: Session,
  sessionId: string,
  { totalCostUSD: total, hasUnknownModelCost }: Entry,
): Observation[] {
  if (total === undefined || hasUnknownModelCost) return [];
  if (!session.isLive) session.earlierCost = total;
  const usage = { costUsd: Math.max(total - session.earlierCost, 0) };
  return session.isLive ? [{ type: 'usage', key: `cost:${sessionId}:${session.since}`, usage }] : [];
}

/** The main transcript is the one channel that turns are read from. A subagent's gives only usage and tool calls. */
export function readEntry(host: HostApi, state: State, entry: Entry, tag: string, readAt: number): Observation[] {
  const session = state.sessions[tag];
  if (entry.type === 'cost-state') return session ? readCost(session, tag, entry) : [];
  const at = entry.timestamp === undefined ? readAt : Date.parse(entry.timestamp);
  if (entry.timestamp === undefined ? entry.type !== 'call-started' : at < (session?.since ?? state.launchedAt))
    return [];
  if (entry.isSidechain || !session) return [...usageOf(entry), ...readTools(host, state, entry, at)];
  if (entry.timestamp !== undefined) session.isLive = true;

  switch (entry.type) {
    case 'user':
      return [...readTools(host, state, entry, at), ...readUser(state, tag, entry, at)];
    case 'assistant':
      return [...readAssistant(state, entry, at), ...readTools(host, state, entry, at)];
    case 'call-started':
      return readTools(host, state, entry, at);
    case 'attachment': {
      // A prompt that arrived during a turn and joined it.
      const { type, commandMode, prompt } = entry.attachment ?? {};
      return type === 'queued_command' && commandMode === 'prompt' ? receive(state, tag, textOf(prompt), at) : [];
    }
    case 'system':
      return entry.subtype === 'turn_duration' ? readTurnEnd(state, entry, at) : [];
    default:
      return [];
  }
}
