import { LIMITS, RpcError } from '@crewd/protocol';
import type { Environment, Redacted } from '@crewd/protocol';

interface Rule {
  name: string;
  pattern: RegExp;
}

/** Not inside a word, though straight after an escape such as `\n` in JSON text counts. */
const START = String.raw`(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))`;

function rule(name: string, source: string, flags: string = ''): Rule {
  return { name, pattern: new RegExp(source, `g${flags}`) };
}

// Each runs in linear time: a run of token characters can start a match only once.
const BUILT_IN_RULES: Rule[] = [
  rule(
    'private_key',
    String.raw`-----BEGIN [A-Z0-9 ]{0,32}PRIVATE KEY(?: BLOCK)?-----[\s\S]*?(?:-----END [A-Z0-9 ]{0,48}-----|$)`,
  ),
  rule('api_key', String.raw`${START}sk-[\w-]{16,}`),
  rule('github_token', String.raw`${START}(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,})`),
  rule('aws_access_key', String.raw`${START}(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}`),
  rule('aws_secret_key', String.raw`(?<=secret_?access_?key[\\"'\s]{0,4}[=:][\\"'\s]{0,4})[A-Za-z0-9/+]{40}`, 'i'),
  rule('jwt', String.raw`(?:(?<![\w-])|(?<=\\[nrt]))eyJ[\w-]{8,}\.[\w-]{4,}\.[\w-]*`),
  // A digit or twenty characters, so that "bearer authentication" stays prose.
  rule('bearer_token', String.raw`(?<=\bbearer[ \t]{1,4})(?:[\w.~+/-]{20,}|(?=[\w.~+/-]*\d)[\w.~+/-]{8,})=*`, 'i'),
  rule('url_password', String.raw`(?<=://[^\s/:@]{0,256}:)[^\s/"'<>]{1,256}(?=@)`),
];

const SECRET_NAME =
  /(?:^|_)(?:(?:API|ACCESS|SECRET)?KEY|TOKEN|SECRET|PASS(?:WORD|WD|PHRASE)?|CREDENTIALS?|AUTH|PAT)(?:_|$)|(?:PASSWORD|TOKEN|SECRET)$/i;
const NAMES_A_LOCATION = /_(?:FILE|PATH|DIR|SOCK|URL|URI|HELPER|TYPE|METHOD|MODE)$/i;
/** A shorter value, such as "true" or "dummy", would blank out ordinary words. */
const MIN_SECRET_CHARS = 8;

/** The values of the variables whose names say that they are secret. */
export function secretValuesOf(env: Environment): string[] {
  return Object.entries(env).flatMap(([name, value = '']) =>
    SECRET_NAME.test(name) && !NAMES_A_LOCATION.test(name) && value.length >= MIN_SECRET_CHARS ? [value] : [],
  );
}

interface Span {
  start: number;
  end: number;
  name: string;
}

/**
 * The only maker of `Redacted` text. What it learns, it keeps for the daemon's life: a secret of one run can turn up in
 * another's answer.
 */
export class Redactor {
  private readonly configured = new Map<string, Rule>();
  private readonly secrets = new Set<string>();

  addPatterns(patterns: readonly string[]): void {
    for (const source of patterns) this.configured.set(source, rule('configured_pattern', source));
  }

  addSecrets(values: readonly string[]): void {
    // Tool arguments are journaled as JSON, where a quote or a backslash in a secret is escaped.
    for (const value of values) this.secrets.add(value).add(JSON.stringify(value).slice(1, -1));
    // A diff puts a sign before each of a secret's lines.
    for (const value of values) for (const sign of '+- ') this.secrets.add(value.replaceAll('\n', `\n${sign}`));
  }

  text(text: string): Redacted {
    let redacted = this.blank(text);
    while (Buffer.byteLength(JSON.stringify(redacted)) > LIMITS.journaledTextBytes) {
      redacted = clip(redacted, Math.floor(redacted.length * 0.8));
    }
    return redacted as Redacted;
  }

  /** Cuts only after redacting, because half a secret matches no rule. */
  detail(text: string, maxChars: number = LIMITS.detailChars): Redacted {
    return clip(this.blank(text), maxChars) as Redacted;
  }

  /** Refuses a value that has to be stored exactly but holds a secret. */
  requireClean(value: unknown, path: string): void {
    const [span] = this.find(JSON.stringify(value ?? null));
    if (!span) return;
    throw new RpcError(
      'invalid_params',
      `${path} holds what looks like a secret (${span.name}), and would be stored`,
      'Pass secrets to a worker through environment variables.',
      { path },
    );
  }

  /** Every rule sees the original text, so that no rule's replacement hides a secret from another. */
  private find(text: string): Span[] {
    const spans: Span[] = [];
    for (const { name, pattern } of [...BUILT_IN_RULES, ...this.configured.values()]) {
      for (const { 0: match, index } of text.matchAll(pattern)) {
        if (match !== '') spans.push({ start: index, end: index + match.length, name });
      }
    }
    for (const secret of this.secrets) {
      for (let start = text.indexOf(secret); start !== -1; start = text.indexOf(secret, start + secret.length)) {
        spans.push({ start, end: start + secret.length, name: 'environment_secret' });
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
