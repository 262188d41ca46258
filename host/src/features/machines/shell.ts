// Runs one script in a shell on another machine, and gives its standard input and output.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { Readable, Transform, Writable } from 'node:stream';
import { LIMITS, withinTime } from '@crewd/protocol';
import type { ShellCommand } from '@crewd/protocol/plugin';

/** How long a machine may take to run the script's first line. A cluster may have to wake it first. */
const OPEN_TIMEOUT_MS = 60_000;
/** How much a login may print ahead of the script. */
const MAX_GREETING_BYTES = 64 * 1024;
const KEPT_ERROR_CHARS = 8 * 1024;
/** How long to wait for errors after the command exits. A connection that it shares may hold the pipe for ever. */
const LAST_ERRORS_MS = 50;

export interface ShellEnding {
  /** Null if the command was ended by a signal, or never started. */
  status: number | null;
  /** The last lines of its standard error. */
  errors: string;
}

export interface Shell {
  input: Writable;
  output: Readable;
  ended: Promise<ShellEnding>;
  close: () => void;
}

export function describeEnding({ status, errors }: ShellEnding): string {
  return errors || (status === null ? 'its command was ended' : `its command exited with status ${status}`);
}

/** Passes on what follows the marker's line, and emits `marker` at that point. */
function afterMarker(marker: string): Transform {
  let greeting: Buffer | undefined = Buffer.alloc(0);
  return new Transform({
    transform(chunk: Buffer, _encoding, done): void {
      if (!greeting) return done(null, chunk);
      greeting = Buffer.concat([greeting, chunk]);
      const at = greeting.indexOf(`${marker}\n`);
      if (greeting.includes(`${marker}\r`)) return done(new Error('its command makes a terminal, which changes bytes'));
      if (at === -1)
        return done(greeting.length > MAX_GREETING_BYTES ? new Error('it prints too much as it logs in') : null);
      const rest = greeting.subarray(at + marker.length + 1);
      greeting = undefined;
      this.emit('marker');
      return done(null, rest);
    },
  });
}

/**
 * Resolves once the script runs. The script is sent through standard input, so that no other shell reads it on the way.
 * Nothing more is sent before the marker, since `sh` could take that for a part of the script.
 */
export async function openShell({ argv, env }: ShellCommand, script: string, signal?: AbortSignal): Promise<Shell> {
  signal?.throwIfAborted();
  // A session of its own has no terminal to prompt on.
  const child = spawn(argv[0]!, argv.slice(1), { cwd: '/', env, detached: true });
  const [start, end] = [randomUUID(), randomUUID()];
  const output = child.stdout.pipe(afterMarker(start + end));
  let errors = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => (errors = (errors + text).slice(-KEPT_ERROR_CHARS)));
  const ended = new Promise<number | null>((resolve) => {
    child.once('error', ({ message }) => (errors = `${argv[0]} could not be started: ${message}`));
    child.once('exit', (status) => setTimeout(() => resolve(status), LAST_ERRORS_MS)).once('close', resolve);
  }).then((status): ShellEnding => {
    signal?.removeEventListener('abort', close);
    child.stderr.destroy();
    return { status, errors: errors.trim().split(/\r?\n/).slice(-4).join('\n') };
  });
  const close = (): void => {
    child.stdin.destroy();
    child.stdout.destroy();
    output.end();
    child.kill();
  };
  signal?.addEventListener('abort', close);
  child.stdin.on('error', () => undefined).write(`{ printf '%s%s\\n' ${start} ${end}\n${script}\nexit; }\n`);
  try {
    const opening = new Promise((resolve, reject) => {
      output.once('marker', resolve).on('error', reject);
      void ended.then((ending) => reject(new Error(describeEnding(ending))));
    });
    await withinTime(OPEN_TIMEOUT_MS, opening, () => {
      throw new Error(`it has not answered for ${OPEN_TIMEOUT_MS / 1000} s`);
    });
    return { input: child.stdin, output, ended, close };
  } catch (error) {
    close();
    throw error;
  }
}

/** Sends a script its whole input, and gives how it ended and what it printed, up to a frame's size. */
export async function finishShell(
  shell: Shell,
  input: Readable = Readable.from([]),
): Promise<ShellEnding & { text: string }> {
  input.pipe(shell.input);
  let text = '';
  for await (const piece of shell.output.setEncoding('utf8')) {
    if ((text += piece as string).length > LIMITS.frameBytes) shell.close();
  }
  return { ...(await shell.ended), text };
}
