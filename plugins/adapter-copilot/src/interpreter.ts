import { join } from 'node:path';
import type { Evidence, HookCall, Interpretation, Observation } from '@crewd/protocol/plugin';

/** A session's first entries are stamped a little before its hook's call arrives. */
const HOOK_LAG_MS = 5_000;
/** What a person needs to see of a permission request. The rest is Copilot's own analysis of it. */
const REQUEST_FIELDS = [
  'fullCommandText',
  'intention',
  'fileName',
  'diff',
  'path',
  'paths',
  'url',
  'serverName',
  'toolName',
  'args',
];

export interface State {
  launchedAt: number;
  stateDirectory: string;
  /** For each session by id, the time before which its entries are history. */
  sessions: Record<string, number>;
  isBusy: boolean;
  /** Whether a model call or its tools are in progress. */
  isInCall: boolean;
  /** Whether the last turn was interrupted, and nothing has begun since. */
  wasAborted: boolean;
  /** The background subagents that the main agent has not yet been woken for. */
  unannounced: string[];
  /** Open permission requests, oldest first, which is the order of their dialogs. */
  asks: string[];
}

interface Data {
  content?: string;
  hookType?: string;
  toolCallId?: string;
  toolName?: string;
  arguments?: unknown;
  success?: boolean;
  result?: { content?: string; kind?: string };
  error?: { message?: string };
  usage?: { inputTokens?: number; cacheReadTokens?: number; outputTokens?: number };
  requestId?: string;
  permissionRequest?: Record<string, unknown>;
  resolvedByHook?: boolean;
  executionMode?: string;
  kind?: { agentId?: string };
  errorType?: string;
  statusCode?: number;
  message?: string;
}

interface Entry {
  type?: string;
  id?: string;
  timestamp?: string;
  /** Set on a subagent's entries, which share the file. */
  agentId?: string;
  data?: Data;
}

type Ending = Omit<Extract<Observation, { type: 'turnEnded' }>, 'type'>;

function endTurn(state: State, ending: Ending): Observation[] {
  // A background subagent may still be asking after a normal end.
  const dropped = ending.outcome === 'normal' ? [] : state.asks.splice(0);
  Object.assign(state, { isBusy: false, isInCall: false, wasAborted: ending.outcome === 'interrupted' });
  return [...dropped.map((key): Observation => ({ type: 'approvalClosed', key })), { type: 'turnEnded', ...ending }];
}

function readHook(state: State, { name, payload, at }: HookCall & { at: number }): Observation[] {
  const { sessionId } = (payload ?? {}) as { sessionId?: string };
  if (name !== 'sessionStart') return [];
  if (!sessionId) return [{ type: 'unreadable', detail: 'sessionStart names no session' }];
  // A person may have switched to a session that has a history of its own.
  state.sessions[sessionId] ??= Object.keys(state.sessions).length > 0 ? at - HOOK_LAG_MS : state.launchedAt;
  const path = join(state.stateDirectory, 'session-state', sessionId, 'events.jsonl');
  return [
    { type: 'session', sessionId },
    { type: 'follow', path, tag: sessionId, format: 'transcript' },
  ];
}

function readPermission(state: State, type: string, data: Data): Observation[] {
  const { requestId: key, permissionRequest: request = {}, resolvedByHook, result } = data;
  if (!key || resolvedByHook) return [];
  if (type === 'permission.completed') {
    state.asks = state.asks.filter((ask) => ask !== key);
    const decision = result?.kind?.startsWith('approved') ? 'approve' : 'deny';
    const wasChosen = decision === 'approve' || result?.kind === 'denied-interactively-by-user';
    return [{ type: 'approvalClosed', key, ...(wasChosen && { decision }) }];
  }
  state.asks.push(key);
  const shown = Object.entries(request).filter(([field]) => REQUEST_FIELDS.includes(field));
  const details = JSON.stringify(shown.length > 0 ? Object.fromEntries(shown) : request);
  return [
    {
      type: 'approvalWanted',
      key,
      action: typeof request.kind === 'string' ? request.kind : 'a tool',
      arguments: details,
    },
  ];
}

