import { LIMITS, RpcError } from '@crewd/protocol';
import type { Redacted } from '@crewd/protocol';
import { findSecrets } from './secrets/find-secrets.js';
import { AFTER_ESCAPE } from './secrets/rule.js';
import type { Span } from './secrets/rule.js';
import { MIN_SECRET_CHARS } from './secrets/values.js';
import { UserPatterns } from './user-patterns.js';
import type { Matching } from './user-patterns.js';
import { startOf } from '../../system/text.js';

/** The rule name given to a whole text on which the configured patterns ran out of time. */
const UNCHECKED = 'slow_pattern';
const CONFIGURED = 'configured_pattern';
const KNOWN = 'environment_secret';
/** Where a word starts. The value of a short flag, as in `-pVALUE`, counts as a word. */
const WORD_START = new RegExp(String.raw`(?![\p{L}\p{N}])|(?<![\p{L}\p{N}])|(?<=\s-[a-z])|${AFTER_ESCAPE}`, 'uy');
const WORD_END = /(?<![\p{L}\p{N}])|(?![\p{L}\p{N}])/uy;
/** What ends a command or starts another, in a shell or in the JSON around one. */
const ENDS_COMMAND = /[;&|<>()`\n\r]|\$[({]|\\[nr]/;
const UUID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/g;

/** Redacted text, and how it differs from the original. */
export interface Redaction {
  text: Redacted;
  /** How many secrets were replaced. */
  count: number;
  /** Whether its end was cut, to fit the journal's limit. */
  isCut: boolean;
}

function holdsAt(pattern: RegExp, text: string, position: number): boolean {
  pattern.lastIndex = position;
  return pattern.test(text);
}

function clip(text: string, chars: number): string {
  if (text.length <= chars) return text;
  return `${startOf(text, chars)}… [cut]`;
}

/** Replaces the spans, joining those that overlap. */
function replace(text: string, spans: Span[]): Redaction {
  let [result, position, count] = ['', 0, 0];
  for (const { start, end, name } of spans.toSorted((a, b) => a.start - b.start)) {
    if (start >= position) [result, count] = [`${result}${text.slice(position, start)}[REDACTED:${name}]`, count + 1];
    position = Math.max(position, end);
  }
  return { text: (result + text.slice(position)) as Redacted, count, isCut: false };
}

function fitJournal({ text: whole, count }: Redaction): Redaction {
  let text: string = whole;
  while (Buffer.byteLength(JSON.stringify(text)) > LIMITS.journaledTextBytes)
    text = clip(text, Math.floor(text.length * 0.8));
  return { text: text as Redacted, count, isCut: text !== whole };
}

/**
 * The only source of `Redacted` text. It keeps every variable's secret for the daemon's life, since one run's secret can
 * turn up in another's answer. Every rule sees the original text, so that no replacement hides a secret from another.
 */
export class Redactor {
  /** Called when a configured pattern runs out of time. */
  onSlowPattern: ((message: string) => void) | undefined;
  private readonly configured = new UserPatterns((message) => this.onSlowPattern?.(message));
  private readonly secrets = new Set<string>();

  addPatterns(patterns: readonly string[], untrusted: readonly string[] = []): void {
    this.configured.add(patterns, untrusted);
  }

  /** Drops the patterns that the config no longer has. */
  keepOnlyPatterns(patterns: readonly string[]): void {
    this.configured.keepOnly(patterns);
  }

  addSecrets(values: readonly string[]): void {
    for (const whole of values) {
      // Trims the value. One read from a file often ends in a newline, which the program that uses it drops.
      const value = whole.trim().length >= MIN_SECRET_CHARS ? whole.trim() : whole;
      // A terminal puts a return before each newline, and a diff a sign after it.
      for (const newline of ['\n', '\r\n', '\n+', '\n-', '\n ']) {
        const shown = value.replaceAll('\n', newline);
        // Tool arguments are journaled as JSON, where a quote or a backslash in a secret is escaped.
        this.secrets.add(shown).add(JSON.stringify(shown).slice(1, -1));
      }
    }
  }

  text(text: string): Redacted {
    return this.counted(text).text;
  }

  /** As `text`, for an answer, whose reader is told what was changed. */
  counted(text: string): Redaction {
    return fitJournal(replace(text, this.find(text)));
  }

  /** Redacts a text and then cuts it to length. Cutting first could leave half a secret, which matches no rule. */
  detail(text: string, maxChars: number = LIMITS.detailChars): Redacted {
    return clip(replace(text, this.find(text)).text, maxChars) as Redacted;
  }

  /** As `detail`, for an error that goes back to its caller. The configured patterns leave Crew's ids in it alone. */
  errorText(text: string): Redacted {
    const ids = Array.from(text.slice(0, LIMITS.detailChars).matchAll(UUID), ({ index }) => index);
    const isInId = ({ start, end, name }: Span): boolean =>
      name === CONFIGURED && ids.some((index) => start >= index && end <= index + 36);
    const spans = this.find(text, { onlyTrusted: true }).filter((span) => !isInId(span));
    return clip(replace(text, spans).text, LIMITS.detailChars) as Redacted;
  }

  /** Redacts an id without the configured patterns. One that matches ids would make all of them the same. */
  id(text: string): Redacted {
    return clip(replace(text, this.findBuiltIn(text)).text, LIMITS.detailChars) as Redacted;
  }

  /**
   * Redacts what a person is asked to approve. Nothing that could run is hidden: a match ends where a shell would start
   * another command, and a configured pattern hides no more words than it needs to match.
   */
  request(text: string): Redaction {
    const spans = [
      ...this.findBuiltIn(text),
      ...(this.findConfigured(text, { isShortest: true, onlyTrusted: true }) ?? []),
    ].map((span) => {
      const isWhole = span.name === KNOWN || span.name === 'private_key';
      const length = isWhole ? -1 : text.slice(span.start, span.end).search(ENDS_COMMAND);
      return length === -1 ? span : { ...span, end: span.start + length };
    });
    return fitJournal(
      replace(
        text,
        spans.filter(({ start, end }) => end > start),
      ),
    );
  }

  /** Refuses a value that has to be stored exactly but holds a secret. An id is checked as `id` redacts it. */
  requireClean(value: unknown, path: string, kind: 'text' | 'id' = 'text'): void {
    const json = JSON.stringify(value ?? null);
    const [span] = kind === 'id' ? this.findBuiltIn(json) : this.find(json);
    if (!span) return;
    if (span.name === UNCHECKED) {
      const cause = `${path} cannot be checked for secrets, because an entry of security.patterns ran out of time`;
      throw new RpcError('bad_config', cause, 'Rewrite the pattern that runtime.log names.', { path });
    }
    throw new RpcError(
      'secret_in_params',
      `${path} holds what looks like a secret (${span.name}), and would be stored`,
      'Pass secrets to a worker through environment variables.',
      { path },
    );
  }

  private find(text: string, matching: Matching = {}): Span[] {
    const configured = this.findConfigured(text, matching);
    if (!configured) return [{ start: 0, end: text.length, name: UNCHECKED }];
    return [...this.findBuiltIn(text), ...configured];
  }

  private findConfigured(text: string, matching: Matching): Span[] | undefined {
    return this.configured.find(text, matching)?.map(([start, end]) => ({ start, end, name: CONFIGURED }));
  }

  private findBuiltIn(text: string): Span[] {
    return [...this.findKnown(text), ...findSecrets(text)];
  }

  /** Finds the values of secret variables, where they are whole words. Values that touch or overlap count as one. */
  private findKnown(text: string): Span[] {
    const found: Span[] = [];
    for (const secret of this.secrets) {
      for (let start = text.indexOf(secret); start !== -1; start = text.indexOf(secret, start + 1))
        found.push({ start, end: start + secret.length, name: KNOWN });
    }
    const joined: Span[] = [];
    for (const span of found.toSorted((a, b) => a.start - b.start)) {
      const last = joined.at(-1);
      if (last && span.start <= last.end) last.end = Math.max(last.end, span.end);
      else joined.push(span);
    }
    return joined.filter(({ start, end }) => holdsAt(WORD_START, text, start) && holdsAt(WORD_END, text, end));
  }
}
