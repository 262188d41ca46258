import { clock } from '@crewd/protocol';
import type { Run } from '@crewd/protocol';
import { injectable } from 'tsyringe';
import { RunEditors } from '../runs/run-editor.js';
import { LiveWorker } from './live-worker.js';

type Kind = 'inactivity' | 'total';

/** Times a worker's turn. A timeout is only journaled, once: what to do about it is the leader's to say. */
@injectable()
export class Clocks {
  /** When each clock started. One that has run out is undefined until it is restarted. */
  private started: Record<Kind, number | undefined> = { inactivity: undefined, total: undefined };
  private turn: number | undefined;
  /** The worker's stored record is replaced whenever evidence is journaled, which is what counts as activity. */
  private lastRecord: object | undefined;

  constructor(
    private readonly worker: LiveWorker,
    private readonly editors: RunEditors,
  ) {}

  restart(): void {
    this.started = { inactivity: clock.now(), total: clock.now() };
  }

  async step({ state, turns, timeout }: Run): Promise<void> {
    const { record, runId } = this.worker;
    if (turns !== this.turn) this.restart();
    else if (record !== this.lastRecord || state !== 'working') this.started.inactivity = clock.now();
    // The daemon before this one has already reported it.
    if (this.turn === undefined && timeout) this.started[timeout.kind] = undefined;
    [this.turn, this.lastRecord] = [turns, record];
    if (state !== 'working') return;

    for (const kind of ['inactivity', 'total'] as const) {
      const sinceMs = clock.now() - (this.started[kind] ?? Infinity);
      if (sinceMs < record.timeoutsMs[kind]) continue;
      await this.editors.commit(runId, (editor) =>
        editor.append({ type: 'workerTimeout', payload: { kind, sinceMs } }),
      );
      this.started[kind] = undefined;
    }
  }
}
