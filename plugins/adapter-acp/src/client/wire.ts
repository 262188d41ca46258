// Reads what an agent sends. Agents leave fields out and put them in odd places, so nothing here is taken for granted.
import type { Call, Tokens, TurnEnd } from '../messages.js';

export type Fields = Record<string, unknown>;

export function fieldsOf(value: unknown): Fields {
  return typeof value === 'object' && value !== null ? (value as Fields) : {};
}

export function listOf(value: unknown): Fields[] {
  return (Array.isArray(value) ? value : value ? [value] : []).map(fieldsOf);
}

export function wordsOf(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' ? value : undefined;
}

/** The text of a content block, of a list of them, or of a tool's content, which wraps them. */
export function textOf(content: unknown): string {
  if (typeof content === 'string') return content;
  return listOf(content)
    .map((block) => wordsOf(block.text) ?? textOf(block.content))
    .join('');
}

/** Adds what one message says of a tool call. A request may repeat only a part of the input. */
export function addToCall(known: Call, { kind, title, name, rawInput, locations, content, status }: Fields): Call {
  const paths = listOf(locations).flatMap(({ path }) => wordsOf(path) ?? []);
  const diffs = listOf(content).flatMap(({ type, path, oldText, newText }) =>
    type === 'diff'
      ? { path: wordsOf(path) ?? '', oldText: wordsOf(oldText) ?? '', newText: wordsOf(newText) ?? '' }
      : [],
  );
  const hasInput = typeof rawInput === 'string' || Object.keys(fieldsOf(rawInput)).length > 0;
  const told = {
    kind: wordsOf(kind),
    title: wordsOf(title),
    name: wordsOf(name),
    input: hasInput && (typeof rawInput === 'string' ? rawInput : { ...fieldsOf(known.input), ...fieldsOf(rawInput) }),
    note: status !== 'completed' && status !== 'failed' && textOf(content),
    paths: paths.length > 0 && paths,
    diffs: diffs.length > 0 && diffs,
  };
  return { ...known, ...Object.fromEntries(Object.entries(told).filter(([, value]) => value)) };
}

export function tokensIn(usage: unknown): Tokens | undefined {
  const counts = Object.entries(fieldsOf(usage)).filter(
    ([, count]) => Number.isSafeInteger(count) && (count as number) >= 0,
  );
  return counts.length > 0 ? Object.fromEntries(counts) : undefined;
}

export function errorIn(error: unknown): NonNullable<TurnEnd['error']> {
  const { code, message, data } = fieldsOf(error);
  const { details, message: inner, errorKind, error: nested } = fieldsOf(data);
  const texts = [error, message, data, details, inner, nested, fieldsOf(nested).message, errorKind].flatMap(
    (each) => wordsOf(each) ?? [],
  );
  const distinct = texts.filter((text, index) => !texts.slice(0, index).some((earlier) => earlier.includes(text)));
  return { ...(typeof code === 'number' && { code }), message: distinct.join(': ') || 'an error with no message' };
}
