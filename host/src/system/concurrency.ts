/** Lets a bounded number of jobs run at once, in the order in which they came. */
export class Semaphore {
  private atOnce: number;
  private running: number = 0;
  private readonly waiting: (() => void)[] = [];

  constructor(atOnce: number) {
    this.atOnce = atOnce;
  }

  get isFree(): boolean {
    return this.running === 0;
  }

  resize(atOnce: number): void {
    this.atOnce = atOnce;
    this.admit();
  }

  async run<Value>(job: () => Promise<Value>): Promise<Value> {
    if (this.running < this.atOnce) this.running++;
    else await new Promise<void>((resolve) => this.waiting.push(resolve));
    try {
      return await job();
    } finally {
      this.running--;
      this.admit();
    }
  }

  private admit(): void {
    for (; this.running < this.atOnce && this.waiting.length > 0; this.running++) this.waiting.shift()!();
  }
}

/** Runs a job on request, never twice at once. All requests made during a run are served by one more run. */
export class SerialTask {
  private readonly job: () => Promise<void>;
  private readonly onError: (error: unknown) => void;
  private running: Promise<void> | undefined;
  private isWanted: boolean = false;

  constructor(job: () => Promise<void>, onError: (error: unknown) => void) {
    this.job = job;
    this.onError = onError;
  }

  get isRunning(): boolean {
    return this.running !== undefined;
  }

  request(): void {
    void this.run();
  }

  /** Resolves after a run that began after this call. */
  run(): Promise<void> {
    this.isWanted = true;
    return (this.running ??= this.loop());
  }

  private async loop(): Promise<void> {
    // Lets `running` be set before the job can ask for another run.
    await Promise.resolve();
    while (this.isWanted) {
      this.isWanted = false;
      await this.job().catch(this.onError);
    }
    this.running = undefined;
  }
}

/** Gives the work's result, or undefined as soon as the signal aborts. The work itself goes on, and its failure is dropped. */
export function unlessAborted<Value>(signal: AbortSignal, work: Promise<Value>): Promise<Value | undefined> {
  return new Promise((resolve, reject) => {
    const giveUp = (): void => resolve(undefined);
    if (signal.aborted) giveUp();
    signal.addEventListener('abort', giveUp);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', giveUp));
  });
}

/** How many items get one turn of the event loop: a few milliseconds' worth of file system calls. */
const ITEMS_A_SLICE = 500;

/** Filters a long list, and lets the event loop run between slices of it. */
export async function filterInSlices<Item>(items: readonly Item[], keeps: (item: Item) => boolean): Promise<Item[]> {
  const kept: Item[] = [];
  for (let start = 0; start < items.length; start += ITEMS_A_SLICE) {
    if (start > 0) await new Promise(setImmediate);
    kept.push(...items.slice(start, start + ITEMS_A_SLICE).filter(keeps));
  }
  return kept;
}
