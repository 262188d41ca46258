import type { Envelope, RunRow, Usage } from '@crewd/protocol';

export const NOT_REPORTED = 'not reported';

const COUNT = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });

/** Sums one usage figure over the runs. Returns null, not zero, if no run reports it. */
function sumOf(rows: RunRow[], key: keyof Usage): number | null {
  const values = rows.flatMap(({ usage }) => usage?.[key] ?? []);
  return values.length === 0 ? null : values.reduce((sum, value) => sum + value, 0);
}

export function tokensOf(rows: RunRow[]): string {
  const counts = [sumOf(rows, 'inputTokens'), sumOf(rows, 'outputTokens')];
  const [input, output] = counts.map((count) => (count === null ? '?' : COUNT.format(count)));
  return counts.every((count) => count === null) ? NOT_REPORTED : `${input} in, ${output} out`;
}

export function costOf(rows: RunRow[]): string {
  const cost = sumOf(rows, 'costUsd');
  if (cost === null) return NOT_REPORTED;
  return cost > 0 && cost < 0.01 ? '<$0.01' : `$${cost.toFixed(2)}`;
}

/** `waitingUser` becomes "waiting user". */
export function wordsOf(name: string): string {
  return name.replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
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

/** Returns a short label for an event, and the event's text if it has any. */
export function describe({ event }: Envelope): [what: string, text?: string | null] {
  const { type, payload } = event;
  switch (type) {
    case 'runPromptEvent':
      return ['prompt', payload.prompt];
    case 'adapterMessageEvent':
      return ['said', payload.text];
    case 'adapterToolEvent':
      return [`${payload.name} ${payload.ok === null ? 'called' : payload.ok ? 'done' : 'failed'}`, payload.detail];
    case 'adapterTurnEvent':
      return [
        `turn ${payload.turn} ended`,
        payload.outcome === 'normal' ? null : (payload.reason ?? wordsOf(payload.outcome)),
      ];
    case 'runAttentionEvent':
      return payload.attention ? ['needs you', payload.attention.detail] : ['no longer needs you'];
    case 'runEvent':
      return [wordsOf(payload.state), payload.reason];
    case 'approvalEvent':
      return [wordsOf(payload.kind), payload.action];
    case 'reportFiled':
      return ["report: the worker's own claim", payload.report.summary];
    case 'verificationEvent':
      return [`verification by Crew: ${payload.verification.state}`, payload.verification.reason];
    case 'diagnostic':
      return [payload.level, payload.message];
    default:
      return [wordsOf(('kind' in payload ? payload.kind : type).replace(/Event$/, '')).replace(/^adapter /, '')];
  }
}
