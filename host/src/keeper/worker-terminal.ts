import { AttachServer } from './attach-server.js';
import { Emulator } from './emulator.js';
import type { FactLog } from './fact-log.js';
import type { ViewerInput } from './viewer-input.js';
import type { Guard, View, WorkerSpec } from './wire.js';
import { WorkerPty } from './worker-pty.js';
import type { Size } from './worker-pty.js';

const INITIAL_SIZE: Size = { columns: 120, rows: 40 };
/** A burst of typing ends after this much quiet, which also covers the vendor's lag in drawing it. */
const BURST_QUIET_MS = 1_000;
/** A view is sent once output pauses this long, so that it is rarely of a half-drawn frame. */
const VIEW_QUIET_MS = 4;
/** And at least this often while output never pauses. */
const VIEW_MAX_DELAY_MS = 100;

/** The worker's terminal, with everyone who reads it or types into it. */
export class WorkerTerminal {
  readonly pty: WorkerPty;
  readonly attach: AttachServer;
  private readonly emulator: Emulator;
  private readonly facts: FactLog;
  private readonly onView: (view: View) => void;
  private bursts: number = 0;
  private burstTimer: NodeJS.Timeout | undefined;
  private viewTimer: NodeJS.Timeout | undefined;
  private changedAt: number = 0;
  private lastSent: string = '';

  constructor(spec: WorkerSpec, facts: FactLog, onView: (view: View) => void) {
    this.facts = facts;
    this.onView = onView;
    this.emulator = new Emulator(INITIAL_SIZE, {
      reply: (data) => this.pty.write(data),
      congested: (congested) => this.pty.setPaused(congested),
      parsed: (chunk) => {
        // Only now, so that a viewer's snapshot and its live output meet exactly.
        this.attach.broadcast(chunk);
        this.scheduleView();
      },
    });
    this.attach = new AttachServer({ snapshot: () => this.emulator.snapshot(), input: (input) => this.take(input) });
    this.pty = new WorkerPty(spec, INITIAL_SIZE, (chunk) => this.emulator.write(chunk));
  }

  view(): View {
    return { screen: this.emulator.screen(), typing: this.burstTimer !== undefined, bursts: this.bursts };
  }

  settled(): Promise<void> {
    return this.emulator.settled();
  }

  /** Checks and writes in one step, so that nothing the daemon has not seen comes between. */
  pressIfSafe(keys: string, awaitText: string | undefined, { cursor, bursts }: Guard): boolean {
    const view = this.view();
    const { rows, cursor: now } = view.screen;
    const safe =
      !view.typing &&
      (bursts === undefined || bursts === view.bursts) &&
      (awaitText === undefined || rows.some((row) => row.includes(awaitText))) &&
      (!cursor || (cursor.row === now.row && cursor.column === now.column && cursor.rowText === rows[now.row]));
    if (safe) this.pty.write(keys);
    return safe;
  }

  sendView(): void {
    clearTimeout(this.viewTimer);
    this.viewTimer = undefined;
    const view = this.view();
    const json = JSON.stringify(view);
    if (json !== this.lastSent) this.onView(view);
    this.lastSent = json;
  }

  private scheduleView(): void {
    if (this.viewTimer === undefined) {
      this.changedAt = Date.now();
      this.viewTimer = setTimeout(() => this.sendView(), VIEW_QUIET_MS);
    } else if (Date.now() - this.changedAt < VIEW_MAX_DELAY_MS) {
      this.viewTimer.refresh();
    }
  }

  private take({ bytes, typed, size }: ViewerInput): void {
    if (size) {
      this.emulator.resize(size);
      this.pty.resize(size);
    }
    if (bytes.length > 0) this.pty.write(bytes);
    if (typed) this.noteTyping();
  }

  private noteTyping(): void {
    if (this.burstTimer) {
      this.burstTimer.refresh();
      return;
    }
    this.bursts++;
    this.facts.add({ kind: 'input' });
    this.burstTimer = setTimeout(() => {
      this.burstTimer = undefined;
      this.scheduleView();
    }, BURST_QUIET_MS);
    this.scheduleView();
  }
}
