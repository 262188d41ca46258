import type { RunRow } from '@crewd/protocol';
import type { Component, Theme } from './omp-api.js';
import { LOOKS, NO_RUNS, rowLine } from './rows.js';

const MAX_ROWS = 7;
const TITLE = '\uf0c0 Crew';
/** Counting too many as wide only shortens a row. Too few would push it past the border. */
const WIDE =
  /[\u1100-\u115f\u2e80-\ud7ff\uf900-\ufaff\ufe30-\uff60\uffe0-\uffe6\u{10000}-\u{3ffff}]|\p{Emoji_Presentation}/u;

/** Exactly this many columns: cut, or padded. */
function fit(text: string, columns: number, padding: string = ' '): string {
  const characters = Array.from(text);
  const widthOf = (some: string[]): number => some.reduce((sum, character) => sum + (WIDE.test(character) ? 2 : 1), 0);
  const kept = characters.slice(0, columns);
  const isCut = widthOf(characters) > columns;
  while (kept.length > 0 && widthOf(kept) > columns - Number(isCut)) kept.pop();
  if (isCut && columns > 0) kept.push('…');
  return kept.join('') + padding.repeat(Math.max(columns - widthOf(kept), 0));
}

function renderWidget(rows: RunRow[], isConnected: boolean, width: number, theme: Theme): string[] {
  const inner = Math.max(width - 4, 0);
  const border = (text: string): string => theme.fg('border', text);
  const line = (text: string, colour: string): string =>
    `${border('│')} ${theme.fg(colour, fit(text, inner))} ${border('│')}`;
  const hidden = rows.length - MAX_ROWS;
  return [
    border(`╭─${fit(` ${TITLE}${isConnected ? '' : ' (no daemon; /crew health starts one)'} `, inner, '─')}─╮`),
    ...rows.slice(0, MAX_ROWS).map((row) => line(rowLine(row), row.attention ? 'warning' : LOOKS[row.state].colour)),
    ...(rows.length === 0 ? [line(NO_RUNS, 'muted')] : []),
    ...(hidden > 0 ? [line(`… ${hidden} more; use /crew run <runId> for full details.`, 'muted')] : []),
    border(`╰─${'─'.repeat(inner)}─╯`),
  ];
}

export function widgetOf(rows: RunRow[], isConnected: boolean): (tui: unknown, theme: Theme) => Component {
  return (_tui, theme) => ({
    render: (width) => renderWidget(rows, isConnected, width, theme),
    invalidate: () => undefined,
  });
}
