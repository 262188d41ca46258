import { spawn } from 'node:child_process';
import type { Writable } from 'node:stream';
import { clock } from './clock.js';

/**
 * How much output is kept. It is far more than is journaled, so that the redactor sees the whole of a secret near the
 * cut.
 */
const KEPT_OUTPUT_CHARS = 64 * 1024;
/** How long to wait for output after the command exits. A process that it left running may hold the pipes for ever. */
const LAST_OUTPUT_MS = 100;

export interface CommandOptions {
  cwd: string;
  env?: NodeJS.ProcessEnv;
  input?: string;
  timeoutMs: number;
  signal?: AbortSignal;
  /** Receives the command's pid, which is also its session id. */
  onStart?: (pid: number) => void;
  /** Kills the command's process group even when the command exits by itself. */
  killsGroupOnExit?: boolean;
  /** Leaves stderr out of the output. */
  ignoresStderr?: boolean;
}

export interface CommandResult {
  /** Null if the command succeeded; otherwise how it failed, as in "it exited with status 2". */
  failure: string | null;
  exitCode: number | null;
  /** The end of the command's stdout and stderr. */
  output: string;
}

/**
 * Starts a watchdog that kills a process group if this process is killed, and returns its stdin. Writing a line stops
 * the watchdog; closing the pipe without one triggers it.
 */
function startWatchdog(group: number): Writable {
  const script = 'read -r _ || kill -s KILL -- "-$0"';
  const watchdog = spawn('/bin/sh', ['-c', script, String(group)], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  return watchdog.on('error', () => undefined).stdin.on('error', () => undefined);
}

/**
 * Runs a configured command: a string through the shell, an array directly. A timeout or an abort kills its whole
 * process group.
 */
export function runCommand(command: string | string[], options: CommandOptions): Promise<CommandResult> {
  const { cwd, env, input, timeoutMs, signal } = options;
  const [program, ...args] = typeof command === 'string' ? ['/bin/sh', '-c', command] : command;
  if (signal?.aborted) return Promise.resolve({ failure: 'it was cancelled', exitCode: null, output: '' });
  return new Promise((settle) => {
    const child = spawn(program!, args, { cwd, env, detached: true });
    const result: CommandResult = { failure: null, exitCode: null, output: '' };
    const watchdog = child.pid === undefined ? undefined : startWatchdog(child.pid);
    if (child.pid !== undefined) options.onStart?.(child.pid);
    const kill = (why: string | null): void => {
      result.failure ??= why;
      try {
        process.kill(-child.pid!, 'SIGKILL');
      } catch {
        // The process group has just ended.
      }
    };
    const cancel = (): void => kill('it was cancelled');
    const timer = clock.after(timeoutMs, () => kill(`it ran over ${timeoutMs / 1000} s`));
    signal?.addEventListener('abort', cancel);
    const finish = (): void => {
      timer.cancel();
      signal?.removeEventListener('abort', cancel);
      for (const stream of [child.stdout, child.stderr]) stream.destroy();
      settle(result);
    };
    child.stderr.resume();
    for (const stream of options.ignoresStderr ? [child.stdout] : [child.stdout, child.stderr]) {
      stream
        .setEncoding('utf8')
        .on('data', (text: string) => (result.output = (result.output + text).slice(-KEPT_OUTPUT_CHARS)));
    }
    child.stdin.on('error', () => undefined).end(input);
    child.on('error', (error) => (result.failure = `it could not be started: ${error.message}`));
    child.on('exit', (status, killedBy) => {
      if (status !== 0) result.failure ??= killedBy ? `it was ended by ${killedBy}` : `it exited with status ${status}`;
      result.exitCode = status;
      if (options.killsGroupOnExit) kill(null);
      watchdog?.end('\n');
      timer.cancel();
      clock.after(LAST_OUTPUT_MS, finish);
    });
    child.on('close', finish);
  });
}

/** Returns what a vendor's version command prints, or an empty string if it fails or runs too long. */
export async function runVersionCommand(command: string[], options: CommandOptions): Promise<string> {
  const { failure, output } = await runCommand(command, { ...options, ignoresStderr: true });
  return failure === null ? output : '';
}
