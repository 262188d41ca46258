// Words a tool call for a person, from its adapter's reading of it.
import { LIMITS } from '@crewd/protocol';
import type { Redacted } from '@crewd/protocol';
import type { CallReading } from '@crewd/protocol/plugin';
import type { Redactor } from '../journal/redactor.js';

/** Starts each further line of a command. It still marks the break where a view joins the lines. */
const NEXT_LINE = '↵ ';
const SUMMARY_CHARS = 200;

/** Spells out the characters that could hide or reorder text on a screen. */
function visible(text: string): string {
  return text.replace(/(?![\t\n])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (each) => `\\u{${each.codePointAt(0)!.toString(16)}}`);
}

function quoted(text: string): string {
  return /^[^\s"]+$/.test(text) ? text : JSON.stringify(text);
}

/** `home` is the worker's own directory, which a path inside it leaves out. */
function pathFrom(home: string, path: string): string {
  return quoted(path.startsWith(`${home}/`) ? path.slice(home.length).replace(/^\/+/, '') || '.' : path);
}

function headOf(reading: CallReading, home: string): string {
  if ('command' in reading) return `$ ${reading.command}`;
  return [reading.verb, ...reading.targets.map((target) => pathFrom(home, target))].join(' ');
}

/** Words a call in one line, such as `$ npm test`. */
export function summarizeCall(reading: CallReading, home: string, redactor: Redactor): Redacted {
  const head = redactor.detail(headOf(reading, home), SUMMARY_CHARS);
  return visible(head.trim().replace(/\s*\n\s*/g, ` ${NEXT_LINE}`)) as Redacted;
}

/**
 * Words all of a request. Each piece is redacted before it is laid out, so that a secret of several lines is still found.
 * Undefined if the wording would not fit the journal beside `journaled`, the request's arguments.
 */
export function describeCall(
  reading: CallReading,
  home: string,
  redactor: Redactor,
  journaled: string,
): Redacted | undefined {
  const { directory = home, description, harmless, rest } = reading;
  const shown = (text: string): string => visible(redactor.request(text).text);
  const fields = [...Object.entries(rest ?? {}), ...Object.entries(harmless ?? {})].filter(
    ([, value]) => value !== undefined,
  );
  const notes = [
    ...(directory === home ? [] : [`in ${pathFrom(home, directory)}`]),
    ...fields.map(([name, value]) => `${quoted(name)}: ${JSON.stringify(value)}`),
    ...(description ? [`it says: ${JSON.stringify(description)}`] : []),
  ];
  const body =
    'verb' in reading && reading.body ? shown(reading.body).replace(/^\n+/, '').replace(/\n$/, '').split('\n') : [];
  const text = [
    shown(headOf(reading, home)).replaceAll('\n', `\n${NEXT_LINE}`),
    ...notes.map((note) => `  ${shown(note)}`),
    ...body.map((line) => `    ${line}`),
  ].join('\n');
  const isWhole = Buffer.byteLength(JSON.stringify([text, journaled])) <= LIMITS.journaledTextBytes;
  return isWhole ? (text as Redacted) : undefined;
}
