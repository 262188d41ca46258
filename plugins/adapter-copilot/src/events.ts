import type { Observation } from '@crewd/protocol/plugin';
import { readPermission } from './approvals.js';
import type { CallUsage, EventData, SessionEvent } from './messages.js';
import { resetTimeIn, resetTimeOf } from './quota.js';
import type { State } from './state.js';

/** When a turn goes on, Copilot records its next step within a fraction of a second. This allows for a loaded machine. */
const QUIET_MS = 5_000;
/** Copilot counts billionths of an AI credit, and a credit costs one cent. */
const NANO_CREDITS_A_DOLLAR = 1e11;

type Ending = Omit<Extract<Observation, { type: 'turnEnded' }>, 'type'>;

export function endTurn(state: State, ending: Ending): Observation[] {
  // A background subagent may still be asking after a normal end.
  const dropped = ending.outcome === 'normal' ? [] : state.asks.splice(0);
  const afterSubagents = ending.outcome === 'normal' ? state.unannounced.length > 0 : undefined;
  const wasAborted = ending.outcome === 'interrupted';
  Object.assign(state, { isBusy: false, isInCall: false, wasAborted, quietEnd: null });
  return [
    ...dropped.map((key): Observation => ({ type: 'approvalClosed', key })),
    { type: 'turnEnded', ...ending, afterSubagents },
  ];
}

/**
 * Copilot records no end for a turn when hooks are off, when a tool call is refused without a reason, when it overrules
 * a hook that keeps blocking, and when a switch of models is not followed by a retry.
 */
export function endQuietTurn(state: State): Observation[] {
  const { outcome, resetsAt } = state.quietEnd!;
  const detail = outcome === 'quota' ? 'Copilot was rate limited, and switched to its auto model' : undefined;
  return endTurn(state, { outcome, detail, resetsAt });
}

function startQuietTimer({ quietEnd }: State, at: number): Observation[] {
  if (quietEnd) quietEnd.dueAt = at + QUIET_MS;
  return [];
}

function stopQuietTimer({ quietEnd }: State): Observation[] {
  delete quietEnd?.dueAt;
  return [];
}

function readUsage(state: State, key: string, call: CallUsage): Observation[] {
  const { inputTokens, cacheReadTokens: cachedInputTokens, cacheWriteTokens, outputTokens, copilotUsage } = call;
  const costUsd = copilotUsage?.totalNanoAiu ? copilotUsage.totalNanoAiu / NANO_CREDITS_A_DOLLAR : undefined;
  state.quotaResetsAt = resetTimeOf(call.quotaSnapshots);
  const usage = { inputTokens, cachedInputTokens, outputTokens, costUsd };
  return [{ type: 'usage', key, usage, model: call.model || undefined, cacheWriteTokens }];
}

