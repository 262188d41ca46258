import type { ChildProcess } from 'node:child_process';
import { clock } from './clock.js';

/** The result of `work`, or that of `otherwise` once this long has passed on the clock. `otherwise` may throw. */
export async function withinTime<Value>(ms: number, work: PromiseLike<Value>, otherwise: () => Value): Promise<Value> {
  let expire!: () => void;
  const expired = new Promise<void>((resolve) => (expire = resolve));
  const timer = clock.after(ms, expire);
  try {
    return await Promise.race([work, expired.then(otherwise)]);
  } finally {
    timer.cancel();
  }
}

/** Ends a child that runs this long. It replaces Node's `timeout` option, which can count sleep. */
export function killAfter(ms: number, child: ChildProcess, signal: NodeJS.Signals = 'SIGKILL'): void {
  const timer = clock.after(ms, () => {
    // A process that the child started may hold the pipes open.
    for (const pipe of [child.stdout, child.stderr]) pipe?.destroy();
    child.kill(signal);
  });
  child.once('close', () => timer.cancel());
}
