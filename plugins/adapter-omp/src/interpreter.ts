import type { Evidence, Interpretation, Observation } from '@crewd/protocol/plugin';
import type { OmpUsage, Report } from './messages.js';

export interface State {
  /** Null until the bridge has reported. */
  status: { hasModel: boolean } | null;
}

type Ended = Extract<Report, { event: 'ended' }>;

/** omp's `input` leaves the cache out, and its cost is 0 for a model whose price it does not know. */
function usageOf(key: string, { input, output, cacheRead, cacheWrite, cost }: OmpUsage, model?: string): Observation {
  const counts = { inputTokens: input + cacheRead + cacheWrite, cachedInputTokens: cacheRead, outputTokens: output };
  const usage = { ...counts, costUsd: cost?.total || null };
  return { type: 'usage', key, usage, model: model || undefined, cacheWriteTokens: cacheWrite };
}

function turnEndOf({ last }: Ended): Observation {
  if (last === null || last.stopReason === 'aborted') return { type: 'turnEnded', outcome: 'interrupted' };
  if (last.stopReason !== 'error') return { type: 'turnEnded', outcome: 'normal' };
  const { errorStatus, errorMessage = 'omp reported an error' } = last;
  const isQuota = errorStatus === 429 || errorStatus === 402 || /credit balance|usage limit/i.test(errorMessage);
  return { type: 'turnEnded', outcome: isQuota ? 'quota' : 'apiError', detail: errorMessage };
}

function observe(state: State, report: Report): Observation[] {
  const { agent } = report;
  switch (report.event) {
    case 'status':
      state.status = { hasModel: report.hasModel };
      return [
        { type: 'delivery', via: 'channel', reason: "Crew's extension has loaded" },
        ...(report.hasModel ? [{ type: 'ready' } as const] : []),
      ];
    case 'prompt':
      if (agent !== null) return [];
      return [
        { type: 'session', sessionId: report.sessionId },
        { type: 'promptReceived', text: report.text },
      ];
    case 'started':
      // The main agent's start comes before its prompt, which is what says whose turn this is.
      return agent === null ? [] : [{ type: 'subagentStarted', id: agent }];
    case 'reply': {
      const { text, usage, model } = report.reply;
      const said: Observation[] = agent === null ? [{ type: 'turnStarted' }, { type: 'text', text }] : [];
      return usage ? [...said, usageOf(report.key, usage, model)] : said;
    }
    case 'toolStarted':
      return [{ type: 'toolStarted', callId: report.callId, name: report.name, detail: report.input }];
    case 'toolEnded':
      return [{ type: 'toolEnded', callId: report.callId, ok: !report.isError, detail: report.output }];
    case 'asked':
      return [{ type: 'approvalWanted', key: report.key, action: report.name, arguments: report.input }];
    case 'withdrawn':
      return [{ type: 'approvalClosed', key: report.key }];
    case 'ended':
      return [agent === null ? turnEndOf(report) : { type: 'subagentEnded', id: agent }];
    case 'failed':
      return [{ type: 'unreadable', detail: `the bridge failed: ${report.detail}` }];
    default:
      return [{ type: 'unreadable', detail: 'the bridge sent a message of an unknown kind' }];
  }
}

export function interpret(state: State, evidence: Evidence): Interpretation<State> {
  return { observations: evidence.kind === 'bridge' ? observe(state, (evidence.message ?? {}) as Report) : [], state };
}
