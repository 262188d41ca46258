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
