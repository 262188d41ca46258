// Reads a worker whose prompts are pasted: its hooks name the rollouts, and those tell the rest.
import type { Observation } from '@crewd/protocol/plugin';
import type { HookPayload } from './hooks.js';
import type { State } from './state.js';
import { closeAsks, expectSubagents, failedTurn, NOT_TAKEN, noteLimits } from './turns.js';

/** A session's first entries are written a little before its hook's call arrives. */
const HOOK_LAG_MS = 10_000;
const FAILED_OUTPUT = /^(\w+ failed|aborted|Script failed)|^(Process exited with code|Exit code:) [1-9]/m;
/** Codex puts the status in a header; what follows is the command's own text. */
const OUTPUT_HEADER_CHARS = 120;
/** Time for the TUI to draw the end of a turn, and with it a hook's reason for refusing the prompt. */
const DRAWING_MS = 1_500;

type Content = string | { text?: string }[] | undefined;

interface Item {
  type?: string;
  content?: Content;
  tool?: string;
  kind?: string;
  receiver_thread_ids?: string[];
  agent_thread_id?: string;
}

interface Window {
  used_percent?: number;
  resets_at?: number | null;
}

interface Payload {
  type?: string;
  turn_id?: string;
  turn_attribution?: { turn_trigger?: string | null };
  item?: Item;
  name?: string;
  call_id?: string;
  arguments?: string;
  input?: string;
  output?: Content;
  response_id?: string;
  model?: string;
  usage?: {
    input_tokens?: number;
    cached_input_tokens?: number;
    cache_write_input_tokens?: number;
    output_tokens?: number;
  };
  rate_limits?: { primary?: Window | null; secondary?: Window | null } | null;
  error?: { message?: string; codex_error_info?: unknown } | null;
}

export interface Entry {
  timestamp?: string;
  type?: string;
  payload?: Payload;
}

function textOf(content: Content = ''): string {
  return typeof content === 'string' ? content : content.map(({ text }) => text ?? '').join('');
}

export function findRollout(state: State, name: string, hook: HookPayload, at: number): Observation[] {
  const { session_id: sessionId, transcript_path: path, agent_id: id, turn_id: turnId = '' } = hook;
  // Codex keeps no rollout of a side conversation, or of its own work on memories.
  if (path === null) return [];
  if (!sessionId || !path) return [{ type: 'unreadable', detail: `${name} names no rollout` }];
  if (name === 'SubagentStart' && id) {
    state.agents[id] = turnId;
    return [
      { type: 'subagentStarted', id },
      { type: 'follow', path, tag: `agent:${id}`, format: 'transcript' },
    ];
  }
  // A subagent's compaction names its parent's session beside its own rollout.
  if (name === 'PreCompact' && sessionId in state.sessions) return [];
  // A person may have switched to a session that has a history of its own.
  state.sessions[sessionId] ??= Object.keys(state.sessions).length > 0 ? at - HOOK_LAG_MS : state.launchedAt;
  return [
    { type: 'session', sessionId },
    { type: 'follow', path, tag: `main:${sessionId}`, format: 'transcript' },
  ];
}

/** What counts alike in the main agent's rollout and in a subagent's. */
function readWork({ type, payload = {} }: Entry, model: string | undefined): Observation[] {
  const { call_id: callId, name, response_id: key, usage } = payload;
  // Not `token_count`, which repeats its last figures after an interrupt.
  if (type === 'token_usage_record' && key && usage) {
    const { input_tokens: inputTokens, cached_input_tokens: cachedInputTokens, output_tokens: outputTokens } = usage;
    const cacheWriteTokens = usage.cache_write_input_tokens;
    return [{ type: 'usage', key, usage: { inputTokens, cachedInputTokens, outputTokens }, model, cacheWriteTokens }];
  }
  if (type !== 'response_item' || !callId) return [];
  if (name) return [{ type: 'toolStarted', callId, name, detail: payload.arguments ?? payload.input }];
  const detail = textOf(payload.output);
  return [{ type: 'toolEnded', callId, ok: !FAILED_OUTPUT.test(detail.slice(0, OUTPUT_HEADER_CHARS)), detail }];
}

function readItem(state: State, item: Item): Observation[] {
  const text = textOf(item.content);
  if (item.type === 'UserMessage') {
    state.hasDelegated = state.isPromptPending = false;
    return [{ type: 'promptReceived', text }];
  }
  if (item.type === 'AgentMessage') return [{ type: 'turnStarted' }, { type: 'text', text }];
  if (item.type !== 'CollabAgentToolCall' && item.type !== 'SubAgentActivity') return [];
  state.hasDelegated = true;
  if (item.tool !== 'spawn_agent' && item.kind !== 'started') return [];
  return expectSubagents(state, item.receiver_thread_ids ?? [item.agent_thread_id]);
}

function readMain(state: State, payload: Payload, at: number): Observation[] {
  const { type, item, error, rate_limits: limits } = payload;
  if (type === 'task_started') {
    // Hooks and a compaction come before the prompt is recorded, and can take minutes.
    state.isPromptPending = payload.turn_attribution?.turn_trigger === 'user';
    return state.isPromptPending ? [{ type: 'promptSubmitted' }] : [];
  }
  if (limits) {
    const windows = [limits.primary, limits.secondary];
    noteLimits(
      state,
      windows.map((window) => ({ usedPercent: window?.used_percent, resetsAt: window?.resets_at })),
    );
  }
  if (type === 'item_completed' && item) return readItem(state, item);
  if (type !== 'task_complete' && type !== 'turn_aborted') return [];
  const { isPromptPending: wasRefused } = state;
  state.isPromptPending = false;
  state.drawnAt = at + DRAWING_MS;
  if (wasRefused && error) return [{ type: 'promptRefused', detail: `${NOT_TAKEN}: ${error.message}` }];
  if (wasRefused) state.isRefused = true;
  if (type === 'turn_aborted') return [{ type: 'turnEnded', outcome: 'interrupted' }];
  if (error) return [failedTurn(state, error.codex_error_info, error.message)];
  return [{ type: 'turnEnded', outcome: 'normal', afterSubagents: state.hasDelegated }];
}

/** Turns are matched by id, because a forked subagent's rollout begins with its parent's. */
function readSubagent(state: State, id: string, { type, turn_id: turnId }: Payload, isEnding: boolean): Observation[] {
  if (type === 'task_started' && state.agents[id] === false && turnId) {
    state.agents[id] = turnId;
    return [{ type: 'subagentStarted', id }];
  }
  if (!isEnding || state.agents[id] !== turnId) return [];
  state.agents[id] = false;
  return [{ type: 'subagentEnded', id }];
}

export function readEntry(state: State, tag: string, entry: Entry, at: number): Observation[] {
  const { timestamp, type, payload } = entry;
  if (!timestamp || !type) return [{ type: 'unreadable', detail: 'a rollout entry has no timestamp or type' }];
  const [kind, id = ''] = tag.split(':');
  if (Date.parse(timestamp) < (state.sessions[id] ?? state.launchedAt) || !payload) return [];
  if (type === 'turn_context' && payload.model) (state.models ??= {})[tag] = payload.model;
  if (type !== 'event_msg') return readWork(entry, state.models?.[tag]);
  const isEnding = payload.type === 'task_complete' || payload.type === 'turn_aborted';
  if (kind === 'main' && (isEnding || payload.type === 'task_started')) state.isBusy = !isEnding;
  return [
    ...closeAsks(state, ({ turnId }) => isEnding && turnId === payload.turn_id),
    ...(kind === 'main' ? readMain(state, payload, at) : readSubagent(state, id, payload, isEnding)),
  ];
}
