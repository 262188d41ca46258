// Redacts and shortens a patch for a person, and keeps the numbers of its lines.
import type { Result } from '@crewd/protocol';
import type { Redactor } from '../../core/journal/redactor.js';

const READ_BYTES = 8 * 1024 * 1024;
const SHOWN_CHARS = 300_000;
/** The most of one file, so that a lock file leaves room for the others. */
const FILE_CHARS = 100_000;
const MOST_FILES = 2_000;
const CONTEXT_LINES = 3;

/** A line of a patch, with the numbers that the old and the new file have reached there. */
interface Line {
  text: string;
  old: number;
  new: number;
  /** Its place in the whole patch. A gap between two lines ends a hunk. */
  index: number;
}

function isChange({ text }: Line): boolean {
  return text.startsWith('+') || text.startsWith('-');
}

function numberLines(texts: string[]): Line[] {
  let [old, next] = [1, 1];
  return texts.map((text, index) => {
    const line = { text, old, new: next, index };
    old += Number(text[0] === '-' || text[0] === ' ');
    next += Number(text[0] === '+' || text[0] === ' ');
    return line;
  });
}

/** Gives each redacted text the place of its original. A secret of several lines becomes one, and the rest go. */
function align(originals: Line[], redacted: string[]): Line[] {
  let skipped = 0;
  return redacted.slice(0, originals.length).map((text, index) => {
    const original = originals[index + skipped]!;
    if (text === original.text) return original;
    const [next, spare] = [redacted[index + 1], Math.max(originals.length - redacted.length - skipped, 0)];
    const start = next?.split('[REDACTED')[0];
    const isNext = ({ text: other }: Line): boolean => (next === start ? other === next : other.startsWith(start!));
    const hidden = originals.slice(index + skipped + 1, index + skipped + spare + 1).findIndex(isNext);
    skipped += hidden === -1 ? spare : hidden;
    // A rule may have taken the line's marker for a part of the secret.
    return { ...original, text: text[0] === original.text[0] ? text : original.text[0] + text };
  });
}

function hunksOf(lines: Line[]): string[] {
  const hunks: Line[][] = [];
  for (const line of lines) {
    if (hunks.at(-1)?.at(-1)!.index === line.index - 1) hunks.at(-1)!.push(line);
    else hunks.push([line]);
  }
  return hunks.flatMap((hunk) => {
    const range = (side: 'old' | 'new', marker: string): string => {
      const count = hunk.filter(({ text }) => text[0] === marker || text[0] === ' ').length;
      return `${hunk[0]![side] - Number(count === 0)},${count}`;
    };
    return [`@@ -${range('old', '-')} +${range('new', '+')} @@`, ...hunk.map(({ text }) => text)];
  });
}

/** Gives about `room` characters of one file's patch at most, without the unchanged lines that are far from a change. One that is cut has the counts of the whole. */
function redactFile(
  file: string,
  room: number,
  redactor: Redactor,
): { text: string; whole?: { added: number; removed: number } } {
  const start = file.indexOf('\n@@ ');
  if (start === -1) return { text: redactor.detail(file.trimEnd(), Infinity) };
  const body = file.slice(file.indexOf('\n', start + 1) + 1).replace(/\n$/, '');
  const originals = numberLines(body.split('\n'));
  const lines = align(originals, redactor.detail(body, Infinity).split('\n'));
  const hidden = originals.filter(isChange).length - lines.filter(isChange).length;
  let left = room;
  const isShown = ({ index, text }: Line): boolean => {
    const isNear = originals.slice(Math.max(index - CONTEXT_LINES, 0), index + CONTEXT_LINES + 1).some(isChange);
    return (isNear || (hidden > 0 && text !== originals[index]!.text)) && (left -= text.length + 1) >= 0;
  };
  const hunks = hunksOf(lines.filter(isShown));
  const note = hidden > 0 && hunks.length > 0 ? [`\\ Changed lines that a redaction hides: ${hidden}`] : [];
  const count = (marker: string): number => originals.filter(({ text }) => text[0] === marker).length;
  const text = [redactor.detail(file.slice(0, start), Infinity), ...hunks, ...note].join('\n');
  return { text, ...(left < 0 && { whole: { added: count('+'), removed: count('-') } }) };
}

/** The patch must hold each file whole, since part of a secret matches no rule. */
export async function readablePatch(patch: Buffer, redactor: Redactor): Promise<Result<'run/preview'>> {
  const read = patch.toString('utf8', 0, READ_BYTES).split(/(?<=\n)(?=diff --git )/);
  const files = (patch.length <= READ_BYTES ? read : read.slice(0, -1)).slice(0, MOST_FILES);
  const [shown, cutFiles]: [string[], NonNullable<Result<'run/preview'>['cutFiles']>] = [[], []];
  let room = SHOWN_CHARS;
  for (const [index, file] of files.entries()) {
    const { text, whole } = redactFile(file, Math.min(room, FILE_CHARS), redactor);
    shown.push(text);
    room -= text.length;
    if (whole) cutFiles.push({ index, ...whole });
    // Yields between files, so that workers are not kept waiting.
    await new Promise(setImmediate);
  }
  return { patch: shown.join('\n'), isCut: files.length < read.length || cutFiles.length > 0, cutFiles };
}
