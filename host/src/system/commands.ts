import { spawn } from 'node:child_process';
import type { Writable } from 'node:stream';
import { clock } from '@crewd/protocol';
import type { Environment } from '@crewd/protocol';

/** Far more than is journaled, so that the redactor sees any secret near the cut whole. */
const KEPT_OUTPUT_CHARS = 64 * 1024;
/** After it has exited, time for its last output. Something that it left running may hold the pipes for ever. */
const LAST_OUTPUT_MS = 100;

export interface CommandOptions {
  cwd: string;
  env?: Environment;
  input?: string;
  timeoutMs: number;
  signal?: AbortSignal;
  /** Told its pid, which is also that of its session. */
  onStart?: (pid: number) => void;
  /** Also when it exits by itself, whatever it left running is ended. */
  leavesNothing?: boolean;
}

export interface CommandResult {
  /** Null if it succeeded; otherwise how it failed, as in "it exited with status 2". */
  failure: string | null;
  exitCode: number | null;
  /** The end of what it printed. */
  output: string;
}

/** Ends a process group when its input closes without a line, as it does if this process is killed. */
function watchOver(group: number): Writable {
  const script = 'read -r _ || kill -s KILL -- "-$0"';
  const watchdog = spawn('/bin/sh', ['-c', script, String(group)], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  return watchdog.on('error', () => undefined).stdin.on('error', () => undefined);
}

/** Runs a command from the config: a string by the shell, an array as it is. If it is cut short, so is all it started. */
export function runCommand(command: string | string[], options: CommandOptions): Promise<CommandResult> {
  const { cwd, env, input, timeoutMs, signal } = options;
  const [program, ...args] = typeof command === 'string' ? ['/bin/sh', '-c', command] : command;
  if (signal?.aborted) return Promise.resolve({ failure: 'it was cancelled', exitCode: null, output: '' });
  return new Promise((resolve) => {
    const child = spawn(program!, args, { cwd, env, detached: true });
    const result: CommandResult = { failure: null, exitCode: null, output: '' };
    const watchdog = child.pid === undefined ? undefined : watchOver(child.pid);
    if (child.pid !== undefined) options.onStart?.(child.pid);
    const kill = (why: string | null): void => {
      result.failure ??= why;
      try {
        process.kill(-child.pid!, 'SIGKILL');
      } catch {
        // It has just ended.
      }
    };
    const cancel = (): void => kill('it was cancelled');
    const timer = clock.after(timeoutMs, () => kill(`it ran over ${timeoutMs / 1000} s`));
    signal?.addEventListener('abort', cancel);
    const finish = (): void => {
      timer.cancel();
      signal?.removeEventListener('abort', cancel);
      for (const stream of [child.stdout, child.stderr]) stream.destroy();
      resolve(result);
    };
    for (const stream of [child.stdout, child.stderr]) {
      stream
        .setEncoding('utf8')
        .on('data', (text: string) => (result.output = (result.output + text).slice(-KEPT_OUTPUT_CHARS)));
    }
    child.stdin.on('error', () => undefined).end(input);
    child.on('error', (error) => (result.failure = `it could not be started: ${error.message}`));
    child.on('exit', (status, killedBy) => {
      if (status !== 0) result.failure ??= killedBy ? `it was ended by ${killedBy}` : `it exited with status ${status}`;
      result.exitCode = status;
      if (options.leavesNothing) kill(null);
      watchdog?.end('\n');
      timer.cancel();
      clock.after(LAST_OUTPUT_MS, finish);
    });
    child.on('close', finish);
  });
}
