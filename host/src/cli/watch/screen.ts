import { emitKeypressEvents } from 'node:readline';
import type { Key } from 'node:readline';
import { fit } from '../../core/commands/columns.js';

/** Enter and leave the alternate screen, with the cursor hidden, wrapping off, and pasted text marked. */
const [ENTER, LEAVE] = ['\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h', '\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l'];
const STYLES = { selected: 7, dim: 2, red: 31, green: 32, yellow: 33 } as const;

export interface Line {
  text: string;
  style?: keyof typeof STYLES;
}

/** A key by its name, or a text that was typed or pasted. Pasted text is never taken for keys. */
export interface Input {
  name: string | undefined;
  text: string;
}

/** The whole terminal, for a view that is drawn again and again and takes keys. */
export class Screen {
  private drawn: string = '';
  private isTaken: boolean = false;
  private pasted: string | undefined;

  constructor(private readonly onInput: (input: Input) => void) {
    process.once('exit', () => this.leave());
    process.stdout.on('resize', () => (this.drawn = ''));
    if (!process.stdin.isTTY) return;
    emitKeypressEvents(process.stdin);
    process.stdin.on('keypress', (text: string | undefined, key: Key) => this.take(text ?? '', key));
  }

  get size(): { columns: number; rows: number } {
    return { columns: process.stdout.columns || 80, rows: process.stdout.rows || 24 };
  }

  enter(): void {
    Object.assign(this, { isTaken: true, drawn: '' });
    process.stdout.write(ENTER);
    if (process.stdin.isTTY) process.stdin.setRawMode(true).resume();
  }

  leave(): void {
    if (!this.isTaken) return;
    this.isTaken = false;
    process.stdout.write(LEAVE);
    if (process.stdin.isTTY) process.stdin.setRawMode(false).pause();
  }

  draw(lines: Line[]): void {
    const { columns, rows } = this.size;
    const styled = lines.slice(0, rows).map(({ text, style }) => {
      const safe = fit(text.replaceAll('\t', '  ').replace(/\r?\n/g, ' '), columns);
      return style && !process.env.NO_COLOR ? `\x1b[${STYLES[style]}m${safe}\x1b[0m` : safe;
    });
    const frame = `\x1b[H${styled.map((line) => `\x1b[2K${line}`).join('\r\n')}${lines.length < rows ? '\r\n\x1b[J' : ''}`;
    if (this.isTaken && frame !== this.drawn) process.stdout.write((this.drawn = frame));
  }

  private take(text: string, { name, ctrl, meta }: Key): void {
    if (name === 'paste-start') this.pasted = '';
    else if (name === 'paste-end') {
      this.onInput({ name: undefined, text: (this.pasted ?? '').replace(/\r\n?/g, '\n') });
      this.pasted = undefined;
    } else if (this.pasted !== undefined) this.pasted += text;
    else if (ctrl) this.onInput({ name: `ctrl-${name}`, text: '' });
    else if (/^\P{Cc}+$/u.test(text) && !meta) this.onInput({ name: text, text });
    else this.onInput({ name: name === 'return' ? 'enter' : name, text: '' });
  }
}
