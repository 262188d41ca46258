import { clock } from '@crewd/protocol';
import type { Message, Run } from '@crewd/protocol';
import type { Delivery, ScreenReading } from '@crewd/protocol/plugin';
import { injectable } from 'tsyringe';
import { Records, turnId } from '../journal/records.js';
import { PluginError } from '../plugins/plugin-guard.js';
import { RunEditors } from '../runs/run-editor.js';
import { hasOpenTurn } from '../runs/state-machine.js';
import { writePrivateFiles } from '../system/private-files.js';
import { Interrupter } from './interrupter.js';
import { LiveWorker } from './live-worker.js';

/** Vendors confirm a prompt within a second; a loaded machine or a user's slow hook can stretch that many times. */
const DEFAULT_RECEIPT_TIMEOUT_MS = 45_000;
/** Once the vendor has the prompt, its hooks may take this long by default. A compaction takes less. */
const ACCEPTANCE_TIMEOUT_MS = 600_000;
/** How long after each press of Enter to press it again, while the message still stands in the composer. */
const SUBMIT_RETRY_MS = [750, 1_500, 3_000, 6_000, 12_000];

/** A composer may stand still while it takes a long paste in: 100 KB has taken half a minute on a loaded machine. */
const PASTE_MS_A_CHARACTER = 1;

const REPAINT_EVERY_MS = 2_000;

interface InFlight {
  messageId: string;
  delivery: Delivery;
  /** Whether the vendor's channel was up when the adapter made `delivery`. */
  hadChannel: boolean;
  presses: number;
  nextPressAt: number;
  /** Until then Enter is pressed past the usual count: presses that queue behind a long paste can become line breaks. */
  patientUntil: number;
  /** The composer at the cursor, when it was last looked at. */
  seen?: string;
  /** Since when the vendor has had the message and nothing has stood in the way of a receipt. */
  unconfirmedSince: number;
}

/** Hands a run's messages to its worker: in order, once each, and only when that is safe. */
@injectable()
export class Courier {
  private inFlight: InFlight | undefined;
  private nextRepaintAt: number = 0;

  constructor(
    private readonly worker: LiveWorker,
    private readonly interrupter: Interrupter,
    private readonly records: Records,
    private readonly editors: RunEditors,
  ) {}

  /** Whether the text in the composer is a message that Crew is still submitting. */
  get isSubmitting(): boolean {
    const { inFlight, worker } = this;
    const isUntouched = inFlight && worker.editsAt(`${inFlight.messageId}:deliver`) === worker.view.edits;
    return isUntouched === true && (inFlight.presses <= SUBMIT_RETRY_MS.length || clock.now() < inFlight.patientUntil);
  }

  /** Takes the next step, if there is one to take now. */
  async step(run: Run, pending: Message[]): Promise<void> {
    const sent = pending.find(({ deliveryState }) => deliveryState === 'sent');
    if (this.inFlight && this.inFlight.messageId !== sent?.messageId) {
      // The text of an unknown delivery is kept, to recognise a receipt that comes late.
      const { messageId, deliveryState } = this.records.messages.get(this.inFlight.messageId);
      if (deliveryState !== 'unknown') this.worker.forget(messageId);
      this.inFlight = undefined;
    }
    const message = sent ?? pending.find((candidate) => this.replacesTurn(candidate, run)) ?? pending[0];
    if (!message) return;
    if (message.kind === 'steer' && !sent && hasOpenTurn(run)) this.interrupter.want(run.turns);
    const isPasted = this.worker.editsAt(`${message.messageId}:deliver`) !== undefined;
    const { hasChannel } = this.worker;
    if (!isPasted && this.inFlight?.hadChannel !== hasChannel) this.inFlight = undefined;
    if (!isPasted && !hasChannel && !hasOpenTurn(run)) await this.clearComposer(run);
    if (!sent && !this.isSafeMoment(run, message)) return;

    try {
      this.inFlight ??= await this.dispatch(message);
    } catch (error) {
      if (!(error instanceof PluginError)) throw error;
      await this.giveUp(message.messageId, 'failed', error.message);
    }
    if (this.inFlight) await this.carry(this.inFlight, run, message);
  }

  /** Deals with text in the composer that is provably no person's. */
  private async clearComposer({ turns }: Run): Promise<void> {
    const { worker } = this;
    if (worker.readScreen().shows !== 'draft') return;
    const { isRestored, edits, messageId = turns } = worker.record.tally.ownPrompt ?? {};
    if (isRestored && edits === worker.view.edits) {
      // An interrupt or a refusal put Crew's last prompt back, and nobody has added to it.
      const actions = worker.adapter.actionsTo('clearComposer', worker.state);
      await worker.act(`clear-${messageId}`, actions, { ...worker.guardCursor(), edits });
    } else if (worker.view.edits === 0 && clock.now() >= this.nextRepaintAt) {
      // Nobody has ever typed here, so this is a stray line of the vendor's stderr, printed at the cursor.
      this.nextRepaintAt = clock.now() + REPAINT_EVERY_MS;
      await worker.link.call('repaint');
    }
  }

  /** A steer overtakes other messages only to take the place of a turn. With none to replace, it keeps its order. */
  private replacesTurn({ kind, createdAt }: Message, { runId, turns }: Run): boolean {
    const turn = kind === 'steer' ? this.records.turns.find(turnId(runId, turns)) : undefined;
    return turn !== undefined && (turn.completedAt === null || turn.completedAt >= createdAt);
  }

