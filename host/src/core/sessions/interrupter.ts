import type { Run } from '@crewd/protocol';
import { hasOpenTurn } from '../runs/state-machine.js';
import type { LiveWorker, SessionServices } from './live-worker.js';

/** The wait between tries. Most vendors give a quick double press another meaning. */
const RETRY_MS = 4_000;
const MAX_TRIES = 2;

interface Interruption {
  turn: number;
  tries: number;
  nextTryAt: number;
}

/** Stops a turn when asked to. */
export class Interrupter {
  private current: Interruption | undefined;

  constructor(
    private readonly worker: LiveWorker,
    private readonly services: SessionServices,
  ) {}

  /** The turn that has been told to stop. If only subagents keep it open, the vendor reports no end for it. */
  get interruptedTurn(): number | undefined {
    return this.current && this.current.tries > 0 ? this.current.turn : undefined;
  }

  request(turn: number): void {
    if (this.current?.turn !== turn) this.current = { turn, tries: 0, nextTryAt: 0 };
  }

  /** Drops a request that has not been acted on, so that it cannot stop a turn long after its caller has gone. */
  withdraw(turn: number): void {
    if (this.current?.turn === turn && this.current.tries === 0) this.current = undefined;
  }

  hasGivenUp(turn: number): boolean {
    return (
      this.current?.turn === turn &&
      this.current.tries === MAX_TRIES &&
      this.services.clock.now() >= this.current.nextTryAt
    );
  }

  async step(run: Run): Promise<void> {
    const { current, worker } = this;
    if (!current || run.turns < current.turn) return;
    if (run.turns > current.turn || !hasOpenTurn(run)) {
      worker.keeper.forgetInterrupts(current.turn);
      this.current = undefined;
      return;
    }
    if (current.tries === MAX_TRIES || this.services.clock.now() < current.nextTryAt) return;
    if (
      !(await worker.keeper.act(
        { kind: 'interrupt', turn: current.turn, attempt: current.tries },
        worker.adapter.actionsTo('interrupt', worker.adapterState),
      ))
    )
      return;
    Object.assign(current, { tries: current.tries + 1, nextTryAt: this.services.clock.now() + RETRY_MS });
  }
}
