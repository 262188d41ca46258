// Reads the reports of the hooks module. While that runs, they are the one source of turns.
import { readFileSync } from 'node:fs';
import type { HostApi, LaunchRequest, Observation } from '@crewd/protocol/plugin';
import { fallBack, setNeedsTyping, useChannel } from './delivery.js';
import type { Ending, Report } from './module/messages.js';
import type { Run } from './module/run.js';
import { endTurn, openTurn, reportStoppedAgents } from './state.js';
import type { State } from './state.js';
import { describeRefusal, failureOf, readToolBlocks, startTool, usageOf } from './work.js';

/** Claude Code writes its typings beside a module, so each run has a copy of its own. */
const MODULE: string = readFileSync(new URL('module/register.js', import.meta.url), 'utf8');

export function moduleFiles({
  httpSocket: socket,
  permissionMode,
  workerTools,
}: LaunchRequest): Record<string, string> {
  const run: Run = {
    socket,
    isReadOnly: permissionMode === 'readonly',
    toolPrefix: workerTools && `mcp__${workerTools.name}__`,
  };
  return {
    'plugin/.claude-plugin/plugin.json': JSON.stringify({ name: 'crew', version: '1.0.0' }),
    'plugin/hooks/hooks.json': JSON.stringify({ modules: ['./register.js'] }),
    'plugin/hooks/register.js': MODULE,
    'plugin/hooks/run.js': `export const run = ${JSON.stringify(run)};\n`,
  };
}

function startAgent(state: State, id: string, at: number): Observation[] {
  state.agents[id] ??= at;
  state.stoppedAgents = state.stoppedAgents.filter((stopped) => stopped !== id);
  return [{ type: 'subagentStarted', id }];
}

function stopAgent(state: State, id: string): void {
  if (!(id in state.agents)) return;
  delete state.agents[id];
  state.stoppedAgents.push(id);
}

function readAnswered(state: State, background: string[], at: number): Observation[] {
  // A subagent that ended during the main agent's last reply is still to be announced to it, in a further turn.
  const isAnnouncementDue = state.stoppedAgents.length > 0;
  // A workflow has no turn of its own, so only this list shows that it has begun or ended.
  for (const id of state.workflows ?? []) if (!background.includes(id)) stopAgent(state, id);
  const unknown = background.filter((id) => !(id in state.agents) && !state.stoppedAgents.includes(id));
  state.workflows = [...(state.workflows ?? []).filter((id) => background.includes(id)), ...unknown];
  const started = unknown.flatMap((id) => startAgent(state, id, at));
  // Those left running by an interrupted turn are not this one's to wait for.
  const startTimes = Object.values(state.agents);
  const isWaiting =
    startTimes.some((startedAt) => startedAt >= state.promptAt) || (isAnnouncementDue && startTimes.length === 0);
  if (!isWaiting) return endTurn(state, at, { outcome: 'normal' });
  if (state.turn) state.turn.hasAnswer = true;
  return [...started, { type: 'turnEnded', outcome: 'normal', afterSubagents: true }];
}

function readEnding(state: State, { reason, error, detail, resetsAt, background }: Ending, at: number): Observation[] {
  if (reason === 'answer') return readAnswered(state, background, at);
  // Only a typed prompt is put back. Any other text in the composer is a person's.
  if (reason === 'aborted') return endTurn(state, at, { outcome: 'interrupted', promptRestored: state.turn?.wasTyped });
  return endTurn(state, at, { ...failureOf(error, detail ?? 'Claude Code reported an error'), resetsAt });
}

function readPrompt(state: State, report: Extract<Report, { messageId: unknown }>, at: number): Observation[] {
  const wasTyped = report.messageId === null;
  // A typed prompt may be Crew's own, which the host tells by its text.
  const messageId = wasTyped && state.needsTyping ? undefined : report.messageId;
  if (report.event === 'submitted') return messageId === null ? [] : [{ type: 'promptSubmitted' }];
  if (report.event === 'refused')
    return [{ type: 'promptRefused', messageId, detail: describeRefusal(report.detail), promptRestored: wasTyped }];
  openTurn(state, at);
  state.turn!.wasTyped = wasTyped;
  state.promptAt = at;
  return [
    { type: 'session', sessionId: report.sessionId },
    { type: 'promptReceived', text: report.text, messageId },
    ...setNeedsTyping(state, false),
  ];
}

export function readReport(host: HostApi, state: State, report: Report, at: number): Observation[] {
  if (report.event === 'hello') return useChannel(state);
  if (state.delivery?.via !== 'channel') return [];
  switch (report.event) {
    case 'unloaded':
      return fallBack(state, "Crew's plugin was turned off in Claude Code", at);
    case 'stopped':
      return setNeedsTyping(state, true);
    case 'submitted':
    case 'refused':
    case 'prompt':
      return readPrompt(state, report, at);
    case 'started':
      openTurn(state, at);
      return [{ type: 'turnStarted' }, ...reportStoppedAgents(state)];
    case 'text':
      return [{ type: 'text', text: report.text, partOf: report.step }];
    case 'tools': {
      // The main agent hears of a subagent's end with its next tool result.
      const heard = state.turn?.hasAnswer === false && report.blocks.some(({ type }) => type === 'tool_result');
      return [...readToolBlocks(host, state, report.blocks, at), ...(heard ? reportStoppedAgents(state) : [])];
    }
    case 'running':
      return startTool(state, report.callId, at);
    case 'usage':
      return usageOf(report.step, report.usage);
    case 'cost':
      return [{ type: 'usage', key: `cost:${report.key}`, usage: { costUsd: report.usd } }];
    case 'agentStarted':
      return startAgent(state, report.id, at);
    case 'agentEnded':
      stopAgent(state, report.id);
      return state.turn ? [] : reportStoppedAgents(state);
    case 'state':
      state.idleSince = report.status === 'idle' ? at : null;
      state.waitingFor = report.waitingFor ?? null;
      return [];
    case 'ended':
      return readEnding(state, report, at);
    case 'failed':
      return [{ type: 'unreadable', detail: `the hooks module failed: ${report.detail}` }];
    default:
      return [{ type: 'unreadable', detail: 'the hooks module sent a report of an unknown kind' }];
  }
}