  private isSafeMoment(run: Run, { kind }: Message): boolean {
    const { record, view, hasChannel } = this.worker;
    // A steer that could not stop the turn joins it instead.
    const isTurnClear = !hasOpenTurn(run) || (kind === 'steer' && this.interrupter.hasGivenUp(run.turns));
    const isHeld = run.attention?.kind === 'approval' || run.state === 'paused' || run.flags.policyQuarantined;
    if (!record.tally.ready || !isTurnClear || isHeld) return false;
    const { shows } = this.worker.readScreen();
    return hasChannel ? shows !== 'dialog' : shows === 'composer' && !view.typing;
  }

  /** Journals `sent` before any key is pressed, so that a message can be reported unknown but never sent twice. */
  private async dispatch({ messageId, deliveryState }: Message): Promise<InFlight | undefined> {
    const { adapter, outbox, record, state, hasChannel: hadChannel } = this.worker;
    const text = outbox.get(messageId);
    if (text === undefined) {
      await this.giveUp(messageId, 'failed', 'its exact text was lost, and a redacted copy is never delivered');
      return undefined;
    }
    const delivery = adapter.deliver({ messageId, text, directory: record.directory }, state);
    writePrivateFiles(record.directory, delivery.files ?? {});
    const isStillWanted = await this.editors.commit(record.runId, (editor) => {
      if (this.records.messages.get(messageId).deliveryState !== deliveryState) return false;
      if (deliveryState === 'recorded') editor.setDelivery(messageId, 'sent');
      return true;
    });
    const patientUntil = clock.now() + text.length * PASTE_MS_A_CHARACTER;
    return isStillWanted
      ? { messageId, delivery, hadChannel, presses: 0, nextPressAt: 0, patientUntil, unconfirmedSince: clock.now() }
      : undefined;
  }

  private async carry(flight: InFlight, run: Run, message: Message): Promise<void> {
    const { worker } = this;
    const { messageId, delivery } = flight;
    if (worker.editsAt(`${messageId}:deliver`) === undefined) {
      if (!this.isSafeMoment(run, message)) {
        flight.unconfirmedSince = clock.now();
        return;
      }
      const action =
        delivery.via === 'bridge'
          ? ({ type: 'bridge', message: delivery.message } as const)
          : ({ type: 'keys', keys: delivery.keys } as const);
      await worker.act(`${messageId}:deliver`, [action], {
        ...worker.guardCursor(),
        holdsInput: delivery.via === 'composer' ? 'untilNextKeys' : undefined,
      });
    }
    const reading = worker.readScreen();
    if (delivery.via === 'composer' && reading.shows === 'draft' && !this.isWithVendor(flight))
      await this.submit(flight, delivery.submit);
    await this.awaitReceipt(flight, reading, hasOpenTurn(run));
  }

  private isWithVendor({ messageId }: InFlight): boolean {
    return this.worker.record.tally.submittedId === messageId;
  }

  /**
   * The keeper presses it only if the composer is still as seen here, and no person has typed since the paste. It
   * repeats it only if there is no newer evidence, which could be of a hook that has refused the message.
   */
  private async submit(flight: InFlight, keys: string): Promise<void> {
    // A composer that still changes is still taking the paste in, with the Enter queued behind it.
    const seen = JSON.stringify(this.worker.guardCursor());
    if (flight.presses > 0 && seen !== flight.seen) flight.nextPressAt = clock.now() + SUBMIT_RETRY_MS[0]!;
    flight.seen = seen;
    if (!this.isSubmitting || clock.now() < flight.nextPressAt) return;
    // A repeated Enter may still be unread when an earlier one empties the composer, and would submit a person's keys.
    const holdsInput = flight.presses === 0 ? 'untilTaken' : 'untilNextKeys';
    const lastFact = flight.presses === 0 ? undefined : this.worker.record.bookmark.lastFact;
    const guard = { ...this.worker.guardCursor(), edits: this.worker.view.edits, holdsInput, lastFact } as const;
    if (!(await this.worker.act(`${flight.messageId}:submit-${flight.presses}`, [{ type: 'keys', keys }], guard)))
      return;
    flight.nextPressAt = clock.now() + (SUBMIT_RETRY_MS[flight.presses++] ?? SUBMIT_RETRY_MS.at(-1)!);
  }

  private async awaitReceipt(flight: InFlight, { shows }: ScreenReading, isTurnOpen: boolean): Promise<void> {
    const { title, receiptTimeoutMs: usualMs = DEFAULT_RECEIPT_TIMEOUT_MS } = this.worker.adapter.vendor;
    const receiptTimeoutMs = this.isWithVendor(flight) ? Math.max(ACCEPTANCE_TIMEOUT_MS, usualMs) : usualMs;
    const isInComposer = shows === 'draft' && !flight.hadChannel && !this.isWithVendor(flight);
    // A draft or a dialog is a person's to settle, and a busy vendor takes a queued prompt when it is done.
    if (isInComposer || shows === 'dialog' || isTurnOpen) flight.unconfirmedSince = clock.now();
    if (clock.now() - flight.unconfirmedSince < receiptTimeoutMs) return;
    await this.giveUp(
      flight.messageId,
      'unknown',
      `${title} did not confirm the message within ${receiptTimeoutMs / 1000} s`,
    );
  }

  private async giveUp(messageId: string, deliveryState: 'failed' | 'unknown', reason: string): Promise<void> {
    await this.editors.commit(this.worker.runId, (editor) => {
      if (!this.records.pendingMessages(this.worker.runId).some((message) => message.messageId === messageId)) return;
      editor.setDelivery(messageId, deliveryState, reason);
      editor.setHealth(reason);
    });
  }
}
