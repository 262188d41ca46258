// oxlint-disable no-control-regex -- terminal sequences are made of control characters
import type { Question } from '@crewd/protocol/keeper';
import { showControls } from '../system/text.js';
import { BLANK_SCREEN } from './emulator.js';
import type { ViewerInput } from './viewer-input.js';
import type { Size } from './worker-pty.js';

/**
 * The form accepts keys only after the viewer has paused this long, so that text meant for the worker cannot answer the
 * question.
 */
const PAUSE_MS = 700;
const CTRL_C = /\x03|\x1b\[99;5(?::1)?u/;
const MAX_ANSWER_CHARS = 8;
/** The rows taken by the heading, the instructions, the prompt and the space around them. */
const FRAME_ROWS = 7;

function wrap(text: string, columns: number): string[] {
  const rows = [''];
  let width = 0;
  for (const character of showControls(text).replaceAll('\t', ' ')) {
    // Counts every non-Latin character as wide. A row that is too short does no harm, but one that is too long would
    // scroll the screen.
    const cells = character > '\u024f' ? 2 : 1;
    if (character === '\n' || width + cells >= columns) [rows[rows.length], width] = ['', 0];
    if (character === '\n') continue;
    rows[rows.length - 1] += character;
    width += cells;
  }
  return rows;
}

/** The form in which one viewer answers a question. An answer is a word and Enter, so no single key can give it. */
export class QuestionForm {
  readonly question: Question;
  private typed: string = '';
  private isArmed: boolean = false;
  private isInPaste: boolean = false;
  private quietSince: number = Date.now();

  constructor(question: Question) {
    this.question = question;
  }

  draw({ columns, rows }: Size): string {
    const body = wrap(this.question.text, columns);
    const shown = body.slice(0, Math.max(rows - FRAME_ROWS, 1));
    const rest = body.length > shown.length ? `(${body.length - shown.length} more rows: see crewd show)` : '';
    const heading = `\x1b[1m${wrap(this.question.heading, columns)[0]}\x1b[0m`;
    const lines = [
      heading,
      '',
      ...shown,
      rest,
      "Esc shows the worker's own screen.",
      `Approve? yes or no, then Enter: ${this.typed}`,
    ];
    return `${BLANK_SCREEN}${lines.join('\r\n')}\x1b[?25h`;
  }

  /** Handles a viewer's input. Returns `forWorker` if the keys were meant for the worker. */
  take({ kind, keys }: ViewerInput): 'yes' | 'no' | 'dismissed' | 'forWorker' | undefined {
    if (kind === 'report') return undefined;
    this.isArmed ||= Date.now() - this.quietSince >= PAUSE_MS;
    this.quietSince = Date.now();
    if (!this.isArmed || CTRL_C.test(keys)) return 'forWorker';
    if (kind === 'escape') return 'dismissed';
    // Ignores pasted text, even if one of its lines is "y".
    this.isInPaste = (this.isInPaste || keys.includes('\x1b[200~')) && !keys.includes('\x1b[201~');
    const pressed = keys.replace(/\x1b\[[0-?]*[ -/]*[@-~]/g, '');
    if (this.isInPaste || keys.includes('\x1b[201~') || /\r[^]/.test(pressed)) return undefined;
    for (const key of pressed) {
      if (key === '\r' && /^(yes|no?|y)$/i.test(this.typed)) return /^y/i.test(this.typed) ? 'yes' : 'no';
      if (key === '\r') this.typed = '';
      else if (key === '\x7f' || key === '\b') this.typed = this.typed.slice(0, -1);
      else if (/[ -~]/.test(key)) this.typed = (this.typed + key).slice(0, MAX_ANSWER_CHARS);
    }
    return undefined;
  }
}
