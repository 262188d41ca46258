import type { HostApi, Observation } from '@crewd/protocol/plugin';
import type { Block, TokenCounts } from './module/messages.js';
import { endTurn, openTurn, reportStoppedAgents } from './state.js';
import type { Session, State } from './state.js';
import { blocksOf, describeRefusal, failureOf, readToolBlocks, startTool, textOf, usageOf } from './work.js';

const REFUSAL_NOTICE = /^(UserPromptSubmit )?operation (blocked|stopped) by hook/i;
const INTERRUPT_NOTICE = /^\[Request interrupted by user( for tool use)?\]$/;

interface Entry {
  type?: string;
  subtype?: string;
  content?: string;
  promptSubmitEnding?: object;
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
  pendingWorkflowCount?: number;
  totalCostUSD?: number;
  hasUnknownModelCost?: boolean;
}

function readTools(host: HostApi, state: State, entry: Entry, at: number): Observation[] {
  if (entry.type === 'call-started' && entry.toolUseId) return startTool(state, entry.toolUseId, at);
  return readToolBlocks(host, state, blocksOf(entry.message?.content), at, entry.toolDenialKind ? 'deny' : undefined);
}

export function refuse(state: State, notice: string): Observation[] {
  state.submittedAt = null;
  return [{ type: 'promptRefused', detail: describeRefusal(notice), promptRestored: true }];
}

function receive(state: State, sessionId: string, text: string, at: number): Observation[] {
  openTurn(state, at);
  Object.assign(state, { promptAt: at, submittedAt: null });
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
  const { message } = entry;
  const text = textOf(message?.content);
  if (entry.isApiErrorMessage) return endTurn(state, at, failureOf(entry.error, text));
  if (!message?.id) return [{ type: 'unreadable', detail: 'an assistant entry has no message id' }];
  // Each line of a message repeats its usage, and a later line may have the fuller count.
  const usage = usageOf(message.id, message.usage, message.model);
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

function readTurnEnd(state: State, entry: Entry, at: number): Observation[] {
  const { pendingBackgroundAgentCount: pending = 0, pendingWorkflowCount: workflows = 0 } = entry;
  const startTimes = Object.values(state.agents);
  // A workflow's end starts the turn's next part, and its agents come and go until then.
  state.hasWorkflow = workflows > 0;
  if (state.hasWorkflow) return [];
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
  if (entry.isSidechain || !session)
    return [
      ...usageOf(entry.message?.id, entry.message?.usage, entry.message?.model),
      ...readTools(host, state, entry, at),
    ];
  if (entry.timestamp !== undefined) Object.assign(session, { isLive: true, readThrough: at });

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
      if (entry.promptSubmitEnding ?? REFUSAL_NOTICE.test(entry.content ?? ''))
        return refuse(state, entry.content ?? '');
      return entry.subtype === 'turn_duration' ? readTurnEnd(state, entry, at) : [];
    default:
      return [];
  }
}