/** What counts alike for the main agent and its subagents. */
function readWork(state: State, { type = '', id: key = '', agentId, data = {} }: Entry): Observation[] | undefined {
  const { toolCallId: callId = key, usage = {} } = data;
  switch (type) {
    case 'session.usage_record': {
      const { inputTokens, cacheReadTokens: cachedInputTokens, outputTokens } = usage;
      return [{ type: 'usage', key, usage: { inputTokens, cachedInputTokens, outputTokens } }];
    }
    case 'tool.execution_start':
      return [
        { type: 'toolStarted', callId, name: data.toolName ?? 'unknown', detail: JSON.stringify(data.arguments ?? {}) },
      ];
    case 'tool.execution_complete':
      return [
        { type: 'toolEnded', callId, ok: data.success === true, detail: data.result?.content ?? data.error?.message },
      ];
    case 'permission.requested':
    case 'permission.completed':
      return readPermission(state, type, data);
    case 'subagent.started':
      if (agentId && data.executionMode === 'background') state.unannounced.push(agentId);
      return [{ type: 'subagentStarted', id: agentId ?? callId }];
    case 'subagent.completed':
    case 'subagent.failed':
      return [{ type: 'subagentEnded', id: agentId ?? callId }];
    default:
      return undefined;
  }
}

function readError(
  state: State,
  { errorType, statusCode, message = 'Copilot reported an error' }: Data,
): Observation[] {
  // One in the middle of a call is about something else, and the turn goes on.
  if (state.isInCall) return [];
  const isQuota = errorType === 'quota' || errorType === 'rate_limit' || statusCode === 402;
  const advice = errorType === 'authentication' ? ' (to sign in, run `copilot login`)' : '';
  return endTurn(state, { outcome: isQuota ? 'quota' : 'apiError', detail: message + advice });
}

function readMain(state: State, { type, data = {} }: Entry): Observation[] {
  switch (type) {
    case 'user.message':
      Object.assign(state, { isBusy: true, wasAborted: false });
      return [{ type: 'promptReceived', text: data.content ?? '' }];
    // These two bracket one model call, not a turn.
    case 'assistant.turn_start':
      Object.assign(state, { isBusy: true, isInCall: true, wasAborted: false });
      return [{ type: 'turnStarted' }];
    case 'assistant.turn_end':
      state.isInCall = false;
      return [];
    case 'assistant.message':
      return [{ type: 'text', text: data.content ?? '' }];
    case 'system.notification':
      state.unannounced = state.unannounced.filter((id) => id !== data.kind?.agentId);
      return [];
    // The hook itself runs before the answer is on disk; its entry here comes after.
    case 'hook.start':
      if (data.hookType !== 'agentStop') return [];
      return endTurn(state, { outcome: 'normal', afterSubagents: state.unannounced.length > 0 });
    case 'abort':
      return endTurn(state, { outcome: 'interrupted', promptRestored: true });
    case 'session.error':
      return readError(state, data);
    default:
      return [];
  }
}

function observe(state: State, evidence: Evidence): Observation[] {
  if (evidence.kind === 'hook') return readHook(state, evidence);
  // Esc Esc before any output erases the turn from the file.
  if (evidence.kind === 'rewound') return endTurn(state, { outcome: 'interrupted', promptRestored: true });
  if (evidence.kind !== 'entry') return [];
  const entry: Entry = evidence.entry ?? {};
  if (!entry.type || !entry.timestamp) return [{ type: 'unreadable', detail: 'an entry has no type or timestamp' }];
  if (Date.parse(entry.timestamp) < (state.sessions[evidence.tag] ?? 0)) return [];
  return readWork(state, entry) ?? (entry.agentId ? [] : readMain(state, entry));
}

export function interpret(state: State, evidence: Evidence): Interpretation<State> {
  return { observations: observe(state, evidence), state };
}
