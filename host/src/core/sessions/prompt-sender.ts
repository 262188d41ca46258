import type { Message, Run } from '@crewd/protocol';
import type { Delivery, ScreenReading } from '@crewd/protocol/plugin';
import { writePrivateFiles } from '../../system/private-files.js';
import { PluginError } from '../plugins/plugin-guard.js';
import { hasOpenTurn } from '../runs/state-machine.js';
import { Interrupter } from './interrupter.js';
import type { LiveWorker, SessionServices } from './live-worker.js';

/**
 * How long to wait for a receipt. Vendors send one within a second, but a loaded machine or a user's slow hook can take
 * far longer.
 */
const DEFAULT_RECEIPT_TIMEOUT_MS = 45_000;
/**
 * How long to wait once the vendor has the prompt. Its hooks may take this long by default, and a compaction takes
 * less.
 */
const ACCEPTANCE_TIMEOUT_MS = 600_000;
/** How long after each press of Enter to press it again, while the message still stands in the composer. */
const SUBMIT_RETRY_MS = [750, 1_500, 3_000, 6_000, 12_000];

/**
 * The time allowed for each pasted character. A composer can freeze on a long paste: 100 KB has taken half a minute on
 * a loaded machine.
 */
const PASTE_MS_A_CHARACTER = 1;

const REPAINT_EVERY_MS = 2_000;

interface InFlight {
  messageId: string;
  delivery: Delivery;
  /** Whether the vendor's channel was up when the adapter made `delivery`. */
  hadChannel: boolean;
  presses: number;
  nextPressAt: number;
  /**
   * Until this time, Enter is pressed beyond the usual count. Presses that queue behind a long paste can become line
   * breaks.
   */
  pasteDeadline: number;
  /** The cursor and its row, as last seen. */
  seen?: string;
  /** When the wait for a receipt began. It restarts while a draft, a dialog or an open turn prevents a receipt. */
  unconfirmedSince: number;
}

/** Hands a run's messages to its worker: in order, once each, and only when that is safe. */
export class PromptSender {
  private inFlight: InFlight | undefined;
  private nextRepaintAt: number = 0;

  constructor(
    private readonly worker: LiveWorker,
    private readonly interrupter: Interrupter,
    private readonly services: SessionServices,
  ) {}

  /** Whether the text in the composer is a message that Crew is still submitting. */
  get isSubmitting(): boolean {
    const { inFlight, worker } = this;
    const isUntouched =
      inFlight &&
      worker.keeper.editsAt({ kind: 'deliver', messageId: inFlight.messageId }) === worker.keeper.view.edits;
    return (
      isUntouched === true &&
      (inFlight.presses <= SUBMIT_RETRY_MS.length || this.services.clock.now() < inFlight.pasteDeadline)
    );
  }

  /** Takes the next step, if there is one to take now. */
  async step(run: Run, pending: Message[]): Promise<void> {
    const sent = pending.find(({ deliveryState }) => deliveryState === 'sent');
    if (this.inFlight && this.inFlight.messageId !== sent?.messageId) {
      // The text of an unknown delivery is kept, to recognise a receipt that comes late.
      const { messageId, deliveryState } = this.services.records.messages.get(this.inFlight.messageId);
      if (deliveryState !== 'unknown') this.worker.keeper.forget(messageId);
      this.inFlight = undefined;
    }
    const message = sent ?? pending.find((candidate) => this.replacesTurn(candidate, run)) ?? pending[0];
    if (!message) return;
    if (message.kind === 'steer' && !sent && hasOpenTurn(run)) this.interrupter.request(run.turns);
    const isPasted = this.worker.keeper.hasDone({ kind: 'deliver', messageId: message.messageId });
    const { hasChannel } = this.worker;
    if (!isPasted && this.inFlight?.hadChannel !== hasChannel) this.inFlight = undefined;
    if (!isPasted && !hasChannel && !hasOpenTurn(run)) await this.clearComposer(run);
    if (!sent && !this.isSafeMoment(run, message)) return;

    try {
      this.inFlight ??= await this.markSent(message);
    } catch (error) {
      if (!(error instanceof PluginError)) throw error;
      await this.giveUp(message.messageId, 'failed', error.message);
    }
    if (this.inFlight) await this.deliver(this.inFlight, run, message);
  }

