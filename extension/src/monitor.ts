import { setTimeout as sleep } from 'node:timers/promises';
import { clock, DisconnectedError, isFinal, isRestarting, RunBoard } from '@crewd/protocol';
import type { CrewClient, Envelope } from '@crewd/protocol';
import type { Runtime } from './runtime.js';

const RETRY_MS = 500;
const CAUGHT_UP_POLL_MS = 5;

/** Keeps a board of the repository's runs, from whichever daemon serves it. */
export class Monitor {
  board: RunBoard = new RunBoard();
  sequence: number = 0;
  isConnected: boolean = false;
  private readonly runtime: Runtime;
  private readonly onChange: (envelope?: Envelope) => void;
  private client: CrewClient | undefined;
  private isStarted: boolean = false;
  private isStopped: boolean = false;
  private wasShutDown: boolean = true;

  constructor(runtime: Runtime, onChange: (envelope?: Envelope) => void) {
    this.runtime = runtime;
    this.onChange = onChange;
  }

  start(): void {
    if (!this.isStarted) void this.follow();
    this.isStarted = true;
  }

  stop(): void {
    this.isStopped = true;
    this.client?.close();
  }

  /** Resolves once the board shows everything up to a sequence, or once no more is coming. */
  async reach(sequence: number, timeoutMs: number): Promise<void> {
    this.start();
    for (const deadline = clock.now() + timeoutMs; this.sequence < sequence && clock.now() < deadline;)
      await sleep(CAUGHT_UP_POLL_MS);
  }

  /** It never rejects: omp would end. A fault shows when the person or the model next asks Crew for something. */
  private async follow(): Promise<void> {
    while (!this.isStopped) {
      await this.followOne().catch(() => this.client?.close());
      await sleep(RETRY_MS, undefined, { ref: false });
    }
  }

  private async followOne(): Promise<void> {
    // A daemon that crashed under open runs is started again, once. One that was stopped, or never ran, is not.
    const hasCrashed = !this.wasShutDown && [...this.board.rows.values()].some(({ state }) => !isFinal(state));
    this.wasShutDown = true;
    const client = (this.client = await (hasCrashed ? this.runtime.connect() : this.runtime.connectIfRunning()));
    if (!client || this.isStopped) return client?.close();
    const subscribe = (): Promise<void> => client.subscribe(this.sequence, (envelope) => this.take(envelope));
    await subscribe().catch((error: unknown) => {
      if (error instanceof DisconnectedError || isRestarting(error)) throw error;
      // The journal was cleaned or replaced.
      [this.board, this.sequence] = [new RunBoard(), 0];
      return subscribe();
    });
    this.setConnected(true);
    await client.closed;
    return this.setConnected(false);
  }

  private take(envelope: Envelope): void {
    this.sequence = envelope.sequence;
    this.wasShutDown = envelope.event.type === 'runtimeStopping';
    this.board.apply(envelope);
    this.tell(envelope);
  }

  private setConnected(isConnected: boolean): void {
    this.isConnected = isConnected;
    this.tell();
  }

  private tell(envelope?: Envelope): void {
    // The widget may be the next session's by now.
    if (this.isStopped) return;
    try {
      this.onChange(envelope);
    } catch {
      // This runs in a socket's callback, where a throw would end omp.
    }
  }
}
