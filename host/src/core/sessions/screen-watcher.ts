import type { Run } from '@crewd/protocol';
import type { ScreenReading } from '@crewd/protocol/plugin';
import type { ScreenAttention } from '../runs/attention.js';
import { hasOpenTurn } from '../runs/state-machine.js';
import type { LiveWorker, SessionServices } from './live-worker.js';
import { lastLinesOn } from './text-matching.js';

/** How long a dialog must show before it is reported. A dialog stays for a moment after its answer. */
const DIALOG_MS = 600;
/**
 * The same, during a turn. A permission dialog is drawn before its request arrives and stays after its answer, for
 * seconds under load.
 */
const DIALOG_IN_TURN_MS = 4_000;
/** How long a draft must show before it is reported. Vendors lag in clearing the composer. */
const DRAFT_MS = 1_000;
/** How long a screen with no composer must be still to count as a dialog. A vendor at work animates something. */
const STILL_SCREEN_MS = 4_000;
/**
 * How long a vendor may take to start. One that is still using the CPU, as on an overloaded machine, gets the longer
 * time.
 */
const SLOW_START_MS = 30_000;
const SLOWEST_START_MS = 120_000;
/**
 * The share of a core above which a vendor counts as starting, even on a loaded machine. A vendor at a dialog uses
 * less.
 */
const STARTING_CPU_SHARE = 0.04;
const CPU_SAMPLE_MS = 1_000;
const SILENT_TURN_MS = 60_000;
/** How long a composer must be still, after the adapter has failed, for its turn to count as over. */
const UNREAD_END_MS = 10_000;

/** The session's state, as far as it affects what the screen means. */
export interface Situation {
  run: Run;
  isMessageWaiting: boolean;
  /** Whether the text in the composer is a message that Crew is still submitting. */
  isDraftOurs: boolean;
  isAnswering: boolean;
}

/** Watches the screen for the times when only a person can help. It presses nothing. */
export class ScreenWatcher {
  /**
   * The current reading, and when it began. `lastLines` are kept from an unknown screen's first report, so that an
   * animated one is reported once.
   */
  private shown: { reading: string; since: number; lastLines?: string } = { reading: '', since: 0 };
  private drawn: { rows: string; since: number } = { rows: '', since: 0 };
  private readonly startedAt: number = this.services.clock.now();
  private cpu: { at: number; ms: number; isComputing: boolean } | undefined;
  private reported: string | undefined;

  constructor(
    private readonly worker: LiveWorker,
    private readonly services: SessionServices,
  ) {}

  /** Whether a screen that stays as it is could still call for a person. */
  get mayNeedPersonSoon(): boolean {
    return this.services.clock.now() - this.shown.since < 2 * DIALOG_MS;
  }

  async step(situation: Situation): Promise<void> {
    const reading = this.track(situation);
    if (this.hasMissedEnd(reading, situation.run)) return this.settleUnreadable();
    const onScreen = this.assess(reading, situation);
    if (onScreen === undefined || JSON.stringify(onScreen) === this.reported) return;
    const isAlreadyClear = onScreen === null && situation.run.attention === null;
    if (!isAlreadyClear) {
      await this.services.editors.commit(this.worker.runId, (editor) => {
        if (onScreen?.kind === 'stalled') editor.setHealth(onScreen.detail);
        editor.setAttention(onScreen);
      });
    }
    this.reported = JSON.stringify(onScreen);
  }

  /** Whether the worker is idle in a turn that seems open, and the adapter has failed on evidence that may have ended it. */
  private hasMissedEnd({ shows }: ScreenReading, run: Run): boolean {
    const isIdle = shows === 'composer' && this.services.clock.now() - this.drawn.since >= UNREAD_END_MS;
    return isIdle && hasOpenTurn(run) && !run.attention && this.worker.launch.tracking.pluginFailure !== undefined;
  }

  private settleUnreadable(): Promise<void> {
    return this.services.editors.commit(this.worker.runId, (editor) => {
      const isOpen = hasOpenTurn(editor.run) && editor.run.completedAt === null;
      if (isOpen) editor.settleTurn('unreadable', this.worker.launch.tracking.pluginFailure);
    });
  }