  /** Clears text from the composer, if it is certain that no person typed it. */
  private async clearComposer({ turns }: Run): Promise<void> {
    const { worker } = this;
    if (worker.readScreen().shows !== 'draft') return;
    const { isRestored, edits, messageId = turns } = worker.launch.tracking.ownPrompt ?? {};
    if (isRestored && edits === worker.keeper.view.edits) {
      // An interrupt or a refusal put Crew's last prompt back, and nobody has added to it.
      const actions = worker.adapter.actionsTo('clearComposer', worker.adapterState);
      await worker.keeper.act({ kind: 'clear', prompt: messageId }, actions, { ...worker.keeper.guardCursor(), edits });
    } else if (worker.keeper.view.edits === 0 && this.services.clock.now() >= this.nextRepaintAt) {
      // Nobody has ever typed here, so this is a stray line of the vendor's stderr, printed at the cursor.
      this.nextRepaintAt = this.services.clock.now() + REPAINT_EVERY_MS;
      await worker.keeper.link.call('repaint');
    }
  }

  /** Whether a message is a steer that replaces the latest turn. Only such a message overtakes the others. */
  private replacesTurn({ kind, createdAt }: Message, { runId, turns }: Run): boolean {
    const turn = kind === 'steer' ? this.services.records.lastTurnOf({ runId, turns }) : undefined;
    return turn !== undefined && (turn.completedAt === null || turn.completedAt >= createdAt);
  }

  private isSafeMoment(run: Run, { kind }: Message): boolean {
    const { launch, keeper, hasChannel } = this.worker;
    // A steer that could not stop the turn joins it instead.
    const isTurnClear = !hasOpenTurn(run) || (kind === 'steer' && this.interrupter.hasGivenUp(run.turns));
    const isHeld = run.attention?.kind === 'approval' || run.state === 'paused' || run.flags.policyQuarantined;
    if (!launch.tracking.ready || !isTurnClear || isHeld) return false;
    const { shows } = this.worker.readScreen();
    return hasChannel ? shows !== 'dialog' : shows === 'composer' && !keeper.view.typing;
  }

  /** Journals `sent` before any key is pressed, so that a message can be reported unknown but never sent twice. */
  private async markSent({ messageId, deliveryState }: Message): Promise<InFlight | undefined> {
    const { adapter, keeper, launch, adapterState, hasChannel: hadChannel } = this.worker;
    const text = keeper.heldTexts.get(messageId);
    if (text === undefined) {
      await this.giveUp(messageId, 'failed', 'its exact text was lost, and a redacted copy is never delivered');
      return undefined;
    }
    const delivery = adapter.deliver({ messageId, text, directory: launch.directory }, adapterState);
    writePrivateFiles(launch.directory, delivery.files ?? {});
    const isStillWanted = await this.services.editors.commit(launch.runId, (editor) => {
      if (this.services.records.messages.get(messageId).deliveryState !== deliveryState) return false;
      if (deliveryState === 'recorded') editor.setDelivery(messageId, 'sent');
      return true;
    });
    const pasteDeadline = this.services.clock.now() + text.length * PASTE_MS_A_CHARACTER;
    return isStillWanted
      ? {
          messageId,
          delivery,
          hadChannel,
          presses: 0,
          nextPressAt: 0,
          pasteDeadline,
          unconfirmedSince: this.services.clock.now(),
        }
      : undefined;
  }

