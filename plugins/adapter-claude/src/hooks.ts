import { join } from 'node:path';
import type { Action, ApprovalAnswer, HookCall, HostApi, Observation } from '@crewd/protocol/plugin';
import { fallBack, followSession, isPasting } from './delivery.js';
import { closeAsks } from './state.js';
import type { State } from './state.js';

const DAY_SECONDS = 86_400;
/** These ask the person something, or for a plan. A yes from outside the dialog would answer neither. */
const QUESTION_TOOLS = new Set(['AskUserQuestion', 'ExitPlanMode']);
/** A prompt that a person types straight after `/resume` is stamped a little before the hook's call arrives. */
const HOOK_LAG_MS = 1_000;

interface Payload {
  session_id?: string;
  transcript_path?: string;
  source?: string;
  /** It follows a `cd` in an earlier command. */
  cwd?: string;
  prompt?: string;
  agent_id?: string;
  agent_type?: string;
  tool_name?: string;
  tool_input?: unknown;
}

/** Claude Code merges these with the user's own hooks. */
export function hooksOf(hookCommand: string): Record<string, object> {
  const hook = (words: string, timeout?: number): object => ({
    hooks: [{ type: 'command', command: `${hookCommand} ${words}`, timeout }],
  });
  return {
    // The hook's parent is Claude Code itself, even when `bin` is a wrapper, and its pid names the status file.
    SessionStart: hook('notify SessionStart.$PPID'),
    UserPromptSubmit: hook('notify UserPromptSubmit'),
    Stop: hook('notify Stop'),
    StopFailure: hook('notify Stop'),
    SubagentStart: hook('notify SubagentStart'),
    SubagentStop: hook('notify SubagentStop'),
    PermissionRequest: hook('ask PermissionRequest', DAY_SECONDS),
  };
}

function startSession(
  state: State,
  { session_id, transcript_path, source }: Payload,
  pid: string,
  at: number,
): Observation[] {
  if (!session_id || !transcript_path) return [{ type: 'unreadable', detail: 'SessionStart names no transcript' }];
  const isReturn = source === 'resume' && Object.keys(state.sessions).length > 0;
  state.sessions[session_id] ??= {
    since: isReturn ? at - HOOK_LAG_MS : state.launchedAt,
    isLive: false,
    earlierCost: 0,
  };
  state.transcript = { sessionId: session_id, path: transcript_path, pid, namedAt: state.transcript?.namedAt ?? at };
  if (isPasting(state)) return [...followSession(state), { type: 'ready' }];
  const reason = state.delivery!.whyNoModule;
  return reason === null ? [] : fallBack(state, reason, at);
}

/** A transcript moves when its session changes directory, and is then read on from the same entry. */
function followMove(state: State, { session_id: sessionId = '', transcript_path: path }: Payload): Observation[] {
  const { transcript, sessions } = state;
  if (!path || transcript?.sessionId !== sessionId || transcript.path === path) return [];
  transcript.path = path;
  const session = sessions[sessionId]!;
  session.since = Math.max(session.since, (session.readThrough ?? 0) + 1);
  return isPasting(state) ? followSession(state) : [];
}

function startAgent(state: State, { agent_id: id, transcript_path }: Payload, at: number): Observation[] {
  if (!id || !transcript_path) return [];
  state.agents[id] = at;
  state.stoppedAgents = state.stoppedAgents.filter((stopped) => stopped !== id);
  const path = join(transcript_path.replace(/\.jsonl$/, ''), 'subagents', `agent-${id}.jsonl`);
  return [
    { type: 'subagentStarted', id },
    { type: 'follow', path, tag: `agent:${id}`, format: 'transcript' },
  ];
}

/** The hooks module reports all of this too. */
function readProgress(state: State, event: string | undefined, hook: Payload, at: number): Observation[] {
  const { agent_id: agentId = null, prompt = '' } = hook;
  switch (event) {
    case 'UserPromptSubmit':
      if (agentId !== null || prompt.startsWith('<task-notification>')) return [];
      state.submittedAt = at;
      return [{ type: 'promptSubmitted' }];
    case 'Stop':
      state.stoppedAt = at;
      return [];
    case 'SubagentStart':
      return startAgent(state, hook, at);
    case 'SubagentStop':
      if (agentId === null) return [];
      delete state.agents[agentId];
      state.stoppedAgents.push(agentId);
      return [];
    default:
      return [];
  }
}

export function readHook(
  host: HostApi,
  state: State,
  { name, payload, callId, at }: HookCall & { at: number },
): Observation[] {
  const [event, pid = ''] = name.split('.');
  const hook = (payload ?? {}) as Payload;
  const { agent_id: agentId = null, tool_name: tool, tool_input: input = {} } = hook;
  if (event === 'SessionStart') return startSession(state, hook, pid, at);
  if (event !== 'PermissionRequest') {
    return [
      ...followMove(state, hook),
      ...(isPasting(state) ? readProgress(state, event, hook, at) : []),
      ...closeAsks(state, (ask) => event === 'SubagentStop' && agentId !== null && ask.agentId === agentId),
    ];
  }
  if (!tool) return [{ type: 'unreadable', detail: 'PermissionRequest names no tool' }];
  // Unanswered, the hook leaves the matter to the dialog, which Crew reports.
  if (QUESTION_TOOLS.has(tool)) return [];
  state.asks.push({ callId, call: host.digest([tool, input]), at, agentId });
  return [{ type: 'approvalWanted', key: callId, action: tool, arguments: JSON.stringify(input), directory: hook.cwd }];
}

export function answerApproval({ key, decision, reason }: ApprovalAnswer): Action[] {
  const verdict = decision === 'approve' ? { behavior: 'allow' } : { behavior: 'deny', message: reason };
  const output = { hookSpecificOutput: { hookEventName: 'PermissionRequest', decision: verdict } };
  return [{ type: 'reply', callId: key, output: JSON.stringify(output) }];
}