/** What counts alike for the main agent and its subagents. */
function readWork(
  state: State,
  { type = '', id: key = '', agentId, data = {} }: SessionEvent,
): Observation[] | undefined {
  const { toolCallId: callId = key } = data;
  switch (type) {
    // The first is only in the transcript, and the second only live.
    case 'session.usage_record':
    case 'assistant.usage':
      return readUsage(state, key, data.usage ?? data);
    case 'model.call_failure':
      state.quotaResetsAt = resetTimeOf(data.quotaSnapshots) ?? state.quotaResetsAt;
      return [];
    case 'tool.execution_start':
      return [
        { type: 'toolStarted', callId, name: data.toolName ?? 'unknown', detail: JSON.stringify(data.arguments ?? {}) },
      ];
    case 'tool.execution_complete':
      if (!agentId && data.error?.code === 'rejected') state.quietEnd = { outcome: 'interrupted' };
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

function readError(state: State, { timestamp = '', data = {} }: SessionEvent, at: number): Observation[] {
  const { errorType, statusCode, message = 'Copilot reported an error' } = data;
  // One in the middle of a call is about something else, and the turn goes on.
  if (state.isInCall) return [];
  if (errorType !== 'quota' && errorType !== 'rate_limit' && statusCode !== 402) {
    const advice = errorType === 'authentication' ? ' (to sign in, run `copilot login`)' : '';
    return endTurn(state, { outcome: 'apiError', detail: message + advice });
  }
  const resetsAt =
    errorType === 'rate_limit' ? resetTimeIn(message, Date.parse(timestamp)) : (state.quotaResetsAt ?? undefined);
  if (!data.eligibleForAutoSwitch || !state.switchesModel)
    return endTurn(state, { outcome: 'quota', detail: message, resetsAt });
  state.quietEnd = { outcome: 'quota', resetsAt };
  return startQuietTimer(state, at);
}

function readHookStart(state: State, { hookType }: EventData): Observation[] {
  if (hookType === 'agentStop') return stopQuietTimer(state);
  if (hookType !== 'userPromptSubmitted') return [];
  state.promptHook = 'running';
  // In an open turn, the prompt is Copilot's own: the reason that an `agentStop` hook gave.
  return state.isBusy ? stopQuietTimer(state) : [{ type: 'promptSubmitted' }];
}

function readHookEnd(state: State, { crewMessageId, data = {} }: SessionEvent, at: number): Observation[] {
  const { decision, reason, handled } = data.output ?? {};
  if (data.hookType === 'agentStop' && state.isBusy) {
    if (decision !== 'block') return endTurn(state, { outcome: 'normal' });
    state.quietEnd = { outcome: 'normal' };
    return startQuietTimer(state, at);
  }
  if (data.hookType !== 'userPromptSubmitted') return [];
  if (state.promptHook !== 'aborted' || decision === 'block') state.promptHook = handled ? 'handled' : null;
  if (decision !== 'block') return [];
  if (state.isBusy) return startQuietTimer(state, at);
  // The extension also gets a warning, which names the prompt.
  return crewMessageId === undefined ? [refusal(reason)] : [];
}

function refusal(reason: string | undefined, messageId?: string | null): Observation {
  return {
    type: 'promptRefused',
    detail: `a userPromptSubmitted hook blocked it${reason ? `: ${reason}` : ''}`,
    messageId,
  };
}

function readAnswer(state: State, { content = '', toolRequests = [] }: EventData): Observation[] {
  const text: Observation = { type: 'text', text: content };
  state.quietEnd = toolRequests.length === 0 ? { outcome: 'normal' } : null;
  if (state.promptHook !== 'handled') return [text];
  state.promptHook = null;
  return [text, ...endTurn(state, { outcome: 'normal' })];
}

function readCallEnd(state: State, at: number): Observation[] {
  state.isInCall = false;
  if (state.promptHook !== 'aborted') return startQuietTimer(state, at);
  // A prompt that was interrupted in its hook is still recorded afterwards, with one empty call.
  state.promptHook = null;
  return endTurn(state, { outcome: 'interrupted', promptRestored: true });
}

function readMain(state: State, event: SessionEvent, sessionId: string, at: number): Observation[] {
  const { type, crewMessageId, data = {} } = event;
  switch (type) {
    case 'user.message':
      Object.assign(state, { isBusy: true, wasAborted: false, hasHadPrompt: true, quietEnd: null });
      return [
        { type: 'session', sessionId },
        { type: 'promptReceived', text: data.content ?? '', messageId: crewMessageId },
      ];
    // These two bracket one model call, not a turn.
    case 'assistant.turn_start':
      Object.assign(state, { isBusy: true, isInCall: true, wasAborted: false, quietEnd: null });
      if (state.promptHook === 'handled') state.promptHook = null;
      return [{ type: 'turnStarted' }];
    case 'assistant.turn_end':
      return readCallEnd(state, at);
    case 'assistant.message':
      return readAnswer(state, data);
    case 'system.notification':
      state.unannounced = state.unannounced.filter((id) => id !== data.kind?.agentId);
      return [];
    case 'hook.start':
      return readHookStart(state, data);
    case 'hook.end':
      return readHookEnd(state, event, at);
    case 'session.warning':
      return crewMessageId && data.warningType === 'policy_blocked' ? [refusal(data.message, crewMessageId)] : [];
    case 'abort':
      if (state.promptHook === 'running') state.promptHook = 'aborted';
      return endTurn(state, { outcome: 'interrupted', promptRestored: true });
    case 'session.error':
      return readError(state, event, at);
    case 'session.compaction_start':
      return state.quietEnd?.outcome === 'interrupted' ? stopQuietTimer(state) : [];
    // Only the extension gets this, and then need not wait for silence.
    case 'session.idle':
      if (state.isBusy && data.aborted) return endTurn(state, { outcome: 'interrupted', promptRestored: true });
      return state.quietEnd ? endQuietTurn(state) : [];
    case 'session.shutdown':
    case 'session.resume':
      state.hasLostSession = type === 'session.shutdown' && state.hasHadPrompt && !state.hasHooks;
      return [];
    default:
      return [];
  }
}

export function readEvent(state: State, event: SessionEvent, sessionId: string, at: number): Observation[] {
  return readWork(state, event) ?? (event.agentId ? [] : readMain(state, event, sessionId, at));
}
