// What the built-in rules are made of. Each rule must run in linear time: every repeat is bounded, or consumes a run of
// characters in which no other match of that rule can start.
import { isMasked } from './values.js';

export interface Span {
  start: number;
  end: number;
  /** The rule, as `[REDACTED:name]` shows it. */
  name: string;
}

export interface Rule {
  name: string;
  /** Its group `secret` is what is hidden, and must end the match. Without that group, the whole match is hidden. */
  pattern: RegExp;
  accepts: (secret: string, groups: Record<string, string | undefined>) => boolean;
}

/** Matches just after a JSON escape, a URL's escape or a colour code. Those end in a letter or digit, but are no words. */
export const AFTER_ESCAPE = String.raw`(?<=\\[bfnrt]|\\u[0-9a-f]{4}|%[0-9A-F]{2}|(?:\x1b|\\u001b)(?:\[[0-?]{0,32}[A-Za-z]|\(B))`;
export const ALNUM = 'A-Za-z0-9';
export const BASE64_URL = String.raw`\w-`;
export const BASE64 = 'A-Za-z0-9+/';
export const HEX = '0-9a-f';
/** A quote, also as JSON escapes it. */
export const QUOTE = String.raw`\\{0,3}["']`;

/** Matches a prefix at the start of a word. The prefix comes before the look-behind, so that other text is skipped fast. */
export function opening(prefix: string, word: string = ALNUM): string {
  return `(?:${prefix})(?<=(?:(?<![${word}])|${AFTER_ESCAPE})(?:${prefix}))`;
}

/** Matches at least `count` of the characters. `{n,}` would overflow the engine's stack on a run of some millions. */
export function atLeast(count: number, characters: string): string {
  return `[${characters}]{${count}}[${characters}]*`;
}

export function rule(name: string, source: string, accepts: Rule['accepts'], flags: string = ''): Rule {
  return { name, pattern: new RegExp(source, `g${flags}`), accepts };
}

export const isUnmasked = (secret: string): boolean => !isMasked(secret);
export const anyOf = (words: string): string => words.trim().split(/\s+/).join('|');

export function matchAt(pattern: RegExp, text: string, position: number): RegExpExecArray | null {
  pattern.lastIndex = position;
  return pattern.exec(text);
}
