import { ageOf, describeCost, labelOf } from '@crewd/protocol';
import type { Result } from '@crewd/protocol';
import { fit, widthOf } from '../core/commands/columns.js';
import { oneLine } from '../core/commands/output.js';
import { count, shortId } from '../system/text.js';

export type Row = Result<'run/overview'>['runs'][number] & { repository?: string };

const GAP = '  ';
/** Columns are left out until the title has this many. */
const TITLE_COLUMNS = 32;

export function describeChange({ change }: Row): string {
  if (!change || change.files === 0) return '';
  const { files, insertions, deletions } = change;
  return insertions + deletions === 0 ? count(files, 'file') : `+${insertions} -${deletions}`;
}

const CELLS: Record<string, (row: Row) => string> = {
  REPOSITORY: ({ repository }) => oneLine(repository ?? '', Infinity),
  RUN: ({ runId }) => shortId(runId),
  ADAPTER: ({ adapter }) => adapter,
  MACHINE: ({ machine }) => machine ?? '',
  STATE: ({ status }) => status,
  WORK: ({ work }) => (work === 'branch' ? 'on branch' : (work ?? '')),
  CHANGE: describeChange,
  COST: ({ cost }) => (cost ? describeCost(cost) : ''),
  AGE: ({ createdAt }) => ageOf(createdAt),
};
const DROPPED_FIRST = ['ADAPTER', 'AGE'];

/** Lays runs out in so many columns. What a run needs, or why it failed, has a line of its own. */
export function runTable(rows: Row[], columns: number): string {
  const filled = Object.entries(CELLS)
    .map(([heading, cellOf]) => [heading, ...rows.map(cellOf)])
    .filter((cells) => cells.slice(1).some(Boolean));
  let shown = filled.map((cells) => ({
    cells,
    width: cells.reduce((widest, cell) => Math.max(widest, widthOf(cell)), 0),
  }));
  const used = (): number => shown.reduce((sum, { width }) => sum + width + GAP.length, 0);
  for (const heading of DROPPED_FIRST)
    if (columns - used() < TITLE_COLUMNS) shown = shown.filter(({ cells }) => cells[0] !== heading);
  const lineAt = (index: number, title: string): string => {
    const cells = shown.map(({ cells: { [index]: cell = '' }, width }) => cell + ' '.repeat(width - widthOf(cell)));
    return fit([...cells, title].join(GAP).trimEnd(), columns);
  };
  const lines = rows.flatMap((row, index) => [
    lineAt(index + 1, oneLine(labelOf(row), Infinity)),
    ...(row.note ? [fit(`  ${oneLine(row.note, Infinity)}`, columns)] : []),
  ]);
  return [lineAt(0, 'TITLE'), ...lines].join('\n');
}
