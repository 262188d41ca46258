import type { IParser } from '@xterm/headless';

const CURSOR_MODE = 25;
const SGR_MOUSE_MODE = 1006;
/** The limit on the stack of kitty keyboard flags. Real terminals limit it too. */
const MAX_KEYBOARD_STACK = 16;

/**
 * Tracks the terminal modes that xterm.js's snapshot omits. A viewer that attaches late needs them for correct input
 * and display.
 */
export class ExtraModes {
  isCursorVisible: boolean = true;
  private hasSgrMouse: boolean = false;
  private scrollRegion: string = '';
  private modifyOtherKeys: number = 0;
  private keyboardFlags: number[] = [];

  constructor(parser: IParser) {
    const on = (prefix: string | undefined, final: string, note: (params: number[]) => void): void => {
      parser.registerCsiHandler({ prefix, final }, (params) => {
        note(params.flat());
        // Reports the sequence as unhandled, so that xterm.js still acts on it.
        return false;
      });
    };
    for (const final of ['h', 'l']) {
      on('?', final, (modes) => {
        if (modes.includes(CURSOR_MODE)) this.isCursorVisible = final === 'h';
        if (modes.includes(SGR_MOUSE_MODE)) this.hasSgrMouse = final === 'h';
      });
    }
    on(undefined, 'r', (rows) => (this.scrollRegion = rows.map((row) => row || '').join(';')));
    on('>', 'm', ([resource, level = 0]) => (this.modifyOtherKeys = resource === 4 ? level : this.modifyOtherKeys));
    on('>', 'u', ([flags = 0]) => (this.keyboardFlags = [...this.keyboardFlags, flags].slice(-MAX_KEYBOARD_STACK)));
    on('<', 'u', ([count]) => (this.keyboardFlags = this.keyboardFlags.slice(0, -(count || 1))));
  }

  /** Call it after a resize, which resets a terminal's scroll region. */
  forgetScrollRegion(): void {
    this.scrollRegion = '';
  }

  /** Returns the sequences that restore these modes. They may move the cursor, so position it afterwards. */
  replay(): string {
    const flags = this.keyboardFlags.at(-1);
    return [
      `\x1b[?${CURSOR_MODE}${this.isCursorVisible ? 'h' : 'l'}`,
      this.hasSgrMouse ? `\x1b[?${SGR_MOUSE_MODE}h` : '',
      this.modifyOtherKeys ? `\x1b[>4;${this.modifyOtherKeys}m` : '',
      flags ? `\x1b[<99u\x1b[>${flags}u` : '',
      this.scrollRegion ? `\x1b[${this.scrollRegion}r` : '',
    ].join('');
  }
}
