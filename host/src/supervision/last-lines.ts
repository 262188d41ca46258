import type { Screen } from '@crewd/protocol/plugin';

const LINES = 6;

/** The last lines of text on a screen, as one line. Wrapped rows are joined, or the redactor would miss a secret that spans two. */
export function lastLinesOn({ rows, columns }: Screen): string {
  const lines = rows.map((row) => (row.length < columns ? `${row}\n` : row)).join('');
  const said = lines.split('\n').filter((line) => /[\p{L}\p{N}]/u.test(line));
  return said
    .slice(-LINES)
    .join(' ')
    .replace(/[\s\u2500-\u259f]+/g, ' ')
    .trim();
}

/** What the first group of an adapter's pattern matches on the screen, as one line. A malformed pattern finds nothing. */
export function findOn({ rows }: Screen, pattern: string | undefined): string | undefined {
  if (pattern === undefined) return undefined;
  try {
    return new RegExp(pattern).exec(rows.join('\n'))?.[1]?.replace(/\s+/g, ' ').trim();
  } catch {
    return undefined;
  }
}
