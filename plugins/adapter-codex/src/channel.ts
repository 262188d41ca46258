// Reads a worker that runs on its private app-server, from what the wrapper reports.
import type { Observation } from '@crewd/protocol/plugin';
import type { ChannelState, State } from './state.js';
import { toolEnded, toolStarted } from './tools.js';
import { closeAsks, expectSubagents, failedTurn, NOT_TAKEN, noteLimits } from './turns.js';
import type { Item, Notice, Report } from './wire.js';

type OnChannel = State & { channel: ChannelState };

export const CHANNEL_REASON = 'Codex runs on an app-server of its own';

function refuse({ channel }: OnChannel, reason: string): Observation[] {
  const messageId = channel.sentId;
  channel.sentId = null;
  return messageId === null ? [] : [{ type: 'promptRefused', messageId, detail: `${NOT_TAKEN}: ${reason}` }];
}

/** The server repeats its last figures after an error, and on a resume, when no turn is running. */
function readUsage(
  { channel, agents }: OnChannel,
  { threadId = '', turnId, tokenUsage, model }: Notice,
): Observation[] {
  const { total, last } = tokenUsage!;
  const isNew = channel.totals[threadId] !== total.totalTokens;
  channel.totals[threadId] = total.totalTokens;
  if (!isNew || (turnId !== channel.turnId && turnId !== agents[threadId])) return [];
  const { inputTokens, cachedInputTokens, cacheWriteInputTokens: cacheWriteTokens, outputTokens } = last;
  const key = `${threadId}:${total.totalTokens}`;
  return [{ type: 'usage', key, usage: { inputTokens, cachedInputTokens, outputTokens }, model, cacheWriteTokens }];
}

/** The wrapper reports only the hooks that blocked something. */
function readBlock(state: OnChannel, { run }: Notice, isSubagent: boolean): Observation[] {
  const { id, eventName } = run!;
  const reason = run!.entries.map(({ text }) => text).join('\n');
  if (!isSubagent && (eventName === 'userPromptSubmit' || eventName === 'sessionStart'))
    return refuse(state, reason || 'a hook refused it');
  // A command that a hook denies never becomes an item. The hook's id ends with that of the call.
  const callId = id.split(':').at(-1)!;
  if (eventName !== 'permissionRequest' || callId in state.channel.tools) return [];
  return [
    { type: 'toolStarted', callId, name: 'exec_command' },
    { type: 'toolEnded', callId, ok: false, detail: reason },
  ];
}

function readTool({ channel }: OnChannel, item: Item, turnId: string, isDone: boolean): Observation[] {
  if (isDone) {
    // A background command can end long after its turn.
    if (!(item.id in channel.tools)) return [];
    delete channel.tools[item.id];
    return [toolEnded(item)];
  }
  const started = toolStarted(item);
  if (started) channel.tools[item.id] = turnId;
  return started ? [started] : [];
}

function readDelegation(state: OnChannel, item: Item): Observation[] {
  if (item.type !== 'collabAgentToolCall' && item.type !== 'subAgentActivity') return [];
  state.hasDelegated = true;
  if (item.tool !== 'spawnAgent' && item.kind !== 'started') return [];
  return expectSubagents(state, item.receiverThreadIds ?? [item.agentThreadId]);
}

function readMainItem(state: OnChannel, item: Item, turnId: string, isDone: boolean): Observation[] {
  const { channel } = state;
  // A person can switch to a conversation in the middle of its turn.
  if (!isDone) channel.turnId ??= turnId;
  if (item.source === 'userShell') channel.runsOwnCommand = !isDone;
  if (item.type === 'userMessage') {
    const messageId = item.clientId === channel.sentId ? channel.sentId : null;
    if (messageId !== null) channel.sentId = null;
    // A steer leaves the turn waiting for the subagents that it has started.
    if (!state.isBusy) state.hasDelegated = false;
    state.isBusy = true;
    return [{ type: 'promptReceived', text: '', messageId }];
  }
  if (item.type === 'agentMessage' || item.type === 'plan')
    return [{ type: 'turnStarted' }, { type: 'text', text: item.text ?? '' }];
  const tool = readTool(state, item, turnId, isDone);
  const start: Observation[] = tool.length > 0 && !isDone ? [{ type: 'turnStarted' }] : [];
  return [...start, ...tool, ...readDelegation(state, item)];
}

