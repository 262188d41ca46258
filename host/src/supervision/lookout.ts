import { clock, UNKNOWN_SCREEN } from '@crewd/protocol';
import type { Run } from '@crewd/protocol';
import type { ScreenReading } from '@crewd/protocol/plugin';
import { injectable } from 'tsyringe';
import type { Concern } from '../runs/attention.js';
import { RunEditors } from '../runs/run-editor.js';
import { hasOpenTurn } from '../runs/state-machine.js';
import { cpuMsOfSession } from '../system/processes.js';
import { lastLinesOn } from './last-lines.js';
import { LiveWorker } from './live-worker.js';

/** A dialog stays a moment after its answer. */
const DIALOG_MS = 600;
/** A permission dialog is drawn before its request arrives and stays after its answer, for seconds under load. */
const DIALOG_IN_TURN_MS = 4_000;
/** Covers the vendor's lag in clearing its composer. */
const DRAFT_MS = 1_000;
/** A vendor at work animates something, so a screen that is still this long, with no composer, is asking. */
const STILL_SCREEN_MS = 4_000;
/** Vendors are ready within seconds. One that is still computing, as on an overloaded machine, gets longer. */
const SLOW_START_MS = 30_000;
const SLOWEST_START_MS = 120_000;
/** One that waits at a dialog uses less of a core than this. One that is starting uses more, even on a loaded machine. */
const STARTING_CPU_SHARE = 0.04;
const CPU_SAMPLE_MS = 1_000;
const SILENT_TURN_MS = 60_000;

/** What else the session knows that bears on the screen. */
export interface Situation {
  run: Run;
  isMessageWaiting: boolean;
  /** The text in the composer is Crew's own, and on its way out. */
  isDraftOurs: boolean;
  isAnswering: boolean;
}

/** Watches the screen for the times when only a person can help. It presses nothing. */
@injectable()
export class Lookout {
  /** `lastLines` are kept from an unknown screen's first report, so that one which animates is reported once. */
  private shown: { reading: string; since: number; lastLines?: string } = { reading: '', since: 0 };
  private drawn: { rows: string; since: number } = { rows: '', since: 0 };
  private readonly startedAt: number = clock.now();
  private cpu: { at: number; ms: number; isComputing: boolean } | undefined;
  private reported: string | undefined;

  constructor(
    private readonly worker: LiveWorker,
    private readonly editors: RunEditors,
  ) {}

  /** Whether a screen that stays as it is could still become a concern. */
  get isWary(): boolean {
    return clock.now() - this.shown.since < 2 * DIALOG_MS;
  }

  async step(situation: Situation): Promise<void> {
    const concern = this.assess(this.track(situation), situation);
    if (concern === undefined || JSON.stringify(concern) === this.reported) return;
    const isAlreadyClear = concern === null && situation.run.attention === null;
    if (!isAlreadyClear) {
      await this.editors.commit(this.worker.runId, (editor) => {
        if (concern?.kind === 'stalled') editor.setHealth(concern.detail);
        editor.setConcern(concern);
      });
    }
    this.reported = JSON.stringify(concern);
  }

  private track({ isDraftOurs, isMessageWaiting, run }: Situation): ScreenReading {
    const { view, record } = this.worker;
    const reading = this.worker.readScreen();
    const context = [
      isMessageWaiting,
      run.turns,
      run.flags.turnSettled,
      Object.keys(record.tally.approvals),
      isDraftOurs,
    ];
    const key = JSON.stringify([reading, context]);
    const rows = JSON.stringify([view.screen.rows, context]);
    if (key !== this.shown.reading) this.shown = { reading: key, since: clock.now() };
    if (rows !== this.drawn.rows) this.drawn = { rows, since: clock.now() };
    return reading;
  }

  /** On a loaded machine a vendor can leave its screen as it is for seconds while it starts. */
  private isStillStarting(): boolean {
    const { cpu, worker } = this;
    const at = clock.now();
    if (worker.record.tally.ready) return false;
    if (cpu && at - cpu.at < CPU_SAMPLE_MS) return cpu.isComputing;
    const ms = cpuMsOfSession(worker.process.pid);
    this.cpu = { at, ms, isComputing: !cpu || Math.abs(ms - cpu.ms) > (at - cpu.at) * STARTING_CPU_SHARE };
    return this.cpu.isComputing;
  }

  private isOverdue(waitedMs: number): boolean {
    return waitedMs >= SLOWEST_START_MS || (waitedMs >= SLOW_START_MS && !this.isStillStarting());
  }

  /** Undefined while it is too early to say, which leaves the last word standing. */
  private assess(reading: ScreenReading, situation: Situation): Concern | null | undefined {
    const { run, isMessageWaiting, isDraftOurs } = situation;
    const { record, view, adapter } = this.worker;
    const { title } = adapter.vendor;
    const now = clock.now();
    const shownFor = now - this.shown.since;
    const stillFor = now - this.drawn.since;
    if (run.attention?.kind === 'approval' || situation.isAnswering) return null;

    const isBusy = hasOpenTurn(run);
    if (reading.shows === 'dialog') {
      const isSure = shownFor >= (isBusy ? DIALOG_IN_TURN_MS : DIALOG_MS);
      return isSure ? { kind: 'dialog', detail: `${title} shows ${reading.detail}` } : undefined;
    }
    const needsComposer = isMessageWaiting && !this.worker.hasChannel;
    if (reading.shows === 'other' && (isBusy || needsComposer || !record.tally.ready)) {
      const isBlank = view.screen.rows.every((row) => row === '');
      if (
        (stillFor >= STILL_SCREEN_MS && !isBlank && !this.isStillStarting()) ||
        (!isBusy && this.isOverdue(shownFor))
      ) {
        const lastLines = (this.shown.lastLines ||= lastLinesOn(view.screen));
        return {
          kind: 'dialog',
          detail: `${title} shows ${UNKNOWN_SCREEN}${lastLines && `, which ends: ${lastLines}`}`,
        };
      }
      return isBusy ? null : undefined;
    }
    if (!record.tally.ready && this.isOverdue(now - this.startedAt)) {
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
