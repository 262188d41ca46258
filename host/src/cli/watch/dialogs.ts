// What takes the screen in the table's place: a text to read, a question to confirm, or a line to type.
import { showHidden } from '@crewd/protocol';
import { widthOf } from '../../core/commands/columns.js';
import { showControls } from '../../system/text.js';
import type { Input, Line } from './screen.js';

export type Size = { columns: number; rows: number };

export interface DialogOptions {
  title: string;
  text: string;
  /** Colours the lines of a patch. */
  isPatch?: boolean;
  startsAtEnd?: boolean;
  /** With `confirm`, `y` does that. With `submit`, Enter does that with what was typed. */
  confirm?: () => void;
  submit?: (typed: string) => void;
  draft?: string;
}

/** Breaks lines where the terminal would, so that nothing of a request is out of sight. */
function wrap(line: string, columns: number): string[] {
  if (widthOf(line) <= columns) return [line];
  const pieces = [''];
  let width = 0;
  for (const letter of line) {
    if (width + widthOf(letter) > columns) {
      pieces.push('');
      width = 0;
    }
    pieces[pieces.length - 1] += letter;
    width += widthOf(letter);
  }
  return pieces;
}

export class Dialog {
  private top: number;
  private typed: string;
  private wrapped: { columns: number; lines: Line[] } | undefined;

  constructor(private readonly options: DialogOptions) {
    this.typed = options.draft ?? '';
    this.top = options.startsAtEnd ? Infinity : 0;
  }

  lines(size: Size): Line[] {
    const { title, confirm, submit } = this.options;
    const [all, room] = [this.linesIn(size.columns), this.roomIn(size)];
    this.top = Math.max(Math.min(this.top, all.length - room), 0);
    const below = all.length - this.top - room;
    const keys = submit
      ? 'Enter sends, Esc goes back'
      : confirm && below <= 0
        ? 'y confirms, any other key goes back'
        : 'q goes back';
    const footer = below > 0 ? `${below} more lines: ↓ and PgDn scroll; ${keys}` : keys;
    return [
      { text: title, style: 'selected' },
      ...all.slice(this.top, this.top + room),
      ...this.fieldIn(size),
      { text: footer, style: 'dim' },
    ];
  }

  /** False once it is to be closed. */
  take({ name, text }: Input, size: Size): boolean {
    const { confirm, submit } = this.options;
    const room = this.roomIn(size);
    const steps = new Map(
      Object.entries({
        down: 1,
        up: -1,
        pagedown: room,
        pageup: -room,
        ...(!submit && { j: 1, k: -1, ' ': room, b: -room, g: -Infinity, G: Infinity }),
      }),
    );
    if (steps.has(name!)) this.top = Math.max(this.top + steps.get(name!)!, 0);
    else if (submit && name === 'enter') return (submit(this.typed), false);
    else if (submit && name !== 'escape' && name !== 'ctrl-c') this.edit(name, text);
    // A request is confirmed only once its end has been on the screen.
    else if (confirm && name === 'y' && this.top + room < this.linesIn(size.columns).length) this.top += room;
    else if (confirm && name === 'y') return (confirm(), false);
    else return !confirm && !['q', 'escape', 'ctrl-c'].includes(name!);
    return true;
  }

  private edit(name: string | undefined, text: string): void {
    if (name === 'backspace') this.typed = Array.from(this.typed).slice(0, -1).join('');
    else this.typed = name === 'ctrl-u' ? '' : this.typed + text;
  }

  /** What has been typed, in at most half of the rows. */
  private fieldIn({ columns, rows }: Size): Line[] {
    if (!this.options.submit) return [];
    const all = wrap(`${showControls(this.typed).replaceAll('\n', '⏎')}_`, columns - 2);
    const shown = all.slice(-Math.max(Math.floor(rows / 2), 1));
    return shown.map((text, index) => ({ text: `${index > 0 ? ' ' : shown.length < all.length ? '…' : '>'} ${text}` }));
  }

  private roomIn(size: Size): number {
    return Math.max(size.rows - 2 - this.fieldIn(size).length, 1);
  }

  private linesIn(columns: number): Line[] {
    const { text, isPatch } = this.options;
    const styleOf = (line: string): Line['style'] =>
      isPatch ? ({ '+': 'green', '-': 'red', '@': 'dim' } as const)[line[0]!] : undefined;
    const lines = (): Line[] =>
      showHidden(showControls(text))
        .replaceAll('\t', '  ')
        .trimEnd()
        .split('\n')
        .flatMap((line) => wrap(line, columns).map((piece) => ({ text: piece, style: styleOf(line) })));
    if (this.wrapped?.columns !== columns) this.wrapped = { columns, lines: lines() };
    return this.wrapped.lines;
  }
}
