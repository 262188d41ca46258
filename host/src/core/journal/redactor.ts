import { LIMITS, RpcError } from '@crewd/protocol';
import type { Environment, Redacted } from '@crewd/protocol';
import { UserPatterns } from './user-patterns.js';

interface Rule {
  name: string;
  pattern: RegExp;
}

/** Matches just after a JSON escape or a terminal's colour code. Those end in a letter or digit, but are not words. */
const AFTER_ESCAPE = String.raw`(?<=\\[bfnrt]|\\u[0-9a-f]{4}|(?:\x1b|\\u001b)(?:\[[0-?]{0,32}[A-Za-z]|\(B))`;

/**
 * Matches a token's prefix, unless it is inside a word. The prefix comes before the look-behind, so that ordinary text
 * is skipped fast.
 */
function opening(prefix: string, word: string = 'A-Za-z0-9'): string {
  return `${prefix}(?<=(?:(?<![${word}])|${AFTER_ESCAPE})${prefix})`;
}

/** Matches at least `count` of the characters. `{n,}` would overflow the engine's stack on a run of some millions. */
function atLeast(count: number, characters: string): string {
  return `[${characters}]{${count}}[${characters}]*`;
}

const BASE64_URL = String.raw`\w-`;
const BEARER = String.raw`\w.~+/-`;

function rule(name: string, source: string, flags: string = ''): Rule {
  return { name, pattern: new RegExp(source, `g${flags}`) };
}

// Each rule runs in linear time: a run of token characters can start a match only once.
const BUILT_IN_RULES: Rule[] = [
  rule(
    'private_key',
    String.raw`-----BEGIN [A-Z0-9 ]{0,32}PRIVATE KEY(?: BLOCK)?-----[\s\S]*?(?:-----END [A-Z0-9 ]{0,48}-----|$)`,
  ),
  rule('api_key', opening('sk-') + atLeast(16, BASE64_URL)),
  rule(
    'github_token',
    `${opening('gh[pousr]_')}${atLeast(20, 'A-Za-z0-9')}|${opening('github_pat_')}${atLeast(20, '\\w')}`,
  ),
  rule('aws_access_key', `${opening('(?:AKIA|ASIA|ABIA|ACCA)')}[A-Z0-9]{16}`),
  rule('aws_secret_key', String.raw`(?<=secret_?access_?key[\\"'\s]{0,4}[=:][\\"'\s]{0,4})[A-Za-z0-9/+]{40}`, 'i'),
  rule('jwt', String.raw`${opening('eyJ', BASE64_URL)}${atLeast(8, BASE64_URL)}\.${atLeast(4, BASE64_URL)}\.[\w-]*`),
  // The token needs a digit or twenty characters, so that "bearer authentication" stays prose.
  rule(
    'bearer_token',
    String.raw`(?<=${opening('bearer')}[ \t]{1,4})(?:${atLeast(20, BEARER)}|(?=[${BEARER}]*\d)${atLeast(8, BEARER)})=*`,
    'i',
  ),
  rule('url_password', String.raw`(?<=://[^\s/:@]{0,256}:)[^\s/"'<>]{1,256}(?=@)`),
];

const SECRET_NAME =
  /(?:^|_)(?:(?:API|ACCESS|SECRET)?KEY|TOKEN|SECRET|PASS(?:WORD|WD|PHRASE)?|CREDENTIALS?|AUTH|PAT)(?:_|$)|(?:PASSWORD|TOKEN|SECRET)$/i;
const NAMES_A_LOCATION = /_(?:FILE|PATH|DIR|SOCK|URL|URI|HELPER|TYPE|METHOD|MODE)$/i;
/** The shortest value that counts as a secret. One such as "true" or "dummy" would blank out ordinary words. */
const MIN_SECRET_CHARS = 8;

/** The values of the variables whose names say that they are secret. */
export function secretValuesOf(env: Environment): string[] {
  return Object.entries(env).flatMap(([name, value = '']) =>
    SECRET_NAME.test(name) && !NAMES_A_LOCATION.test(name) && value.length >= MIN_SECRET_CHARS ? [value] : [],
  );
}

/** The rule name given to a whole text on which the configured patterns ran out of time. */
const UNCHECKED = 'slow_pattern';

interface Span {
  start: number;
  end: number;
  name: string;
}

/**
 * The only source of `Redacted` text. It keeps every secret and pattern for the daemon's life, since one run's secret
 * can turn up in another's answer.
 */
export class Redactor {
  /** Called when a configured pattern runs out of time. */
  onSlowPattern: ((message: string) => void) | undefined;
  private readonly configured = new UserPatterns((message) => this.onSlowPattern?.(message));
  private readonly secrets = new Set<string>();

  addPatterns(patterns: readonly string[]): void {
    this.configured.add(patterns);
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
    let redacted = this.blank(text);
    while (Buffer.byteLength(JSON.stringify(redacted)) > LIMITS.journaledTextBytes) {
      redacted = clip(redacted, Math.floor(redacted.length * 0.8));
    }
    return redacted as Redacted;
  }

  /** Redacts a text and then cuts it to length. Cutting first could leave half a secret, which matches no rule. */
  detail(text: string, maxChars: number = LIMITS.detailChars): Redacted {
    return clip(this.blank(text), maxChars) as Redacted;
  }

  /** Refuses a value that has to be stored exactly but holds a secret. */
  requireClean(value: unknown, path: string): void {
    const [span] = this.find(JSON.stringify(value ?? null));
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

  /**
   * Finds the spans to redact. Every rule sees the original text, so that no replacement hides a secret from another
   * rule.
   */
  private find(text: string): Span[] {
    const matches = this.configured.find(text);
    if (!matches) return [{ start: 0, end: text.length, name: UNCHECKED }];
    const spans: Span[] = [];
    for (const { name, pattern } of BUILT_IN_RULES) {
      // Most texts match nothing, and `matchAll` copies the pattern before it looks.
      if (text.search(pattern) === -1) continue;
      for (const { 0: match, index } of text.matchAll(pattern)) {
        if (match !== '') spans.push({ start: index, end: index + match.length, name });
      }
    }
    for (const [start, end] of matches) spans.push({ start, end, name: 'configured_pattern' });
    for (const secret of this.secrets) {
      let last: Span | undefined;
      // One occurrence may begin inside another.
      for (let start = text.indexOf(secret); start !== -1; start = text.indexOf(secret, start + 1)) {
        if (last && start < last.end) last.end = start + secret.length;
        else spans.push((last = { start, end: start + secret.length, name: 'environment_secret' }));
      }
    }
    return spans.toSorted((a, b) => a.start - b.start);
  }

  private blank(text: string): string {
    let result = '';
    let position = 0;
    for (const { start, end, name } of this.find(text)) {
      if (start >= position) result += `${text.slice(position, start)}[REDACTED:${name}]`;
      position = Math.max(position, end);
    }
    return result + text.slice(position);
  }
}

function clip(text: string, chars: number): string {
  if (text.length <= chars) return text;
  return `${text.slice(0, chars).replace(/[\ud800-\udbff]$/, '')}… [cut]`;
}