  private async deliver(flight: InFlight, run: Run, message: Message): Promise<void> {
    const { worker } = this;
    const { messageId, delivery } = flight;
    if (!worker.keeper.hasDone({ kind: 'deliver', messageId })) {
      if (!this.isSafeMoment(run, message)) {
        flight.unconfirmedSince = this.services.clock.now();
        return;
      }
      const action =
        delivery.via === 'bridge'
          ? ({ type: 'bridge', message: delivery.message } as const)
          : ({ type: 'keys', keys: delivery.keys } as const);
      await worker.keeper.act({ kind: 'deliver', messageId }, [action], {
        ...worker.keeper.guardCursor(),
        holdsInput: delivery.via === 'composer' ? 'untilNextKeys' : undefined,
      });
    }
    const reading = worker.readScreen();
    if (delivery.via === 'composer' && reading.shows === 'draft' && !this.isWithVendor(flight))
      await this.submit(flight, delivery.submit);
    await this.awaitReceipt(flight, reading, hasOpenTurn(run));
  }

  private isWithVendor({ messageId }: InFlight): boolean {
    return this.worker.launch.tracking.submittedId === messageId;
  }

  /**
   * Presses Enter. The keeper does so only if the composer is unchanged and no person has typed since the paste. A
   * repeat also needs there to be no newer evidence, which could be a hook's refusal of the message.
   */
  private async submit(flight: InFlight, keys: string): Promise<void> {
    // Delays the next press while the composer changes: it is still taking the paste, with the Enter queued behind it.
    const seen = JSON.stringify(this.worker.keeper.guardCursor());
    if (flight.presses > 0 && seen !== flight.seen)
      flight.nextPressAt = this.services.clock.now() + SUBMIT_RETRY_MS[0]!;
    flight.seen = seen;
    if (!this.isSubmitting || this.services.clock.now() < flight.nextPressAt) return;
    // A repeated Enter may still be unread when an earlier one empties the composer, and would submit a person's keys.
    const holdsInput = flight.presses === 0 ? 'untilTaken' : 'untilNextKeys';
    const lastFact = flight.presses === 0 ? undefined : this.worker.launch.progress.lastFact;
    const guard = {
      ...this.worker.keeper.guardCursor(),
      edits: this.worker.keeper.view.edits,
      holdsInput,
      lastFact,
    } as const;
    if (
      !(await this.worker.keeper.act(
        { kind: 'submit', messageId: flight.messageId, attempt: flight.presses },
        [{ type: 'keys', keys }],
        guard,
      ))
    )
      return;
    flight.nextPressAt = this.services.clock.now() + (SUBMIT_RETRY_MS[flight.presses++] ?? SUBMIT_RETRY_MS.at(-1)!);
  }

  private async awaitReceipt(flight: InFlight, { shows }: ScreenReading, isTurnOpen: boolean): Promise<void> {
    const { title, receiptTimeoutMs: usualMs = DEFAULT_RECEIPT_TIMEOUT_MS } = this.worker.adapter.vendor;
    const receiptTimeoutMs = this.isWithVendor(flight) ? Math.max(ACCEPTANCE_TIMEOUT_MS, usualMs) : usualMs;
    const isInComposer = shows === 'draft' && !flight.hadChannel && !this.isWithVendor(flight);
    // Restarts the wait. A person must settle a draft or a dialog, and a busy vendor takes a queued prompt after its
    // turn.
    if (isInComposer || shows === 'dialog' || isTurnOpen) flight.unconfirmedSince = this.services.clock.now();
    if (this.services.clock.now() - flight.unconfirmedSince < receiptTimeoutMs) return;
    await this.giveUp(
      flight.messageId,
      'unknown',
      `${title} did not confirm the message within ${receiptTimeoutMs / 1000} s`,
    );
  }

  private async giveUp(messageId: string, deliveryState: 'failed' | 'unknown', reason: string): Promise<void> {
    await this.services.editors.commit(this.worker.runId, (editor) => {
      if (!this.services.records.pendingMessages(this.worker.runId).some((message) => message.messageId === messageId))
        return;
      editor.setDelivery(messageId, deliveryState, reason);
      editor.setHealth(reason);
    });
  }
}
