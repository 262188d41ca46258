import { clock } from '@crewd/protocol';
import type { Timer } from '@crewd/protocol';
import { isSafeToPress } from '@crewd/protocol/keeper';
import type { Guard, View } from '@crewd/protocol/keeper';
import { AttachServer } from './attach-server.js';
import { Emulator } from './emulator.js';
import type { FactLog } from './fact-log.js';
import { Resumer } from './resumer.js';
import type { ViewerInput } from './viewer-input.js';
import { INITIAL_SIZE } from './worker-pty.js';
import type { Size, WorkerPty } from './worker-pty.js';

/** A burst of typing ends after this much quiet, which also covers the vendor's lag in drawing it. */
const BURST_QUIET_MS = 1_000;
/** The longest that a person's keys are held back. A vendor draws a paste well within this time. */
const HOLD_INPUT_MS = 2_000;
const MAX_HELD_INPUTS = 64;
/** How long a repaint keeps the changed size, so that the vendor sees both sizes. */
const REPAINT_MS = 250;
/** A view is sent once output pauses this long, so that it is rarely of a half-drawn frame. */
const VIEW_QUIET_MS = 4;
/** A view is sent at least this often while output never pauses. */
const VIEW_MAX_DELAY_MS = 100;

/** Connects the worker's PTY to the emulator, the viewers and the daemon's keys. */
export class WorkerTerminal {
  readonly pty: WorkerPty;
  readonly attach: AttachServer;
  private readonly emulator: Emulator;
  private readonly facts: FactLog;
  private readonly resumer: Resumer;
  private readonly onView: (view: View) => void;
  private size: Size = INITIAL_SIZE;
  private edits: number = 0;
  private held: { inputs: ViewerInput[]; timer: Timer; whileAtCursor?: string } | undefined;
  private burstTimer: NodeJS.Timeout | undefined;
  private viewTimer: NodeJS.Timeout | undefined;
  private changedAt: number = 0;
  private lastSent: string = '';

  constructor(pty: WorkerPty, facts: FactLog, onView: (view: View) => void) {
    this.pty = pty;
    this.facts = facts;
    this.resumer = new Resumer(pty);
    this.onView = onView;
    this.emulator = new Emulator(INITIAL_SIZE, {
      reply: (data) => this.pty.write(data),
      congested: (congested) => this.pty.setPaused(congested),
      parsed: (chunk) => {
        // Broadcasts output only after parsing it, so that a viewer's snapshot and live output have no gap or overlap.
        this.attach.broadcast(chunk);
        this.scheduleView();
      },
    });
    this.attach = new AttachServer({
      snapshot: () => this.emulator.snapshot(),
      input: (input) => this.take(input),
      resize: (size) => this.resize(size ?? INITIAL_SIZE),
      answer: (questionId, isYes) => void facts.add({ kind: 'answer', questionId, isYes }),
    });
  }

  show(output: Buffer): void {
    this.emulator.write(output);
  }

  view(): View {
    return {
      screen: this.emulator.screen(),
      typing: this.burstTimer !== undefined,
      edits: this.edits,
      viewers: this.attach.viewerCount,
    };
  }

  settled(): Promise<void> {
    return this.emulator.settled();
  }

  /**
   * Types the keys if the guard holds. The check and the write are one synchronous step, so nothing that the daemon has
   * not seen can come between them.
   */
  pressIfSafe(keys: string, awaitText: string | undefined, guard: Guard): boolean {
    const view = this.view();
    if (!isSafeToPress(view, awaitText, guard)) return false;
    const { rows, cursor: now } = view.screen;
    const { holdsInput } = guard;
    this.type(keys);
    if (!holdsInput) {
      this.releaseInput();
      return true;
    }
    this.held?.timer.cancel();
    const timer = clock.after(HOLD_INPUT_MS, () => this.releaseInput());
    this.held = {
      inputs: this.held?.inputs ?? [],
      timer,
      whileAtCursor: holdsInput === 'untilTaken' ? rows[now.row] : undefined,
    };
    return true;
  }

  repaint(): void {
    this.pty.resize({ ...this.size, columns: this.size.columns - 1 });
    setTimeout(() => this.pty.resize(this.size), REPAINT_MS);
  }

  sendView(): void {
    clearTimeout(this.viewTimer);
    this.viewTimer = undefined;
    const view = this.view();
    const submitted = this.held?.whileAtCursor;
    if (submitted !== undefined && submitted !== view.screen.rows[view.screen.cursor.row]) this.releaseInput();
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

  private resize(size: Size): void {
    this.scheduleView();
    if (size.columns === this.size.columns && size.rows === this.size.rows) return;
    this.size = size;
    this.emulator.resize(size);
    this.pty.resize(size);
  }

  private take(input: ViewerInput): void {
    if (this.held && this.held.inputs.push(input) <= MAX_HELD_INPUTS) return;
    if (this.held) return this.releaseInput();
    if (input.bytes.length > 0) this.type(input.bytes);
    if (input.kind === 'edit') this.edits++;
    if (input.kind === 'report') return;
    this.resumer.watch();
    this.noteTyping();
  }

  private type(keys: string | Buffer): void {
    this.pty.write(keys);
    this.emulator.expectEcho();
  }

  private releaseInput(): void {
    const { inputs = [], timer } = this.held ?? {};
    timer?.cancel();
    this.held = undefined;
    for (const input of inputs) this.take(input);
  }

  private noteTyping(): void {
    if (this.burstTimer) {
      this.burstTimer.refresh();
      return;
    }
    this.facts.add({ kind: 'input' });
    this.burstTimer = setTimeout(() => {
      this.burstTimer = undefined;
      this.scheduleView();
    }, BURST_QUIET_MS);
    this.scheduleView();
  }
}
