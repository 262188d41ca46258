import type { Run } from '@crewd/protocol';
import type { LiveWorker, SessionServices } from './live-worker.js';

type Kind = 'inactivity' | 'total';

/** Times a worker's turn, and journals each timeout once. The leader decides what to do about it. */
export class TurnTimeouts {
  /** When each clock started. One that has run out is undefined until it is restarted. */
  private started: Record<Kind, number | undefined> = { inactivity: undefined, total: undefined };
  private turn: number | undefined;
  /**
   * The launch record at the last step. It is replaced whenever evidence is journaled, so a new object means activity.
   */
  private lastLaunch: object | undefined;
  private lastCount: number = 0;

  constructor(
    private readonly worker: LiveWorker,
    private readonly services: SessionServices,
  ) {}

  restart(): void {
    this.started = { inactivity: this.services.clock.now(), total: this.services.clock.now() };
  }

  async step({ state, turns, timeout }: Run): Promise<void> {
    const { launch, runId, observationCount } = this.worker;
    const isActive = launch !== this.lastLaunch || observationCount !== this.lastCount;
    if (turns !== this.turn) this.restart();
    else if (isActive || state !== 'working') this.started.inactivity = this.services.clock.now();
    // Does not repeat a timeout that an earlier daemon has reported.
    if (this.turn === undefined && timeout) this.started[timeout.kind] = undefined;
    [this.turn, this.lastLaunch, this.lastCount] = [turns, launch, observationCount];
    if (state !== 'working') return;

    for (const kind of ['inactivity', 'total'] as const) {
      const sinceMs = this.services.clock.now() - (this.started[kind] ?? Infinity);
      if (sinceMs < launch.timeoutsMs[kind]) continue;
      await this.services.editors.commit(runId, (editor) =>
        editor.append({ type: 'workerTimeout', payload: { kind, sinceMs } }),
      );
      this.started[kind] = undefined;
    }
  }
}
