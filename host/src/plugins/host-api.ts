import { PLUGIN_API_VERSION } from '@crewd/protocol';
import type { HostApi, Screen, ScreenLayout, ScreenReading } from '@crewd/protocol/plugin';
import { hashJson } from '../system/canonical-json.js';
import { showControls } from '../system/terminal-text.js';

/** Two words or more, the first plain. No vendor's command looks like that; `exit`, `/clear` and `!ls` do not. */
const PLAIN_PROSE = /^[\p{L}\p{N}][\p{L}\p{N},'’]* +\S/u;

function literal(text: string): string {
  const shown = showControls(text).trimEnd();
  return `${PLAIN_PROSE.test(shown) ? '' : 'Task: '}${shown} `;
}

function paste(text: string, limits?: { chars: number; lines: number }): string {
  const pieces = [''];
  let lines = 1;
  for (const character of limits ? text : [text]) {
    const isNewline = character === '\n';
    if (limits && (pieces.at(-1)!.length + character.length > limits.chars || (isNewline && lines === limits.lines))) {
      pieces.push('');
      lines = 1;
    }
    pieces[pieces.length - 1] += character;
    if (isNewline) lines++;
  }
  return pieces.map((piece) => `\x1b[200~${piece}\x1b[201~`).join('');
}

function readComposer({ rows, brightRows, cursor }: Screen, { marker, border, dialogs }: ScreenLayout): ScreenReading {
  // The frame around the cursor: a marker elsewhere is an earlier prompt, or a dialog's selected row.
  const top = rows.findLastIndex((row, index) => index < cursor.row && border.test(row));
  const bottom = rows.findIndex((row, index) => index > cursor.row && border.test(row));
  const start = top === -1 || bottom === -1 ? undefined : marker.exec(rows[top + 1]!.padEnd(cursor.column))?.[0].length;
  if (start !== undefined && cursor.column >= start) {
    // Neither text nor cursor is enough alone: Home parks the cursor, and a lone space shows nothing.
    const typed = brightRows
      .slice(top + 1, bottom)
      .join('')
      .slice(start)
      .trim();
    const isEmpty = typed === '' && cursor.row === top + 1 && cursor.column === start;
    return { shows: isEmpty ? 'composer' : 'draft' };
  }
  const text = rows.join('\n');
  const dialog = dialogs.find(([pattern]) => pattern.test(text));
  return dialog ? { shows: 'dialog', detail: dialog[1] } : { shows: 'other' };
}

export const HOST_API: HostApi = Object.freeze({
  apiVersion: PLUGIN_API_VERSION,
  literal,
  paste,
  readComposer,
  digest: (value: unknown): string => hashJson(value).slice(0, 16),
});
