import type { Evidence, HookCall, Interpretation, Observation } from '@crewd/protocol/plugin';

/** A session's first entries are written a little before its hook's call arrives. */
const HOOK_LAG_MS = 10_000;
const FAILED_OUTPUT = /^(\w+ failed|aborted|Script failed)|^(Process exited with code|Exit code:) [1-9]/m;
/** Codex puts the status in a header; what follows is the command's own text. */
const OUTPUT_HEADER_CHARS = 120;

export interface State {
  launchedAt: number;
  /** For each session by id, the time before which its entries are history. */
  sessions: Record<string, number>;
  /** Each subagent's running turn: null until its hook names that, and false once it has ended. */
  agents: Record<string, string | null | false>;
  /** Whether the main agent is in a turn of its own. */
  isBusy: boolean;
  /** Whether the main agent has dealt with subagents since its last prompt. */
  hasDelegated: boolean;
  asks: { callId: string; turnId: string }[];
}

type Content = string | { text?: string }[] | undefined;

interface Item {
  type?: string;
  content?: Content;
  tool?: string;
  kind?: string;
  receiver_thread_ids?: string[];
  agent_thread_id?: string;
}

interface Payload {
  type?: string;
  turn_id?: string;
  item?: Item;
  name?: string;
  call_id?: string;
  arguments?: string;
  input?: string;
  output?: Content;
  response_id?: string;
  usage?: { input_tokens?: number; cached_input_tokens?: number; output_tokens?: number };
  error?: { message?: string; codex_error_info?: unknown } | null;
}

interface Entry {
  timestamp?: string;
  type?: string;
  payload?: Payload;
}

interface HookPayload {
  session_id?: string;
  transcript_path?: string;
  turn_id?: string;
  agent_id?: string;
  tool_name?: string;
  tool_input?: unknown;
}

function textOf(content: Content = ''): string {
  return typeof content === 'string' ? content : content.map(({ text }) => text ?? '').join('');
}

function readHook(state: State, { name, payload, callId, at }: HookCall & { at: number }): Observation[] {
  const hook = (payload ?? {}) as HookPayload;
  const { session_id: sessionId, transcript_path: path, agent_id: id, turn_id: turnId = '' } = hook;
  if (name === 'PermissionRequest') {
    state.asks.push({ callId, turnId });
    const request = { action: hook.tool_name ?? 'a tool', arguments: JSON.stringify(hook.tool_input ?? {}) };
    return [{ type: 'approvalWanted', key: callId, ...request }];
  }
  if (!sessionId || !path) return [{ type: 'unreadable', detail: `${name} names no rollout` }];
  if (name === 'SubagentStart' && id) {
    state.agents[id] = turnId;
    return [
      { type: 'subagentStarted', id },
      { type: 'follow', path, tag: `agent:${id}`, format: 'transcript' },
    ];
  }
  // A person may have switched to a session that has a history of its own.
  state.sessions[sessionId] ??= Object.keys(state.sessions).length > 0 ? at - HOOK_LAG_MS : state.launchedAt;
  return [
    { type: 'session', sessionId },
    { type: 'follow', path, tag: `main:${sessionId}`, format: 'transcript' },
  ];
}

function closeAsks(state: State, isOver: (ask: State['asks'][number]) => boolean): Observation[] {
  const closed = state.asks.filter(isOver);
  state.asks = state.asks.filter((ask) => !closed.includes(ask));
  return closed.map(({ callId }) => ({ type: 'approvalClosed', key: callId }));
}

/** What counts alike in the main agent's rollout and in a subagent's. */
function readWork({ type, payload = {} }: Entry): Observation[] {
  const { call_id: callId, name, response_id: key, usage } = payload;
  // Not `token_count`, which repeats its last figures after an interrupt.
  if (type === 'token_usage_record' && key && usage) {
    const { input_tokens: inputTokens, cached_input_tokens: cachedInputTokens, output_tokens: outputTokens } = usage;
    return [{ type: 'usage', key, usage: { inputTokens, cachedInputTokens, outputTokens } }];
  }
  if (type !== 'response_item' || !callId) return [];
  if (name) return [{ type: 'toolStarted', callId, name, detail: payload.arguments ?? payload.input }];
  const detail = textOf(payload.output);
  return [{ type: 'toolEnded', callId, ok: !FAILED_OUTPUT.test(detail.slice(0, OUTPUT_HEADER_CHARS)), detail }];
}

function readItem(state: State, item: Item): Observation[] {
  const text = textOf(item.content);
  if (item.type === 'UserMessage') {
    state.hasDelegated = false;
    return [{ type: 'promptReceived', text }];
  }
  if (item.type === 'AgentMessage') return [{ type: 'turnStarted' }, { type: 'text', text }];
  if (item.type !== 'CollabAgentToolCall' && item.type !== 'SubAgentActivity') return [];
  state.hasDelegated = true;
  if (item.tool !== 'spawn_agent' && item.kind !== 'started') return [];
  // The main agent can finish its turn before the subagent's own hook has run.
  const unknown = (item.receiver_thread_ids ?? [item.agent_thread_id ?? '']).filter(
    (id) => id && !(id in state.agents),
  );
  for (const id of unknown) state.agents[id] = null;
  return unknown.map((id) => ({ type: 'subagentStarted', id }));
}

function readMain(state: State, { type, item, error }: Payload): Observation[] {
  if (type === 'item_completed' && item) return readItem(state, item);
  if (type === 'turn_aborted') return [{ type: 'turnEnded', outcome: 'interrupted' }];
  if (type !== 'task_complete') return [];
  if (!error) return [{ type: 'turnEnded', outcome: 'normal', afterSubagents: state.hasDelegated }];
  const cause = JSON.stringify(error.codex_error_info ?? '');
  const advice = /401|unauthorized/.test(cause) ? ' (to sign in, run `codex login`)' : '';
  const outcome = /usage_limit|429/.test(cause) ? 'quota' : 'apiError';
  return [{ type: 'turnEnded', outcome, detail: (error.message ?? cause) + advice }];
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

function readEntry(state: State, tag: string, entry: Entry): Observation[] {
  const { timestamp, type, payload } = entry;
  if (!timestamp || !type) return [{ type: 'unreadable', detail: 'a rollout entry has no timestamp or type' }];
  const [kind, id = ''] = tag.split(':');
  if (Date.parse(timestamp) < (state.sessions[id] ?? state.launchedAt) || !payload) return [];
  if (type !== 'event_msg') return readWork(entry);
  const isEnding = payload.type === 'task_complete' || payload.type === 'turn_aborted';
  if (kind === 'main' && (isEnding || payload.type === 'task_started')) state.isBusy = !isEnding;
  return [
    ...closeAsks(state, ({ turnId }) => isEnding && turnId === payload.turn_id),
    ...(kind === 'main' ? readMain(state, payload) : readSubagent(state, id, payload, isEnding)),
  ];
}

function observe(state: State, evidence: Evidence): Observation[] {
  if (evidence.kind === 'hook') return readHook(state, evidence);
  if (evidence.kind === 'hookHangUp') return closeAsks(state, ({ callId }) => callId === evidence.callId);
  return evidence.kind === 'entry' ? readEntry(state, evidence.tag, evidence.entry ?? {}) : [];
}

export function interpret(state: State, evidence: Evidence): Interpretation<State> {
  return { observations: observe(state, evidence), state };
}
