// A run's state, title and cost in the words that people see.
import type { Attention, Run } from './schemas/records.js';
import type { RunState } from './vocabulary.js';

const TITLE_CHARS = 72;

const STATE_WORDS: Record<RunState, string> = {
  queued: 'queued',
  starting: 'starting',
  working: 'working',
  waitingUser: 'done',
  waitingPeer: 'waiting',
  paused: 'paused',
  succeeded: 'done',
  failed: 'failed',
  cancelled: 'cancelled',
  lost: 'lost',
};

/** `isInterrupted` tells that its last turn was, so that it waits with no answer. */
export function statusOf(run: {
  state: RunState;
  attention: object | null;
  isInterrupted?: boolean;
  unreachable?: object;
}): string {
  if (run.unreachable) return 'unreachable';
  if (run.attention) return 'needs you';
  return run.state === 'waitingUser' && run.isInterrupted ? 'stopped' : STATE_WORDS[run.state];
}

/** Splits a name in camel case into words, such as the kind of an attention. */
export function inWords(name: Attention['kind'] | (string & {})): string {
  return name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`).replace(/^api /, 'API ');
}

/** Why a run ended, said to the person who is its operator. */
export function describeReason(reason: string): string {
  return reason.replace(/^(\w+) by the operator/, '$1 by you');
}

/** Makes a title of a text's first line. */
export function titleFrom(text: string): string {
  const line = /\S.*/.exec(text)?.[0].slice(0, 4 * TITLE_CHARS) ?? '';
  const letters = Array.from(
    line
      .replace(/^#+ /, '')
      .replace(/[\p{Cc}\s]+/gu, ' ')
      .trim(),
  );
  return letters.length > TITLE_CHARS ? `${letters.slice(0, TITLE_CHARS - 1).join('')}…` : letters.join('');
}

/** A run's name and title together. */
export function labelOf({ name, title }: { name?: string; title?: string }): string {
  return [name, title].filter(Boolean).join(': ');
}

export interface Cost {
  usd: number;
  isEstimate: boolean;
}

/** What the vendor has stated, or else the estimate. Null if neither is known. */
export function costOf({ usage, estimatedUsd }: Pick<Run, 'usage' | 'estimatedUsd'>): Cost | null {
  if (usage.costUsd !== null) return { usd: usage.costUsd, isEstimate: false };
  return estimatedUsd === undefined ? null : { usd: estimatedUsd, isEstimate: true };
}

/** Such as `$1.20`, or `~$1.20` for an estimate. A cost that is not zero is never shown as zero. */
export function describeCost({ usd, isEstimate }: Cost): string {
  const isTiny = usd > 0 && usd < 0.005;
  return `${isEstimate ? '~' : ''}${isTiny ? '<$0.01' : `$${usd.toFixed(2)}`}`;
}
