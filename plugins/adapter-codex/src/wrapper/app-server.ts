import { spawn } from 'node:child_process';
import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { stripVTControlCharacters } from 'node:util';
import type { RequestId } from '../wire.js';

/** The server is up in under a second. This ends before the host would call a blank screen stalled. */
const START_SECONDS = 25;
/** Time to run the user's `SessionEnd` hooks and close the rollout. */
const STOP_SECONDS = 5;
const KEPT_STDERR_CHARS = 2_000;

/** One JSON-RPC message: a request has a method and an id, a notification only a method, a response only an id. */
export interface Message<Params = unknown, Result = unknown> {
  id?: RequestId;
  method?: string;
  params?: Params;
  result?: Result;
  error?: { message: string };
}

/** Counts ticks, so that time in which the machine slept is left out. */
function afterSeconds(seconds: number): Promise<void> {
  return new Promise((resolve) => {
    const timer = setInterval(() => {
      if (--seconds > 0) return;
      clearInterval(timer);
      resolve();
    }, 1_000);
  });
}

function parse(line: string): Message | null {
  try {
    return JSON.parse(line) as Message | null;
  } catch {
    return null;
  }
}

/** Codex's app-server, on pipes: no other process can reach it, and it ends when the wrapper does. */
export class AppServer {
  /** Resolves with a sentence on how it ended. */
  readonly ended: Promise<string>;
  /** Gets all but the responses to `call`. */
  onMessage: (message: Message, line: string) => void = () => undefined;
  private readonly child: ChildProcessWithoutNullStreams;
  private readonly calls = new Map<RequestId | undefined, (response: Message) => void>();
  private callCount: number = 0;
  private unfinished: string = '';
  private stderr: string = '';

  constructor(program: string, args: string[]) {
    const child = (this.child = spawn(program, args));
    child.stdin.on('error', () => undefined);
    child.stdout.setEncoding('utf8').on('data', (text: string) => this.read(text));
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.stderr = (this.stderr + text).slice(-KEPT_STDERR_CHARS);
    });
    this.ended = new Promise((resolve) => {
      child.on('error', ({ message }) => resolve(`the app-server of Codex could not be started: ${message}`));
      child.on('exit', (code, signal) => {
        const complaint = signal ? '' : stripVTControlCharacters(this.stderr).trim().split('\n').at(-1);
        const how = signal ? `was ended by ${signal}` : `exited with status ${code}`;
        resolve(`the app-server of Codex ${how}${complaint && ` (${complaint})`}`);
      });
    });
  }

  /** Gives the cause if it does not come up. `initialize` is left to the TUI: the refusal of a call shows enough. */
  waitUntilUp(): Promise<string | undefined> {
    return Promise.race([
      new Promise<undefined>((resolve) => this.call('thread/loaded/list', {}, () => resolve(undefined))),
      this.ended,
      afterSeconds(START_SECONDS).then(() => `the app-server of Codex did not answer within ${START_SECONDS} s`),
    ]);
  }

  send(message: Message | string): void {
    this.child.stdin.write(`${typeof message === 'string' ? message : JSON.stringify(message)}\n`);
  }

  /** `onResponse` is called in order with `onMessage`, which a promise would not be. */
  call(method: string, params: object, onResponse: (response: Message) => void = () => undefined): void {
    const id = `crew-${++this.callCount}`;
    this.calls.set(id, onResponse);
    this.send({ id, method, params });
  }

  async stop(): Promise<void> {
    this.child.stdin.end();
    await Promise.race([this.ended, afterSeconds(STOP_SECONDS)]);
    this.child.kill();
  }

  /** Not readline, which in some versions of Node also ends a line at U+2028. */
  private read(text: string): void {
    const lines = text.split('\n');
    lines[0] = this.unfinished + lines[0];
    this.unfinished = lines.pop()!;
    for (const line of lines) {
      const message = parse(line);
      if (!message) continue;
      const onResponse = message.method === undefined ? this.calls.get(message.id) : undefined;
      if (onResponse) this.calls.delete(message.id);
      (onResponse ?? this.onMessage)(message, line);
    }
  }
}
