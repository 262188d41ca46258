import { dirname, join } from 'node:path';
import type { Action, ApprovalAnswer, HookCall, HostApi, Observation } from '@crewd/protocol/plugin';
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
  agent_id?: string;
  agent_type?: string;
  tool_name?: string;
  tool_input?: unknown;
}

/** Claude Code merges these with the user's own hooks. */
export function hookSettings(hookCommand: string): object {
  const hook = (words: string, timeout?: number): object[] => [
    { hooks: [{ type: 'command', command: `${hookCommand} ${words}`, timeout }] },
  ];
  return {
    // A user's `disableAllHooks` would leave Crew blind.
    disableAllHooks: false,
    hooks: {
      // The hook's parent is Claude Code itself, even when `bin` is a wrapper, and its pid names the status file.
      SessionStart: hook('notify SessionStart.$PPID'),
      Stop: hook('notify Stop'),
      StopFailure: hook('notify Stop'),
      SubagentStart: hook('notify SubagentStart'),
      SubagentStop: hook('notify SubagentStop'),
      PermissionRequest: hook('ask PermissionRequest', DAY_SECONDS),
    },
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
  const status = join(dirname(transcript_path), '../../sessions', `${pid}.json`);
  return [
    { type: 'follow', path: transcript_path, tag: session_id, format: 'transcript' },
    { type: 'follow', path: status, tag: 'status', format: 'status' },
    { type: 'ready' },
  ];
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

export function readHook(
  host: HostApi,
  state: State,
  { name, payload, callId, at }: HookCall & { at: number },
): Observation[] {
  const [event, pid = ''] = name.split('.');
  const hook = (payload ?? {}) as Payload;
  const { agent_id: agentId = null, tool_name: tool, tool_input: input = {} } = hook;
  switch (event) {
    case 'SessionStart':
      return startSession(state, hook, pid, at);
    case 'Stop':
      state.stoppedAt = at;
      return [];
    case 'SubagentStart':
      return startAgent(state, hook, at);
    case 'SubagentStop':
      if (agentId === null) return [];
      delete state.agents[agentId];
      state.stoppedAgents.push(agentId);
      return closeAsks(state, (ask) => ask.agentId === agentId);
    case 'PermissionRequest':
      if (!tool) return [{ type: 'unreadable', detail: 'PermissionRequest names no tool' }];
      // Unanswered, the hook leaves the matter to the dialog, which Crew reports.
      if (QUESTION_TOOLS.has(tool)) return [];
      state.asks.push({ callId, call: host.digest([tool, input]), at, agentId });
      return [{ type: 'approvalWanted', key: callId, action: tool, arguments: JSON.stringify(input) }];
    default:
      return [];
  }
}

export function answerApproval({ key, decision, reason }: ApprovalAnswer): Action[] {
  const verdict = decision === 'approve' ? { behavior: 'allow' } : { behavior: 'deny', message: reason };
  const output = { hookSpecificOutput: { hookEventName: 'PermissionRequest', decision: verdict } };
  return [{ type: 'reply', callId: key, output: JSON.stringify(output) }];
}