function endMainTurn(state: OnChannel, { status, error }: NonNullable<Notice['turn']>): Observation[] {
  Object.assign(state.channel, { turnId: null, runsOwnCommand: false });
  state.isBusy = false;
  const refusal = refuse(state, error?.message ?? 'its turn ended first');
  if (status === 'interrupted') return [...refusal, { type: 'turnEnded', outcome: 'interrupted' }];
  if (status !== 'completed') return [...refusal, failedTurn(state, error?.codexErrorInfo, error?.message)];
  return [...refusal, { type: 'turnEnded', outcome: 'normal', afterSubagents: state.hasDelegated }];
}

function readNotice(state: OnChannel, method: string, params: Notice, isSubagent: boolean): Observation[] {
  const { channel, agents } = state;
  const { threadId = '', turnId = '', turn, item, rateLimits } = params;
  switch (method) {
    case 'turn/started':
      if (isSubagent) agents[threadId] = turn!.id;
      else channel.turnId = turn!.id;
      return isSubagent ? [{ type: 'subagentStarted', id: threadId }] : [];
    case 'turn/completed': {
      for (const [callId, owner] of Object.entries(channel.tools)) if (owner === turn!.id) delete channel.tools[callId];
      const closed = closeAsks(state, (ask) => ask.turnId === turn!.id);
      if (!isSubagent) return [...closed, ...endMainTurn(state, turn!)];
      agents[threadId] = false;
      return [...closed, { type: 'subagentEnded', id: threadId }];
    }
    case 'item/started':
    case 'item/completed':
      if (isSubagent) return readTool(state, item!, turnId, method === 'item/completed');
      return [
        // Named only at a prompt: a conversation that never had one cannot be resumed.
        ...(item!.type === 'userMessage' ? [{ type: 'session', sessionId: threadId } as const] : []),
        ...readMainItem(state, item!, turnId, method === 'item/completed'),
      ];
    case 'hook/completed':
      return readBlock(state, params, isSubagent);
    case 'thread/tokenUsage/updated':
      return readUsage(state, params);
    default:
      if (rateLimits) noteLimits(state, [rateLimits.primary, rateLimits.secondary]);
      return [];
  }
}

function readOnChannel(state: OnChannel, report: Report): Observation[] {
  switch (report.type) {
    case 'hello':
      return [{ type: 'delivery', via: 'channel', reason: CHANNEL_REASON }];
    case 'fallback':
      delete (state as State).channel;
      return [{ type: 'delivery', via: 'paste', reason: report.cause }];
    case 'unusable':
      return [{ type: 'unusable', detail: report.detail }];
    case 'serverEnded':
      return [{ type: 'unreadable', detail: report.cause }];
    case 'thread':
      state.channel.hasThread = true;
      return [{ type: 'ready' }];
    case 'queued':
      return [{ type: 'promptSubmitted' }];
    case 'sent':
      state.channel.sentId = report.messageId;
      return [];
    case 'rejected':
      return refuse(state, report.cause);
    case 'notice':
      return readNotice(state, report.method, report.params, report.isSubagent);
    case 'request': {
      const { key, turnId, action, details, isShown, cwd } = report;
      const place = cwd ? { directory: cwd } : action === 'Bash' && ({ details: 'hidden' } as const);
      state.asks.push({ callId: key, turnId });
      return [{ type: 'approvalWanted', key, action, arguments: JSON.stringify(details), isShown, ...place }];
    }
    case 'resolved':
      state.asks = state.asks.filter(({ callId }) => callId !== report.key);
      return [{ type: 'approvalClosed', key: report.key, decision: report.decision }];
    default:
      return [{ type: 'unreadable', detail: 'the wrapper of Codex sent a message of an unknown type' }];
  }
}

export function readReport(state: State, report: Report | null): Observation[] {
  if (!state.channel || !report) return [{ type: 'unreadable', detail: 'a message came from no wrapper of Codex' }];
  return readOnChannel(state as OnChannel, report);
}
