import { clock } from '@crewd/protocol';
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

/** Stops a turn when asked to. */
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
    return this.current?.turn === turn && this.current.tries === MAX_TRIES && clock.now() >= this.current.nextTryAt;
  }

  async step(run: Run): Promise<void> {
    const { current, worker } = this;
    if (!current || run.turns < current.turn) return;
    const id = `interrupt-${current.turn}:`;
    if (run.turns > current.turn || !hasOpenTurn(run)) {
      worker.forget(id);
      this.current = undefined;
      return;
    }
    if (current.tries === MAX_TRIES || clock.now() < current.nextTryAt) return;
    if (!(await worker.act(id + current.tries, worker.adapter.actionsTo('interrupt', worker.state)))) return;
    // Even with no end held yet: the main agent may be done already, and its transcript behind.
    worker.abandonedTurn = current.turn;
    Object.assign(current, { tries: current.tries + 1, nextTryAt: clock.now() + RETRY_MS });
  }
}
