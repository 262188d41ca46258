import type { Screen } from '@crewd/protocol/plugin';
import { SerializeAddon } from '@xterm/addon-serialize';
import { Terminal } from '@xterm/headless';
import type { IBufferLine } from '@xterm/headless';
import { ExtraModes } from './extra-modes.js';
import type { Size } from './worker-pty.js';

/** Scrollback only refills a screen that grows, and is never sent to viewers. A thousand lines would cost 4 MB. */
const SCROLLBACK_LINES = 100;
/** Past this much unparsed output the worker is made to wait, so that a flood cannot grow memory. */
const HIGH_WATER_BYTES = 512 * 1024;
/**
 * Replies to colour queries: light text on a dark background. Some vendors stall at start until they get a reply, and
 * xterm.js leaves that to its embedder.
 */
const COLOUR_REPLIES: Record<number, string> = { 10: 'rgb:e5e5/e5e5/e5e5', 11: 'rgb:0000/0000/0000' };

/** Ends any half-sent sequence or frame, then clears the screen. */
export const BLANK_SCREEN = '\x18\x1b[?2026l\x1b[0m\x1b[r\x1b[H\x1b[2J';

export interface EmulatorListener {
  /** Receives the answer to one of the worker's terminal queries. */
  reply(data: string): void;
  /** Called once this output has been applied to the screen. */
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

/** A headless terminal that renders the worker's output and answers its queries. */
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

  /**
   * Makes xterm.js parse the next output at once. It does so for output that follows input, and otherwise waits for a
   * timer.
   */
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

  /** Returns the bytes that reproduce this screen and its modes on another terminal. */
  snapshot(): string {
    const { cursorX, cursorY } = this.terminal.buffer.active;
    const drawing = this.serializer.serialize({ scrollback: 0 });
    // Sends only the active buffer, because a viewer has one screen to draw on.
    const visible = drawing.slice(Math.max(drawing.lastIndexOf('\x1b[?1049h'), 0)).replace('\x1b[?1049h', '');
    return `${BLANK_SCREEN}${visible}${this.modes.replay()}\x1b[${cursorY + 1};${cursorX + 1}H`;
  }
}
