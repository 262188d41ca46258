import type { Screen } from '@crewd/protocol/plugin';

/**
 * How much of a prompt's start is compared: enough to tell prompts apart, and little enough to survive a vendor's
 * wrapping.
 */
const COMPARED_CHARS = 48;

/**
 * Keeps only letters and digits. Vendors trim, re-indent and wrap typed text, and adapters make control characters
 * visible.
 */
function lettersOf(text: string): string {
  return text.normalize('NFC').replace(/[^\p{L}\p{N}]/gu, '');
}

/** Whether a prompt that the vendor took is this message: its text, or the file that is named after it. */
export function isReceiptFor(received: string, messageId: string, text: string): boolean {
  if (received.includes(messageId)) return true;
  const letters = lettersOf(text);
  if (letters.length >= COMPARED_CHARS) return lettersOf(received).includes(letters.slice(0, COMPARED_CHARS));
  // A short text could be part of any prompt, so it must be all of this one.
  return letters === '' ? received.replace(/\s/g, '') === text.replace(/\s/g, '') : lettersOf(received) === letters;
}

const LINES = 6;

/**
 * The last lines of text on a screen, as one line. Wrapped rows are joined, or the redactor would miss a secret that
 * spans two.
 */
export function lastLinesOn({ rows, columns }: Screen): string {
  const lines = rows.map((row) => (row.length < columns ? `${row}\n` : row)).join('');
  const said = lines.split('\n').filter((line) => /[\p{L}\p{N}]/u.test(line));
  return said
    .slice(-LINES)
    .join(' ')
    .replace(/[\s\u2500-\u259f]+/g, ' ')
    .trim();
}

/**
 * What the first group of an adapter's pattern matches on the screen, as one line. A malformed pattern finds nothing.
 */
export function findOn({ rows }: Screen, pattern: string | undefined): string | undefined {
  if (pattern === undefined) return undefined;
  try {
    return new RegExp(pattern).exec(rows.join('\n'))?.[1]?.replace(/\s+/g, ' ').trim();
  } catch {
    return undefined;
  }
}
