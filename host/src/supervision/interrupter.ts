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
}

/** Stops a turn when asked to, and tidies up after itself. */
@scoped(Lifecycle.ContainerScoped)
export class Interrupter {
  private current: Interruption | undefined;

  constructor(private readonly worker: LiveWorker) {}

  want(turn: number): void {
    if (this.current?.turn !== turn) this.current = { turn, tries: 0, nextTryAt: 0 };
  }

  /** Forgets a wish that has not been acted on, so that it cannot stop a turn long after its caller has gone. */
  withdraw(turn: number): void {
    if (this.current?.turn === turn && this.current.tries === 0) this.current = undefined;
  }

  hasGivenUp(turn: number): boolean {
    return this.current?.turn === turn && this.current.tries === MAX_TRIES && Date.now() >= this.current.nextTryAt;
  }

  /**
   * Whether the composer holds only what Crew's own interrupt put back: it was empty then, and nobody has typed since.
   * This is read from the keeper's record of actions, so that it holds across a daemon crash.
   */
  get isClearing(): boolean {
    const { record, view } = this.worker;
    return this.worker.burstsAt(`turn-${record.tally.restoredTurn}:interrupt-0-clean`) === view.bursts;
  }

  async step(run: Run): Promise<void> {
    const { current, worker } = this;
    if (current && run.turns === current.turn && hasOpenTurn(run)) return this.press(current);
    if (this.isClearing && !(await this.clear(run))) return;
    if (current && run.turns >= current.turn) {
      worker.forget(`turn-${current.turn}:`);
      this.current = undefined;
    }
  }

  private async clear({ turns }: Run): Promise<boolean> {
    const { worker } = this;
    const id = `turn-${worker.record.tally.restoredTurn}:`;
    if (turns === worker.record.tally.restoredTurn && worker.readScreen().shows === 'draft') {
      const guard = { ...worker.guardCursor(), bursts: worker.view.bursts };
      if (!(await worker.act(`${id}clear`, worker.adapter.actionsTo('clearComposer', worker.state), guard)))
        return false;
    }
    worker.forget(id);
    return true;
  }

  private async press(current: Interruption): Promise<void> {
    const { worker } = this;
    if (current.tries === MAX_TRIES || Date.now() < current.nextTryAt) return;
    const id = `turn-${current.turn}:interrupt-${current.tries}`;
    const isClean = worker.burstsAt(`${id}-clean`) !== undefined || worker.readScreen().shows === 'composer';
    if (!(await worker.act(isClean ? `${id}-clean` : id, worker.adapter.actionsTo('interrupt', worker.state)))) return;
    Object.assign(current, { tries: current.tries + 1, nextTryAt: Date.now() + RETRY_MS });
  }
}
