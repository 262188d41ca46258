// Judges whether a value could be a secret, or is a word, a placeholder or a piece of code.
import type { Environment } from '@crewd/protocol';

/** How much of a value is judged. It keeps the time for one value constant. */
const JUDGED_CHARS = 256;
/** The longest run of letters that is taken for one word. */
const WORD_CHARS = 24;
/** The shortest value of a variable that counts as a secret. */
export const MIN_SECRET_CHARS = 8;

/** A reference to a value, as shells and template languages write it, or a mark that stands in for one. */
const TEMPLATE =
  /\$[{(]|\{\{|#\{|<%|^\$(?:[A-Z_][A-Z\d_]*|[a-z_]+|\d|env:\w+)\W?$|^%[\w()]+%?$|^[<{[(]|^[:@][a-z_]+$|\*{3}|\.{3}|…|•|\[REDACTED/;
const PLACEHOLDER_WORDS = new Set(
  `your yours my example sample placeholder changeme change changeit dummy fake redacted here todo insert replace enter
  none null undefined true false foo bar baz foobar test some xyz`.split(/\s+/),
);
/** Words that only name the kind of value. */
const KIND_WORDS = new Set('password passwd pass pwd pw secret token key api apikey user username'.split(' '));

/** Names in code that have digits: a type such as `Uint8Array`, or a variable such as `db_password2`. */
const NAME_WITH_DIGITS =
  /^(?:Big)?(?:Ui|I)nt\d+[A-Z]|^(?:[Bb]ase64|[Uu]tf8|[Ss]ha\d+)[A-Z_][A-Za-z_]+$|^[a-z]+(?:_[a-z]+)*(?:_pass|Pass|_secret|Secret)(?:word)?_?\d$/;

/** Splits text into camel-case words and numbers. */
function partsOf(text: string): string[] {
  return text.slice(0, JUDGED_CHARS).match(/[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+/g) ?? [];
}

function isWord(part: string): boolean {
  const vowels = part.replace(/[^aeiouy]/gi, '').length;
  return (
    part.length >= 3 && part.length <= WORD_CHARS && vowels * 6 >= part.length && !/[^aeiouy]{5}|(.)\1\1/i.test(part)
  );
}

/** The share of a text's letters and digits that are in pronounceable words. It is about a third for a random key. */
function wordShareOf(text: string): number {
  const parts = partsOf(text);
  return parts.filter(isWord).join('').length / Math.max(parts.join('').length, 1);
}

/** Whether a value reads as a name in code: mostly words, of which two are too long to be chance. */
export function readsAsName(value: string): boolean {
  return wordShareOf(value) >= 0.6 && partsOf(value).filter((part) => part.length >= 5 && isWord(part)).length >= 2;
}

/** Whether a value is mostly `x`, as a masked key is. */
export function isMasked(value: string): boolean {
  const judged = value.slice(0, JUDGED_CHARS);
  return judged.replace(/x{4,}/gi, '').length <= judged.length / 2;
}

/** Whether a value holds a stretch of characters that a machine chose. */
export function looksRandom(value: string): boolean {
  const judged = value.slice(0, JUDGED_CHARS);
  if (isMasked(judged)) return false;
  const isDense = (run: string): boolean => run.length >= 12 && /[a-z]/i.test(run) && wordShareOf(run) < 0.75;
  const isUuid = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/i.test(judged);
  const isMixed = judged.length >= 16 && [/[a-z]/, /[A-Z]/, /\d/].every((kind) => kind.test(judged));
  // Django's keys are lower case, and so full of symbols that they have no long run.
  const isScrambled = judged.length >= 32 && /[!#%^*]/.test(judged) && /\d/.test(judged) && wordShareOf(judged) < 0.4;
  return isUuid || isScrambled || judged.split(/[^a-z\d]/i).some(isDense) || (isMixed && wordShareOf(judged) < 0.5);
}

/** A laxer `looksRandom`, for what follows an issuer's prefix: any run longer than names have will do. */
export function couldBeToken(value: string): boolean {
  const judged = value.slice(0, JUDGED_CHARS);
  const isFilledIn =
    /[a-z\d]{24}/i.test(judged) && !isMasked(judged) && !/your|example|placeholder|replace/i.test(judged);
  return isFilledIn || looksRandom(judged);
}

/** A stricter `looksRandom`, for a value that little else marks: all of it is random, with digits and both cases. */
export function looksGenerated(value: string, minChars: number = 16): boolean {
  const hasEveryKind = [/[a-z]/, /[A-Z]/, /\d/].every((kind) => kind.test(value));
  return value.length >= minChars && hasEveryKind && wordShareOf(value) < 0.6 && !isMasked(value);
}

/** Whether a value stands in for a secret, as `${TOKEN}`, `<password>` and `YOUR_KEY_HERE` do. */
export function isPlaceholder(value: string): boolean {
  const judged = value.slice(0, JUDGED_CHARS);
  if (TEMPLATE.test(judged) || isMasked(judged) || /^[A-Z]+(?:_[A-Z\d]+)+$/.test(judged)) return true;
  const parts = partsOf(judged).map((part) => part.toLowerCase());
  if (parts.every((part) => KIND_WORDS.has(part) || PLACEHOLDER_WORDS.has(part))) return true;
  if (/\d|[^\w.-]/.test(judged)) return /^(?:your|example|insert|replace|change)/i.test(judged) && !looksRandom(judged);
  const joined = /^(?:my|your)[a-z]*(?:password|pass|secret|token|key)$/.test(judged);
  return joined || (parts.some((part) => PLACEHOLDER_WORDS.has(part) || KIND_WORDS.has(part)) && !looksRandom(judged));
}

/** Whether a value is a file's path, a URL, a number of few digits, or one ordinary word. */
function isOrdinary(value: string): boolean {
  const isLocation = /^(?:~|[A-Za-z]:|\.{0,2})\/[\w.@-]+(?:\/|$)/.test(value) && !/^[A-Za-z\d+/]{24,}=*$/.test(value);
  return (
    isLocation || /^[a-z][a-z\d+]*:\/\/|^\d{1,5}$|^0x[\dA-Fa-f]{1,8}$|^(?:[A-Z]?[a-z]{1,12}|[A-Z]{1,12})$/.test(value)
  );
}

/** Whether a value could be a password, where its name and its place say that it is one. */
export function couldBePassword(value: string): boolean {
  return value.length >= 6 && !isOrdinary(value) && !isPlaceholder(value);
}

/** Whether a value is unlike a name in code: it is random, or it mixes letters with digits or symbols as people do. */
export function looksChosen(value: string): boolean {
  if (!couldBePassword(value) || !/[a-z]/i.test(value) || NAME_WITH_DIGITS.test(value)) return false;
  return looksRandom(value) || /\d/.test(value) || /[a-z][!@#%^&*]/i.test(value);
}

const SECRET_WORD = '(?:API|ACCESS|SECRET)?KEY|TOKEN|SECRET|PASS(?:WORD|WD|PHRASE)?|PWD|CREDENTIALS?|AUTH|PAT';
const ENDS_AS_SECRET = new RegExp(`(?:^(?!PWD)|_)(?:${SECRET_WORD})(?:_?\\d+)?$|(?:PASSWORD|TOKEN|SECRET)$`, 'i');
const MENTIONS_SECRET = new RegExp(`(?:^|_)(?:${SECRET_WORD})_`, 'i');
/** Such a variable says where a secret is, or what kind. It does not hold one. */
const DESCRIBES_SECRET =
  /_(?:FILE|PATH|DIR|SOCK|URL|URI|HELPER|TYPE|METHOD|MODE|PROVIDER|DOMAIN|HOST|NAME|USER|USERNAME|ISSUER|AUDIENCE)$/i;

/**
 * The values of the variables that hold secrets. A name that ends as a secret's needs any value that could be one. A name
 * that only mentions a secret needs a value that looks like one.
 */
export function secretValuesOf(env: Environment): string[] {
  return Object.entries(env).flatMap(([name, value = '']) => {
    const trimmed = value.trim();
    if (trimmed.length < MIN_SECRET_CHARS) return [];
    // A document, such as a key file's JSON, starts as a template does.
    if (ENDS_AS_SECRET.test(name)) return couldBePassword(trimmed) || looksRandom(trimmed) ? value : [];
    return MENTIONS_SECRET.test(name) && !DESCRIBES_SECRET.test(name) && looksChosen(trimmed) ? value : [];
  });
}
