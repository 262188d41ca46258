import { isInLineMode } from '../system/libc.js';
import type { WorkerPty } from './worker-pty.js';

/** The delay before each check doubles from the first value to the last, because a loaded vendor may suspend late. */
const FIRST_CHECK_MS = 50;
const LAST_CHECK_MS = 30_000;

/**
 * Continues a worker that a person has suspended, since no shell is there to run `fg` in.
 *
 * It detects a suspension by the terminal leaving raw mode, which a vendor always does first. A vendor also does so for
 * an external editor, which SIGCONT does not disturb. The suspend key is no evidence, because it can be rebound. Nor is
 * the process's state: the kernel discards SIGTSTP where no shell controls the job, and the vendor then waits for
 * SIGCONT while running.
 */
export class Resumer {
  private readonly pty: WorkerPty;
  private timer: NodeJS.Timeout | undefined;

  constructor(pty: WorkerPty) {
    this.pty = pty;
  }

  /** Restarts the checks. Call it for every key that a person presses. */
  watch(): void {
    this.checkAfter(FIRST_CHECK_MS);
  }

  private checkAfter(ms: number): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      const { fd } = this.pty;
      if (fd === undefined) return;
      if (isInLineMode(fd)) this.continueGroup();
      if (ms < LAST_CHECK_MS) this.checkAfter(ms * 2);
    }, ms);
  }

  /** Sends SIGCONT to the whole process group, because the vendor may run under a wrapper. */
  private continueGroup(): void {
    try {
      process.kill(-this.pty.pid, 'SIGCONT');
    } catch {
      // The process group has just ended.
    }
  }
}
