import type { Run } from '@crewd/protocol';
import { Lifecycle, scoped } from 'tsyringe';
import { hasOpenTurn } from '../runs/state-machine.js';
import { LiveWorker } from './live-worker.js';

/** Long enough that a vendor never reads two tries as a double press, which means something else in most. */
const RETRY_MS = 4_000;
const MAX_TRIES = 2;

interface Interruption {
  turn: number;
  tries: number;
  nextTryAt: number;
  /** The count of typing bursts at the last try, if the composer was empty then. */
  emptyAtBursts: number | undefined;
}

/** Stops a turn when asked to, and tidies up after itself. */
@scoped(Lifecycle.ContainerScoped)
export class Interrupter {
  private current: Interruption | undefined;

  constructor(private readonly worker: LiveWorker) {}

  want(turn: number): void {
    if (this.current?.turn !== turn) this.current = { turn, tries: 0, nextTryAt: 0, emptyAtBursts: undefined };
  }

  /** Forgets a wish that has not been acted on, so that it cannot stop a turn long after its caller has gone. */
  withdraw(turn: number): void {
    if (this.current?.turn === turn && this.current.tries === 0) this.current = undefined;
  }

  hasGivenUp(turn: number): boolean {
    return this.current?.turn === turn && this.current.tries === MAX_TRIES && Date.now() >= this.current.nextTryAt;
  }

  /** Whether the text in the composer is an old prompt that Crew is about to clear. */
  get isClearing(): boolean {
    const { record, view } = this.worker;
    return this.current?.turn === record.tally.restoredTurn && this.current.emptyAtBursts === view.bursts;
  }

  async step(run: Run): Promise<void> {
    const { current, worker } = this;
    if (!current || run.turns < current.turn) return;
    if (run.turns === current.turn && hasOpenTurn(run)) {
      await this.press(current);
      return;
    }
    // Only what Crew's own interrupt put into an empty composer. Anything else there may be a person's.
    if (run.turns === current.turn && this.isClearing && worker.readScreen().shows === 'draft') {
      const guard = { ...worker.guardCursor(), bursts: current.emptyAtBursts };
      const actions = worker.adapter.actionsTo('clearComposer', worker.state);
      if (!(await worker.act(`turn-${current.turn}:clear`, actions, guard))) return;
    }
    worker.forget(`turn-${current.turn}:`);
    this.current = undefined;
  }

  private async press(current: Interruption): Promise<void> {
    const { worker } = this;
    if (current.tries === MAX_TRIES || Date.now() < current.nextTryAt) return;
    const emptyAtBursts = worker.readScreen().shows === 'composer' ? worker.view.bursts : undefined;
    const actions = worker.adapter.actionsTo('interrupt', worker.state);
    if (!(await worker.act(`turn-${current.turn}:interrupt-${current.tries}`, actions))) return;
    Object.assign(current, { emptyAtBursts, tries: current.tries + 1, nextTryAt: Date.now() + RETRY_MS });
  }
}
