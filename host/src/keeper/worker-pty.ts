import { readSync, writeSync } from 'node:fs';
import { createRequire } from 'node:module';
import type { Socket } from 'node:net';
import { constants } from 'node:os';
import { systemCodeOf } from '@crewd/protocol';
import type { WorkerExit, WorkerSpec } from '@crewd/protocol/keeper';
import type { IPty } from 'node-pty';
import { requireSpawnHelper } from '../system/native-modules.js';
import type * as NodePty from 'node-pty';

/**
 * The delay before retrying a write to a full terminal buffer. node-pty's own write spins; waiting costs almost no CPU.
 */
const WRITE_RETRY_MS = 5;
/** The limit on input that a stuck worker has not read. It is several times the largest prompt. */
const MAX_UNWRITTEN_BYTES = 16 * 1024 * 1024;
/**
 * The most output that is read at close, far more than a terminal buffers. Beyond it, a process that the worker left
 * behind is still writing.
 */
const MAX_DRAIN_BYTES = 1024 * 1024;

export interface Size {
  columns: number;
  rows: number;
}

export const INITIAL_SIZE: Size = { columns: 120, rows: 40 };

type UnixPty = IPty & { fd: number; _socket: Socket };

function loadNodePty(): typeof NodePty {
  if (process.platform === 'darwin') requireSpawnHelper();
  return createRequire(import.meta.url)('node-pty') as typeof NodePty;
}

/** The vendor's process and the master side of its terminal. */
export class WorkerPty {
  readonly exited: Promise<Pick<WorkerExit, 'exitCode' | 'signal'>>;
  private readonly pty: UnixPty;
  private readonly unwritten: Buffer[] = [];
  private unwrittenBytes: number = 0;
  private open: boolean = true;

  constructor(
    { program, args, env, cwd }: Pick<WorkerSpec, 'program' | 'args' | 'env' | 'cwd'>,
    size: Size,
    onOutput: (chunk: Buffer) => void,
  ) {
    // node-pty tells the terminal that its input is UTF-8 only if it also decodes the output. latin1 keeps the bytes.
    const options = { name: env.TERM, cols: size.columns, rows: size.rows, cwd, env, encoding: 'utf8' };
    this.pty = loadNodePty().spawn(program, args, options) as UnixPty;
    const { _socket: socket } = this.pty;
    socket.setEncoding('latin1');
    this.pty.onData((text) => onOutput(Buffer.from(text, 'latin1')));
    // Reads the remaining output before the socket is destroyed. node-pty closes the terminal at the hang-up, or 200 ms
    // after the exit, even with output unread.
    const destroy = socket.destroy.bind(socket);
    socket.destroy = (error?: Error): Socket => {
      if (!socket.destroyed) this.drain(socket, onOutput);
      this.open = false;
      return destroy(error);
    };
    this.exited = new Promise((resolve) => {
      this.pty.onExit(({ exitCode, signal }) => {
        this.open = false;
        const name = Object.entries(constants.signals).find(([, number]) => number === signal)?.[0];
        resolve(signal ? { exitCode: null, signal: name ?? String(signal) } : { exitCode, signal: null });
      });
    });
  }

  get pid(): number {
    return this.pty.pid;
  }

  write(data: string | Buffer): void {
    const bytes = Buffer.from(data);
    if (this.unwrittenBytes + bytes.length > MAX_UNWRITTEN_BYTES) return;
    this.unwrittenBytes += bytes.length;
    if (this.unwritten.push(bytes) === 1) this.flush();
  }

  resize({ columns, rows }: Size): void {
    if (this.open) this.pty.resize(columns, rows);
  }

  /** Undefined once the terminal is closed. */
  get fd(): number | undefined {
    return this.open ? this.pty.fd : undefined;
  }

  setPaused(paused: boolean): void {
    if (paused) this.pty.pause();
    else this.pty.resume();
  }

  private flush(): void {
    try {
      for (let next = this.unwritten[0]; next && this.open; next = this.unwritten[0]) {
        const written = writeSync(this.pty.fd, next);
        this.unwrittenBytes -= written;
        if (written < next.length) this.unwritten[0] = next.subarray(written);
        else this.unwritten.shift();
      }
    } catch (error) {
      if (systemCodeOf(error) === 'EAGAIN') setTimeout(() => this.flush(), WRITE_RETRY_MS);
    }
  }

  /** Reads an exiting worker's remaining output: first from the paused stream's buffer, then from the terminal. */
  private drain(socket: Socket, onOutput: (chunk: Buffer) => void): void {
    while (socket.readableLength > 0) socket.read();
    try {
      for (let total = 0; total < MAX_DRAIN_BYTES;) {
        const chunk = Buffer.allocUnsafe(64 * 1024);
        const length = readSync(this.pty.fd, chunk);
        if (length === 0) return;
        onOutput(chunk.subarray(0, length));
        total += length;
      }
    } catch {
      // EIO or EAGAIN: everything has been read.
    }
  }
}
