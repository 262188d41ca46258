import type { AcpAgent, HostApi, Observation } from '@crewd/protocol/plugin';
import type { Call, Report, Tokens, TurnEnd } from './messages.js';

export interface State {
  /** Sets this launch's usage apart from that of the run's earlier ones. */
  launchId: string;
  tokenReports: number;
  /** What the session had cost before this launch, if that is known. */
  earlierUsd: number | null;
}

const nameOf = ({ name, kind }: Call): string => (name || kind || 'tool').slice(0, 100);

/** Gives the function that says what one of the client's reports means. */
export function interpreterFor(host: HostApi, agent: AcpAgent): (state: State, report: Report) => Observation[] {
  function usageOf(state: State, tokens: Tokens | undefined): Observation[] {
    if (agent.tokens === undefined || tokens?.inputTokens === undefined) return [];
    const { inputTokens, outputTokens, cachedReadTokens, cachedWriteTokens } = tokens;
    const cached = agent.tokensOmitCache ? (cachedReadTokens ?? 0) + (cachedWriteTokens ?? 0) : 0;
    const key = `${state.launchId}/tokens/${agent.tokens === 'turn' ? state.tokenReports++ : 'all'}`;
    const usage = {
      inputTokens: inputTokens + cached,
      cachedInputTokens: cachedReadTokens ?? null,
      outputTokens: outputTokens ?? null,
    };
    return [{ type: 'usage', key, usage, cacheWriteTokens: cachedWriteTokens }];
  }

  function endOf({ stopReason = 'end_turn', error, wasCancelled, answer }: TurnEnd): Observation {
    // An agent may answer a cancel with anything, an error included.
    if (wasCancelled || stopReason === 'cancelled') return { type: 'turnEnded', outcome: 'interrupted' };
    if (error) return host.failedTurn(error.message, error.code === -32_003 ? 429 : error.code);
    if (agent.errorPattern && new RegExp(agent.errorPattern).test(answer)) return host.failedTurn(answer);
    if (stopReason === 'end_turn') return { type: 'turnEnded', outcome: 'normal' };
    return { type: 'turnEnded', outcome: 'apiError', detail: `the agent stopped early: ${stopReason}` };
  }

  return (state, report) => {
    switch (report.event) {
      case 'ready':
        return [
          { type: 'delivery', via: 'channel', reason: 'it speaks ACP' },
          { type: 'session', sessionId: report.sessionId },
          { type: 'ready' },
        ];
      case 'unusable':
        return [{ type: 'unusable', detail: report.detail }];
      case 'trouble':
        return [{ type: 'unreadable', detail: report.detail }];
      case 'prompt':
        return [{ type: 'promptReceived', text: report.text, messageId: report.messageId }];
      case 'active':
        return [];
      case 'text':
        return [{ type: 'text', text: report.text }];
      case 'toolStarted':
        return [
          {
            type: 'toolStarted',
            callId: report.callId,
            name: nameOf(report.call),
            detail: JSON.stringify(report.call),
          },
        ];
      case 'toolEnded':
        return [{ type: 'toolEnded', callId: report.callId, ok: report.ok, detail: report.output }];
      case 'asked':
        return [
          {
            type: 'approvalWanted',
            key: report.key,
            action: nameOf(report.call),
            arguments: JSON.stringify(report.call),
          },
        ];
      case 'withdrawn':
        return [{ type: 'approvalClosed', key: report.key }];
      case 'cost': {
        if (report.isEarlier) state.earlierUsd = report.usd;
        // Zero is what an agent says for a model whose price it lacks.
        const costUsd = report.usd - (state.earlierUsd ?? Infinity);
        return costUsd > 0 ? [{ type: 'usage', key: `${state.launchId}/cost`, usage: { costUsd } }] : [];
      }
      case 'tokens':
        return usageOf(state, report.tokens);
      case 'ended':
        return [...usageOf(state, report.tokens), { type: 'text', text: report.answer }, endOf(report)];
      default:
        return [{ type: 'unreadable', detail: 'the client sent a message of an unknown kind' }];
    }
  };
}
