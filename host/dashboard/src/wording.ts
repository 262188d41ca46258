import type { Envelope, Landing, PlanCost, Usage } from '@crewd/protocol';
import { describeCost, describeOutcome, describeReason, inWords, statusOf } from '@crewd/protocol/board';
import type { Row } from './api.js';

export const NOT_REPORTED = 'not reported';

const COUNT = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });

/** Sums one usage figure over the runs. Returns null, not zero, if no run reports it. */
function sumOf(rows: Row[], key: keyof Usage): number | null {
  const values = rows.flatMap(({ details }) => details.usage[key] ?? []);
  return values.length === 0 ? null : values.reduce((sum, value) => sum + value, 0);
}

export function tokensOf(rows: Row[]): string {
  const counts = [sumOf(rows, 'inputTokens'), sumOf(rows, 'outputTokens')];
  const [input, output] = counts.map((count) => (count === null ? '?' : COUNT.format(count)));
  return counts.every((count) => count === null) ? NOT_REPORTED : `${input} in, ${output} out`;
}

export function costOf(rows: Row[]): string {
  const costs = rows.flatMap(({ cost }) => cost ?? []);
  const usd = costs.reduce((sum, cost) => sum + cost.usd, 0);
  return costs.length === 0
    ? NOT_REPORTED
    : describeCost({ usd, isEstimate: costs.some(({ isEstimate }) => isEstimate) });
}

export function describePlanCost({ usd, isEstimate, unknownRuns }: PlanCost): string {
  if (usd === null) return NOT_REPORTED;
  return `${describeCost({ usd, isEstimate })}${unknownRuns > 0 ? ' or more' : ''}`;
}

export function describeChange({ change }: Pick<Row, 'change'>): string {
  if (!change) return '';
  return `${change.files} file${change.files === 1 ? '' : 's'}, +${change.insertions} −${change.deletions}`;
}

export function timeOf(timestamp: string | number): string {
  const date = new Date(timestamp);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(undefined, {
    ...(!isToday && { dateStyle: 'short' }),
    timeStyle: 'medium',
    hourCycle: 'h23',
  });
}

export function landingStateOf({ state }: Landing): string {
  return state === 'verifying' ? 'being checked' : inWords(state);
}

type Told = [what: string, text?: string | null];

const WORKSPACE_NEWS: Record<string, string> = {
  leaseAcquired: 'its workspace is ready',
  applyCompleted: 'merged into your files',
  applyConflict: 'a merge conflicted',
  leaseReleased: 'its workspace was released',
  cleanupFailed: 'its workspace could not be removed',
};

/** Gives an event in plain words, with its text if it has any. Undefined for one that is only bookkeeping. */
export function describe({ event }: Envelope): Told | undefined {
  const { type, payload } = event;
  switch (type) {
    case 'runPromptEvent':
      return ['prompt', payload.prompt];
    case 'adapterMessageEvent':
      return ['said', payload.text];
    case 'adapterToolEvent':
      return payload.ok
        ? undefined
        : [`${payload.ok === null ? 'called' : 'failed to call'} ${payload.name}`, payload.summary ?? payload.detail];
    case 'adapterTurnEvent':
      return payload.outcome === 'normal'
        ? ['answered']
        : [describeOutcome({ ...payload, reason: null }), payload.reason];
    case 'runAttentionEvent':
      return payload.attention ? ['needs you', payload.attention.detail] : undefined;
    case 'runEvent':
      return ['queued', 'waitingUser', 'waitingPeer'].includes(payload.state)
        ? undefined
        : [
            payload.state === 'succeeded' ? 'finished' : statusOf({ ...payload, attention: null }),
            payload.reason && describeReason(payload.reason),
          ];
    case 'queueEvent':
      return ['queued', payload.queued.reason];
    case 'messageEvent':
      return payload.message?.payload
        ? [payload.message.direction === 'toWorker' ? 'message to it' : 'message from it', payload.message.payload]
        : undefined;
    case 'approvalEvent':
      return payload.decision ? [payload.decision === 'approve' ? 'approved' : 'denied', payload.reason] : undefined;
    case 'reportFiled':
      return ["report: the worker's own claim", payload.report.summary];
    case 'verificationEvent':
      return [`check by Crew: ${payload.verification.state}`, payload.verification.reason];
    case 'landingEvent':
      return payload.landing.endedAt || payload.landing.state === 'sentBack'
        ? [`landing on ${payload.landing.onto}: ${landingStateOf(payload.landing)}`, payload.landing.reason]
        : undefined;
    case 'workspaceEvent':
      return WORKSPACE_NEWS[payload.kind] ? [WORKSPACE_NEWS[payload.kind]!, payload.reason] : undefined;
    case 'planEvent':
      return [`plan ${payload.plan.name}: ${inWords(payload.plan.state)}`, payload.plan.reason];
    case 'diagnostic':
      return [payload.level, payload.message];
    case 'runtimeStopping':
      return [payload.restarting ? 'the daemon restarted' : 'the daemon stopped'];
    default:
      return undefined;
  }
}
