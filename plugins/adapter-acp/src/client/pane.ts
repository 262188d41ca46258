// oxlint-disable no-control-regex -- an agent's text must not drive the terminal
import { clearScreenDown, createInterface, cursorTo, moveCursor } from 'node:readline';
import type { Interface, Key } from 'node:readline';

const STYLES = { plain: 0, prompt: 1, note: 2, error: 31 };
const SHOWN_CHARS = 20_000;
const MARK_PASTES = '\x1b[?2004h';

export interface PaneListener {
  onPrompt(text: string): void;
  onCancel(): void;
  onQuit(): void;
}

/** The conversation on the worker's terminal, above a line in which a person can type. */
export class Pane {
  private readonly editor: Interface = createInterface({ input: process.stdin, output: process.stdout, prompt: '> ' });
  /** The whole lines of a paste. They wait for the person's own Enter. */
  private pasted: string[] = [];
  private isPasting: boolean = false;
  /** What the agent has said since its last line break. */
  private unfinished: string = '';

  constructor(listener: PaneListener) {
    process.stdout.write(MARK_PASTES);
    process.stdin.prependListener('keypress', (_text, { name }: Key) => {
      if (name === 'paste-start' || name === 'paste-end') this.isPasting = name === 'paste-start';
      if (name === 'escape') listener.onCancel();
    });
    this.editor.on('line', (line) => {
      this.pasted.push(line);
      const text = this.isPasting ? '' : this.pasted.splice(0).join('\n');
      this.editor.prompt();
      if (text.trim() !== '') listener.onPrompt(text);
    });
    this.editor.on('SIGINT', () => {
      this.pasted = [];
      this.editor.write(null, { ctrl: true, name: 'e' });
      this.editor.write(null, { ctrl: true, name: 'u' });
      listener.onCancel();
    });
    // Nobody could continue a stopped client.
    this.editor.on('SIGTSTP', () => undefined).on('close', () => listener.onQuit());
  }

  setBusy(isBusy: boolean): void {
    this.endLine();
    this.editor.setPrompt(isBusy ? 'working (Esc stops it) > ' : '> ');
    this.editor.prompt(true);
  }

  /** Shows the agent's text, a line at a time. */
  stream(piece: string): void {
    const text = this.unfinished + piece;
    const end = piece.includes('\n') ? text.lastIndexOf('\n') : -1;
    this.unfinished = text.slice(end + 1);
    if (end !== -1) this.write(text.slice(0, end), 'plain');
  }

  show(text: string, style: keyof typeof STYLES): void {
    this.endLine();
    this.write(text.length > SHOWN_CHARS ? `${text.slice(0, SHOWN_CHARS)}…` : text, style);
  }

  private endLine(): void {
    if (this.unfinished !== '') this.write(this.unfinished, 'plain');
    this.unfinished = '';
  }

  private write(text: string, style: keyof typeof STYLES): void {
    const { stdout } = process;
    const { rows } = this.editor.getCursorPos();
    const safe = text.replace(/\r\n?/g, '\n').replace(/[\x00-\x08\x0b-\x1f\x7f-\x9f]/g, '\ufffd');
    moveCursor(stdout, 0, -rows);
    cursorTo(stdout, 0);
    clearScreenDown(stdout);
    // The editor goes up by its own rows before it draws.
    stdout.write(`\x1b[${STYLES[style]}m${safe}\x1b[0m${'\n'.repeat(rows + 1)}`);
    this.editor.prompt(true);
  }
}
