// oxlint-disable no-control-regex -- terminal sequences are made of control characters
import type { Screen } from '@crewd/protocol/plugin';
import type { Drawing } from './format.js';

const [DIM, BRIGHT] = ['\x1b[2m', '\x1b[22m'];

/** A worker's terminal has this size while nobody watches it. */
const ROWS: string[] = Array.from({ length: 40 }, () => '');
export const BLANK: Screen = {
  rows: ROWS,
  brightRows: ROWS,
  cursor: { row: 0, column: 0, visible: true },
  columns: 120,
  title: '',
};

function markDim(row: string, brightRow: string): string {
  const bright = Array.from(brightRow);
  const marked = Array.from(row, (character, index) =>
    character === ' ' || character === bright[index] ? character : DIM + character + BRIGHT,
  );
  return marked.join('').replace(/\x1b\[22m( *)\x1b\[2m/g, '$1');
}

/** Turns screens into drawings, each against the one before. */
export function drawer(scrub: (text: string) => string): (screen: Screen) => Drawing {
  let before: string[] = [];
  return ({ rows, brightRows, cursor, title }) => {
    const now = rows.map((row, index) => scrub(markDim(row, brightRows[index]!)));
    const changed = [...now.entries()].filter(([index, row]) => row !== (before[index] ?? ''));
    before = now;
    return { rows: Object.fromEntries(changed), cursor, title: scrub(title) };
  };
}

/** Turns drawings back into screens. */
export function viewer(): (drawing: Drawing) => Screen {
  const marked = [...BLANK.rows];
  return ({ rows: changed, cursor, title }) => {
    Object.assign(marked, changed);
    const rows = marked.map((row) => row.replaceAll(DIM, '').replaceAll(BRIGHT, ''));
    const blanked = (_match: string, dim: string): string => ' '.repeat(Array.from(dim).length);
    const brightRows = marked.map((row) => row.replace(/\x1b\[2m(.*?)\x1b\[22m/g, blanked).trimEnd());
    return { rows, brightRows, cursor, columns: BLANK.columns, title };
  };
}
