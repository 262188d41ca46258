import { EventEmitter } from 'node:events';
import { RpcError } from '@crewd/protocol';
import { service } from '../system/injection.js';

/** Names what a job works on, such as `run:ID`. */
export type JobKey = `${string}:${string}`;

/** The reason with which the daemon's stop cancels work. */
export const STOPPED = 'the daemon was stopped';

const TRANSIENT = [
  'daemon_stopping',
  'restarting',
  'too_many_workers',
  'too_many_sessions',
  'journal_unwritable',
  'machine_unreachable',
];

/** Whether an error ends with time, and so says nothing of the work that met it. */
export function isTransient(error: unknown): boolean {
  return error instanceof RpcError && TRANSIENT.includes(error.data.code);
}

/** Tracks the daemon's work in progress, with its locks and cancellation. Emits `change` when a job starts or ends. */
@service()
export class Jobs extends EventEmitter<{ change: [] }> {
  private readonly queues = new Map<JobKey, Promise<unknown>>();
  private readonly cancellers = new Map<JobKey, AbortController>();
  private holds: number = 0;
  /** Set from the first step of the daemon's stop, before any service is stopped. */
  isStopping: boolean = false;

  /** While this is true the daemon does not exit for being idle. */
  get isBusy(): boolean {
    return this.holds > 0 || this.queues.size > 0 || this.cancellers.size > 0;
  }

  /** Whether stopping would cut a job short. A restart waits until this is false. */
  get hasCancellable(): boolean {
    return this.cancellers.size > 0;
  }

  /** Runs `work` after all earlier work with the same key. A stopping daemon waits for it, and takes no more. */
  exclusively<Value>(key: JobKey, work: () => Promise<Value>): Promise<Value> {
    if (this.isStopping)
      return Promise.reject(
        new RpcError('daemon_stopping', 'the daemon is stopping', 'Try again in a moment.', { stopping: true }),
      );
    const result = (this.queues.get(key) ?? Promise.resolve()).then(work);
    const queue = result.catch(() => undefined);
    this.queues.set(key, queue);
    this.emit('change');
    void queue.then(() => {
      if (this.queues.get(key) === queue) this.queues.delete(key);
      this.emit('change');
    });
    return result;
  }

  /** Resolves once the work that has this key now has ended. */
  untilFree(key: JobKey): Promise<void> {
    return this.exclusively(key, () => Promise.resolve());
  }

  /** Runs `work` with a signal that `cancel` aborts, as does the daemon's stop. */
  async cancellable<Value>(key: JobKey, work: (signal: AbortSignal) => Promise<Value>): Promise<Value> {
    const canceller = new AbortController();
    if (this.isStopping) canceller.abort(STOPPED);
    this.cancellers.set(key, canceller);
    this.emit('change');
    try {
      return await work(canceller.signal);
    } finally {
      this.cancellers.delete(key);
      this.emit('change');
    }
  }

  /** Whether cancellable work is running under this key. */
  isRunning(key: JobKey): boolean {
    return this.cancellers.has(key);
  }

  /** Aborts the work under this key. `reason` becomes the signal's, and says why in words. */
  cancel(key: JobKey, reason: string): void {
    this.cancellers.get(key)?.abort(reason);
  }

  /**
   * Keeps the daemon from idling for something open-ended, such as a connection. Call the result once to release the
   * hold.
   */
  hold(): () => void {
    const add = (count: number): void => {
      this.holds += count;
      this.emit('change');
    };
    add(1);
    return () => add(-1);
  }

  /** Cancels what can be cancelled, and waits for all exclusive work. */
  async stop(): Promise<void> {
    this.isStopping = true;
    for (const canceller of this.cancellers.values()) canceller.abort(STOPPED);
    await Promise.all(this.queues.values());
  }
}
