import type { SettledOutcome } from './schemas/common.js';
import type { Attention } from './schemas/records.js';

const AGE_UNITS: [unit: string, seconds: number][] = [
  ['d', 86_400],
  ['h', 3_600],
  ['m', 60],
];

export function ageOf(timestamp: string): string {
  const seconds = Math.max((Date.now() - Date.parse(timestamp)) / 1000, 0);
  const [unit, size] = AGE_UNITS.find(([, length]) => seconds >= length) ?? ['s', 1];
  return `${Math.floor(seconds / size)}${unit}`;
}

/** Says why a turn has no answer, or that it has no text. */
export function describeOutcome(turn: {
  outcome: SettledOutcome;
  reason: string | null;
  quotaResetsAt?: string;
}): string {
  const { outcome, reason, quotaResetsAt } = turn;
  const what = {
    interrupted: 'the turn was interrupted',
    apiError: 'the turn ended in an API error',
    quota: 'the turn ended because a quota ran out',
    unreadable: "the turn's answer could not be read",
    normal: 'the turn ended without any text',
  }[outcome];
  return `${what}${quotaResetsAt ? `, until ${quotaResetsAt}` : ''}${reason ? `: ${reason}` : ''}`;
}

export function describeDelivery({ via, reason }: { via: 'channel' | 'paste'; reason: string }): string {
  return `prompts ${via === 'channel' ? "go through the vendor's own channel" : 'are pasted'}, because ${reason}`;
}

/** Gives a request for approval as a person reads it. It may have several lines. */
export function describeRequest(approval: { action: string; arguments: string; summary?: string }): string {
  return approval.summary ?? `${approval.action} ${approval.arguments}`;
}

/** Whether the attention is about a failure that is already over, so that the run needs only another message. */
export function needsNewMessage({ kind }: Pick<Attention, 'kind'>): boolean {
  return kind === 'quota' || kind === 'apiError' || kind === 'refused';
}

/** Names the characters that show nothing or reorder their line, with which a command or a diff could pass for another. */
export function showHidden(text: string): string {
  return text.replace(/(?![\n\t])[\p{Cc}\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069]/gu, (hidden) =>
    hidden === '\r' ? '␍' : `‹U+${hidden.codePointAt(0)!.toString(16).toUpperCase().padStart(4, '0')}›`,
  );
}

/**
 * Escapes each `@path`. Vendors attach such a file without asking, and text from a model must not be able to cause
 * that.
 */
export function withoutMentions(text: string): string {
  return text.replace(/(?<![\w\\])@(?=\S)/g, '\\@');
}
