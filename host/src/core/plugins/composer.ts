import type { Screen, ScreenLayout, ScreenReading } from '@crewd/protocol/plugin';

/** The rows around the cursor that could be a composer. A marker elsewhere is an old prompt or a dialog's choice. */
function regionAtCursor({ rows, cursor }: Screen, { border }: ScreenLayout): [first: number, end: number] | undefined {
  if (border) {
    const top = rows.findLastIndex((row, index) => index < cursor.row && border.test(row));
    const bottom = rows.findIndex((row, index) => index > cursor.row && border.test(row));
    return top === -1 || bottom === -1 ? undefined : [top + 1, bottom];
  }
  const first = rows.findLastIndex((row, index) => index <= cursor.row && /^\S/.test(row));
  const blank = rows.findIndex((row, index) => index > cursor.row && !/^\s+\S/.test(row));
  return first === -1 || !cursor.visible ? undefined : [first, blank === -1 ? rows.length : blank];
}

function readRegion(screen: Screen, layout: ScreenLayout): 'composer' | 'draft' | undefined {
  const { rows, brightRows, cursor } = screen;
  const [first, end] = regionAtCursor(screen, layout) ?? [];
  if (first === undefined) return undefined;
  if (layout.scrolled?.test(rows[first - 1] ?? '')) return 'draft';
  const start = layout.marker.exec(rows[first]!.padEnd(cursor.column))?.[0].length;
  if (start === undefined || cursor.column < start) return undefined;
  // An empty composer needs both no text and the cursor at the start: Home moves the cursor there, and a lone space
  // shows no text.
  const typed = [brightRows[first]!.slice(start), ...brightRows.slice(first + 1, end)].join('').trim();
  return (typed === '' || layout.placeholder?.test(typed)) && cursor.row === first && cursor.column === start
    ? 'composer'
    : 'draft';
}

/** Whether a draft fills the screen from its first row down to the lower border. */
function isTallDraft({ rows, cursor }: Screen, { border, draftRow }: ScreenLayout): boolean {
  const bottom = rows.findIndex((row) => border?.test(row));
  return draftRow !== undefined && bottom > cursor.row && rows.slice(0, bottom).every((row) => draftRow.test(row));
}

export function readComposer(screen: Screen, layout: ScreenLayout): ScreenReading {
  const shows = readRegion(screen, layout) ?? (isTallDraft(screen, layout) && 'draft');
  if (shows) return { shows };
  const text = screen.rows.join('\n');
  const dialog = layout.dialogs.find(([pattern]) => pattern.test(text));
  return dialog ? { shows: 'dialog', detail: dialog[1] } : { shows: 'other' };
}
