// oxlint-disable no-control-regex -- terminal sequences are made of control characters
import type { Size } from './worker-pty.js';

export function anyOf(...patterns: RegExp[]): RegExp {
  return new RegExp(patterns.map(({ source }) => source).join('|'), 'g');
}

/** xterm's own "resize the window" sequence. No keyboard sends it, so a viewer can say its size in band. */
const RESIZE = /\x1b\[8;(\d{1,4});(\d{1,4})t/g;

/** What a terminal sends by itself: answers to queries, focus reports, keys going up, the mouse moving or scrolling. */
const REPORTS = anyOf(
  /\x1b\[[?>=]?[\d;]*(?:[Rcnt]|\$y)/,
  /\x1b\[\?\d*u/,
  /\x1b\[[\d:]*;\d+:3[A-Zu~]/,
  /\x1b\[[IO]/,
  /\x1b\[<(?:3[2-9]|[4-9]\d);\d+;\d+[Mm]/,
  /\x1b\[M[@-\x7f][^]{2}/,
  /\x1b[\]P_][^\x07\x1b]*(?:\x07|\x1b\\)/,
);
const ONLY_ESCAPES = /^(?:\x1b\[27(?:;1(?::\d)?)?u|\x1b)+$/;
/** Matches what may be the start of a report. It excludes a lone Esc, which must reach the worker at once. */
const UNFINISHED = /\x1b(?:\[[0-?]*\$?|\[M[^]{0,2}|[\]P_][^\x07\x1b]{0,512}\x1b?)$/;
/** How long to wait for the rest of a report. If nothing follows, a person pressed Alt and a bracket. */
const UNFINISHED_WAIT_MS = 50;

export interface ViewerInput {
  /** The bytes to write to the worker. */
  bytes: Buffer;
  /** `report`: no person pressed anything. `escape`: only Esc. */
  kind: 'report' | 'escape' | 'edit';
  /** The bytes without the reports. */
  keys: string;
  size: Size | undefined;
}

export function resizeSequence({ columns, rows }: Size): string {
  return `\x1b[8;${rows};${columns}t`;
}

function classify(raw: string): ViewerInput {
  let size: Size | undefined;
  const text = raw.replace(RESIZE, (_match, rows: string, columns: string) => {
    size = { rows: Number(rows), columns: Number(columns) };
    return '';
  });
  const keys = text.replace(REPORTS, '');
  const kind = keys === '' ? 'report' : ONLY_ESCAPES.test(keys) ? 'escape' : 'edit';
  return { bytes: Buffer.from(text, 'latin1'), kind, keys, size };
}

/** Separates one viewer's typing from its terminal's reports, even when a report is split across two reads. */
export class ViewerInputReader {
  private readonly onInput: (input: ViewerInput) => void;
  private held: string = '';
  private timer: NodeJS.Timeout | undefined;

  constructor(onInput: (input: ViewerInput) => void) {
    this.onInput = onInput;
  }

  push(chunk: Buffer): void {
    clearTimeout(this.timer);
    const text = this.held + chunk.toString('latin1');
    this.held = UNFINISHED.exec(text)?.[0] ?? '';
    if (text.length > this.held.length) this.onInput(classify(text.slice(0, text.length - this.held.length)));
    if (this.held === '') return;
    this.timer = setTimeout(() => {
      this.onInput(classify(this.held));
      this.held = '';
    }, UNFINISHED_WAIT_MS);
  }
}
