import { isInLineMode } from '../system/libc.js';
import type { WorkerPty } from './worker-pty.js';

/** The pause before each look doubles from the first to the last, since a vendor under load may suspend late. */
const FIRST_LOOK_MS = 50;
const LAST_LOOK_MS = 30_000;

/**
 * Continues a worker that a person has suspended, since no shell is there to run `fg` in.
 *
 * The key cannot tell, because it can be rebound. Nor can the process's state: the kernel discards SIGTSTP where no shell
 * controls the job, and the vendor then waits for SIGCONT while running. But a vendor always takes its terminal out of
 * raw mode first. It also does so for an external editor, which SIGCONT does not disturb.
 */
export class Resumer {
  private readonly pty: WorkerPty;
  private timer: NodeJS.Timeout | undefined;

  constructor(pty: WorkerPty) {
    this.pty = pty;
  }

  /** Call it for each of a person's keys. */
  watch(): void {
    this.lookAfter(FIRST_LOOK_MS);
  }

  private lookAfter(ms: number): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      const { fd } = this.pty;
      if (fd === undefined) return;
      if (isInLineMode(fd)) this.continueGroup();
      if (ms < LAST_LOOK_MS) this.lookAfter(ms * 2);
    }, ms);
  }

  /** The whole process group, since the vendor may run under a wrapper. */
  private continueGroup(): void {
    try {
      process.kill(-this.pty.pid, 'SIGCONT');
    } catch {
      // It has just ended.
    }
  }
}
