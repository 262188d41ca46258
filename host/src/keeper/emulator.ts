import type { Screen } from '@crewd/protocol/plugin';
import { SerializeAddon } from '@xterm/addon-serialize';
import { Terminal } from '@xterm/headless';
import type { IBufferLine } from '@xterm/headless';
import { ExtraModes } from './extra-modes.js';
import type { Size } from './worker-pty.js';

/** Nobody is shown these. They only refill a screen that grows, and a thousand would cost 4 MB. */
const SCROLLBACK_LINES = 100;
/** Past this much unparsed output the worker is made to wait, so that a flood cannot grow memory. */
const HIGH_WATER_BYTES = 512 * 1024;
/** Light on dark. Some vendors stall at start until the colours are answered; xterm.js leaves them to its embedder. */
const COLOUR_REPLIES: Record<number, string> = { 10: 'rgb:e5e5/e5e5/e5e5', 11: 'rgb:0000/0000/0000' };

/** Ends any half-sent sequence or frame, then clears the screen. */
export const BLANK_SCREEN = '\x18\x1b[?2026l\x1b[0m\x1b[r\x1b[H\x1b[2J';

export interface EmulatorListener {
  /** An answer to one of the worker's terminal queries. */
  reply(data: string): void;
  /** This output is now on the screen. */
  parsed(chunk: Buffer): void;
  congested(congested: boolean): void;
}

function brightTextOf(line: IBufferLine): string {
  let text = '';
  for (let column = 0, cell = line.getCell(0); cell; cell = line.getCell(++column, cell)) {
    // A vendor that draws its own cursor inverts the placeholder's first character instead of dimming it.
    const isDim = cell.isDim() || (cell.isInverse() && line.getCell(column + 1)?.isDim());
    if (cell.getWidth() > 0) text += isDim ? ' ' : cell.getChars() || ' ';
  }
  return text.trimEnd();
}

/** The terminal that the worker believes it has. */
export class Emulator {
  private readonly terminal: Terminal;
  private readonly serializer = new SerializeAddon();
  private readonly listener: EmulatorListener;
  private title: string = '';
  private readonly modes: ExtraModes;
  private unparsedBytes: number = 0;

  constructor(size: Size, listener: EmulatorListener) {
    this.listener = listener;
    const options = { cols: size.columns, rows: size.rows, scrollback: SCROLLBACK_LINES };
    this.terminal = new Terminal({ ...options, allowProposedApi: true, logLevel: 'off' });
    this.terminal.loadAddon(this.serializer);
    this.terminal.onData((data) => data !== '' && listener.reply(data));
    this.terminal.onTitleChange((title) => (this.title = title));
    this.modes = new ExtraModes(this.terminal.parser);
    for (const [code, colour] of Object.entries(COLOUR_REPLIES)) {
      this.terminal.parser.registerOscHandler(Number(code), (data) => {
        if (data === '?') listener.reply(`\x1b]${code};${colour}\x1b\\`);
        return true;
      });
    }
  }

  write(chunk: Buffer): void {
    this.unparsedBytes += chunk.length;
    if (this.unparsedBytes > HIGH_WATER_BYTES) this.listener.congested(true);
    this.terminal.write(chunk, () => {
      this.unparsedBytes -= chunk.length;
      if (this.unparsedBytes === 0) this.listener.congested(false);
      this.listener.parsed(chunk);
    });
  }

  /** xterm.js parses the output that follows input at once, and any other only after a timer. */
  expectEcho(): void {
    this.terminal.input('');
  }

  /** Resolves once everything written so far is on the screen. */
  async settled(): Promise<void> {
    if (this.unparsedBytes > 0) await new Promise<void>((resolve) => this.terminal.write('', resolve));
  }

  resize({ columns, rows }: Size): void {
    this.terminal.resize(columns, rows);
    this.modes.forgetScrollRegion();
    // xterm.js leaves the alternate screen's lines at their old width, and has no public way to cut them.
    const buffer = this.terminal.buffer.active;
    for (let row = 0; row < rows; row++) {
      const line = Reflect.get(buffer.getLine(buffer.baseY + row)!, '_line') as {
        resize(columns: number, fill: unknown): void;
      };
      line.resize(columns, buffer.getNullCell());
    }
  }

  screen(): Screen {
    const buffer = this.terminal.buffer.active;
    const lines = Array.from({ length: this.terminal.rows }, (_, row) => buffer.getLine(buffer.baseY + row)!);
    return {
      rows: lines.map((line) => line.translateToString().trimEnd()),
      brightRows: lines.map(brightTextOf),
      cursor: { row: buffer.cursorY, column: buffer.cursorX, visible: this.modes.isCursorVisible },
      columns: this.terminal.cols,
      title: this.title,
    };
  }

  /** The bytes that draw this screen on another terminal, and put that in the same modes. */
  snapshot(): string {
    const { cursorX, cursorY } = this.terminal.buffer.active;
    const drawing = this.serializer.serialize({ scrollback: 0 });
    // A viewer has one screen to draw on, so of two buffers only the one in use is sent.
    const visible = drawing.slice(Math.max(drawing.lastIndexOf('\x1b[?1049h'), 0)).replace('\x1b[?1049h', '');
    return `${BLANK_SCREEN}${visible}${this.modes.replay()}\x1b[${cursorY + 1};${cursorX + 1}H`;
  }
}