  private track({ isDraftOurs, isMessageWaiting, run }: Situation): ScreenReading {
    const {
      launch,
      keeper: { view },
    } = this.worker;
    const reading = this.worker.readScreen();
    const context = [
      isMessageWaiting,
      run.turns,
      run.flags.turnSettled,
      Object.keys(launch.tracking.approvals),
      isDraftOurs,
    ];
    const key = JSON.stringify([reading, context]);
    const rows = JSON.stringify([view.screen.rows, context]);
    if (key !== this.shown.reading) this.shown = { reading: key, since: this.services.clock.now() };
    if (rows !== this.drawn.rows) this.drawn = { rows, since: this.services.clock.now() };
    return reading;
  }

  /**
   * Whether a vendor that is not ready is still using the CPU. On a loaded machine its screen can be still for seconds
   * while it starts.
   */
  private isStillStarting(): boolean {
    const { cpu, worker } = this;
    const at = this.services.clock.now();
    if (worker.launch.tracking.ready) return false;
    if (cpu && at - cpu.at < CPU_SAMPLE_MS) return cpu.isComputing;
    const ms = this.services.keepers.cpuMsOf(worker.keeper.workerProcess);
    this.cpu = { at, ms, isComputing: !cpu || Math.abs(ms - cpu.ms) > (at - cpu.at) * STARTING_CPU_SHARE };
    return this.cpu.isComputing;
  }

  private isOverdue(waitedMs: number): boolean {
    return waitedMs >= SLOWEST_START_MS || (waitedMs >= SLOW_START_MS && !this.isStillStarting());
  }

  /** The attention that the screen calls for. Undefined keeps the current attention, and null clears it. */
  private assess(reading: ScreenReading, situation: Situation): ScreenAttention | null | undefined {
    const { run, isMessageWaiting, isDraftOurs } = situation;
    const {
      launch,
      adapter,
      keeper: { view },
    } = this.worker;
    const { title } = adapter.vendor;
    const now = this.services.clock.now();
    const shownFor = now - this.shown.since;
    const stillFor = now - this.drawn.since;
    if (run.attention?.kind === 'approval' || situation.isAnswering) return null;

    const isBusy = hasOpenTurn(run);
    if (reading.shows === 'dialog') {
      const isSure = shownFor >= (isBusy ? DIALOG_IN_TURN_MS : DIALOG_MS);
      return isSure ? { kind: 'dialog', detail: `${title} shows ${reading.detail}` } : undefined;
    }
    const needsComposer = isMessageWaiting && !this.worker.hasChannel;
    if (reading.shows === 'other' && (isBusy || needsComposer || !launch.tracking.ready)) {
      const isBlank = view.screen.rows.every((row) => row === '');
      if (
        (stillFor >= STILL_SCREEN_MS && !isBlank && !this.isStillStarting()) ||
        (!isBusy && this.isOverdue(shownFor))
      ) {
        const lastLines = (this.shown.lastLines ||= lastLinesOn(view.screen));
        return {
          kind: 'dialog',
          detail: `${title} shows a screen that Crew does not know${lastLines && `, which ends: ${lastLines}`}`,
          unknownScreen: true,
        };
      }
      return isBusy ? null : undefined;
    }
    if (!launch.tracking.ready && this.isOverdue(now - this.startedAt)) {
      return { kind: 'stalled', detail: `${title} has started, but has not told Crew that it is ready` };
    }
    if (reading.shows === 'draft' && needsComposer && !isBusy && !isDraftOurs) {
      const detail = `a message is waiting, and the composer of ${title} holds text: send or clear that first`;
      return shownFor < DRAFT_MS ? undefined : { kind: 'draft', detail };
    }
    // A vendor with a channel may draw nothing while it works, as for a screen reader.
    if (isBusy && !this.worker.hasChannel && !run.flags.childrenActive && stillFor >= SILENT_TURN_MS) {
      return {
        kind: 'stalled',
        detail: `${title} has been still for a minute, but has not reported the end of its turn`,
      };
    }
    return null;
  }
}
