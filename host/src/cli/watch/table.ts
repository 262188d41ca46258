// The lines of the table of `crewd runs --watch`.
import { basename } from 'node:path';
import { inWords, labelOf } from '@crewd/protocol';
import { oneLine } from '../../core/commands/output.js';
import { eitherCommand } from '../../system/text.js';
import { runTable } from '../run-table.js';
import { NO_RUNS } from '../wording.js';
import type { Board, Entry } from './board.js';
import type { Line } from './screen.js';

const MARK_COLUMNS = 2;

function titleOf({ entries, links, problems }: Board): string {
  const rows = entries.flatMap(({ row }) => row ?? []);
  const open = rows.filter(({ details }) => details!.completedAt === null).length;
  const owed = entries.reduce((sum, { items }) => sum + items.length, 0);
  const isSole = links.all.length === 1;
  const troubles = links.all.flatMap((link) => {
    const [{ daemon }, of] = [link.info, isSole ? '' : ` of ${basename(link.paths.repository)}`];
    if (problems.has(link)) return `. The records${of} cannot be read: ${problems.get(link)}`;
    if (daemon === 'silent') return `. The daemon${of} does not answer`;
    const isAtWork = entries.some((entry) => entry.link === link && entry.row?.status === 'working');
    return daemon === 'stopped' && (isSole || isAtWork) ? `. No daemon${of} is running` : [];
  });
  return `Runs: ${rows.length} in all, ${open} open, ${owed} waiting for you${troubles.join('')}. q quits.`;
}

function detailsOf({ row, items }: Entry, isSelected: boolean): string[] {
  if (items.length === 0) return row?.note ? [oneLine(row.note, Infinity)] : [];
  return items.flatMap(({ kind, detail, commands }) => [
    oneLine(`${inWords(kind)}: ${detail}`, Infinity),
    ...(isSelected ? [eitherCommand(commands)] : []),
  ]);
}

/** Gives at most `rows` lines, with the selected entry among them. */
export function tableLines(
  board: Board,
  selected: Entry | undefined,
  { columns, rows }: { columns: number; rows: number },
): Line[] {
  const title = { text: titleOf(board) };
  if (!selected) return [title, { text: board.isLoaded ? NO_RUNS : '' }];
  const [room, index] = [Math.max(rows - 2, 1), board.entries.indexOf(selected)];
  const heightOf = (entry: Entry): number => 1 + detailsOf(entry, entry === selected).length;
  let first = index;
  for (let used = heightOf(selected); first > 0 && used + heightOf(board.entries[first - 1]!) <= room;)
    used += heightOf(board.entries[--first]!);
  const shown = board.entries.slice(first, first + room);
  const isSole = board.links.all.length === 1;
  const runs = shown.flatMap(({ row, link }) =>
    row ? { ...row, note: undefined, repository: isSole ? undefined : basename(link.paths.repository) } : [],
  );
  const [header, ...cells] = runTable(runs, columns - MARK_COLUMNS).split('\n');
  const body = shown.flatMap((entry): Line[] => {
    const isSelected = entry === selected;
    const text = entry.row
      ? cells.shift()!
      : `${isSole ? '' : `${basename(entry.link.paths.repository)}  `}${labelOf(entry.items[0]!) || 'the queue'}`;
    const details = detailsOf(entry, isSelected).map((detail): Line => ({
      text: `    ${detail}`,
      style: entry.items.length > 0 ? 'yellow' : 'dim',
    }));
    return [{ text: `${isSelected ? '>' : ' '} ${text}`, style: isSelected ? 'selected' : undefined }, ...details];
  });
  return [title, { text: `  ${header}` }, ...body].slice(0, rows);
}
