import { appendFileSync, closeSync, openSync, readdirSync, readSync } from 'node:fs';
import { join } from 'node:path';
import { LineSplitter } from '@crewd/protocol';
import type { WorkerTrace } from '@crewd/protocol';
import type { LaunchRequest } from '@crewd/protocol/plugin';

const CHUNK_BYTES = 64 * 1024;

/** The first line of each trace. */
export interface LaunchLine {
  kind: 'launch';
  request: Pick<LaunchRequest, 'at' | 'freshId' | 'directory' | 'workspace'>;
  /** What the adapter's `launch` returns for the standard form of the request. */
  standard: unknown;
}

export type TraceLine = LaunchLine | WorkerTrace | { kind: 'syncPoint'; name: string };

/**
 * The log of what the daemon saw and did in one launch. The daemon appends to it, and the scenario's process reads it.
 */
export class TraceFile {
  readonly path: string;
  /** Every line that has been read. */
  readonly history: TraceLine[] = [];
  private offset: number = 0;
  private readonly lines: TraceLine[] = [];
  private readonly places = new Set<string>();
  private readonly splitter = new LineSplitter(Infinity, {
    line: (text) => this.addLine(JSON.parse(text) as TraceLine),
    overflow: () => undefined,
  });

  constructor(directory: string, freshId: string) {
    this.path = join(directory, freshId);
  }

  static allIn(directory: string): TraceFile[] {
    return readdirSync(directory).map((freshId) => new TraceFile(directory, freshId));
  }

  append(line: TraceLine): void {
    appendFileSync(this.path, `${JSON.stringify(line)}\n`);
  }

  /** Returns the lines appended since the last call. */
  read(): TraceLine[] {
    const fd = openSync(this.path, 'r');
    for (let length = CHUNK_BYTES; length === CHUNK_BYTES; this.offset += length) {
      const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
      length = readSync(fd, chunk, 0, CHUNK_BYTES, this.offset);
      this.splitter.push(chunk.subarray(0, length));
    }
    closeSync(fd);
    for (const line of this.lines) this.history.push(line);
    return this.lines.splice(0);
  }

  /** Queues a line unless it repeats earlier evidence. A restarted daemon reads some evidence again. */
  private addLine(line: TraceLine): void {
    if (line.kind === 'evidence' && line.file?.format !== 'status') {
      if (this.places.has(line.place)) return;
      this.places.add(line.place);
    }
    this.lines.push(line);
  }
}
