// oxlint-disable no-control-regex -- terminal sequences are made of control characters
import type { Size } from './worker-pty.js';

/** xterm's own "resize the window" sequence. No keyboard sends it, so a viewer can say its size in band. */
const RESIZE = /\x1b\[8;(\d{1,4});(\d{1,4})t/g;
const SIZE_RANGE = { min: 2, max: 1_000 };

/** What a terminal sends by itself: answers to queries, focus reports, and the mouse moving or scrolling. */
const NOT_TYPING = new RegExp(
  [
    /\x1b\[[?>=]?[\d;]*(?:[Rcnt]|\$y)/,
    /\x1b\[\?\d*u/,
    /\x1b\[[IO]/,
    /\x1b\[<(?:3[2-9]|[4-9]\d);\d+;\d+[Mm]/,
    /\x1b[\]P_][^\x07\x1b]*(?:\x07|\x1b\\)/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'g',
);

export interface ViewerInput {
  /** What goes to the worker. */
  bytes: Buffer;
  /** Whether a person pressed any of it. */
  typed: boolean;
  size: Size | undefined;
}

export function resizeSequence({ columns, rows }: Size): string {
  return `\x1b[8;${rows};${columns}t`;
}

export function readViewerInput(chunk: Buffer): ViewerInput {
  const clamp = (digits: string): number => Math.min(Math.max(Number(digits), SIZE_RANGE.min), SIZE_RANGE.max);
  let size: Size | undefined;
  const text = chunk.toString('latin1').replace(RESIZE, (_match, rows: string, columns: string) => {
    size = { rows: clamp(rows), columns: clamp(columns) };
    return '';
  });
  return { bytes: Buffer.from(text, 'latin1'), typed: text.replace(NOT_TYPING, '') !== '', size };
}
