import { createServer } from 'node:net';
import type { Server, Socket } from 'node:net';
import { ATTACH_MARKER } from '@crewd/protocol';
import { readViewerInput } from './viewer-input.js';
import type { ViewerInput } from './viewer-input.js';

/** A viewer this far behind gets no more output, and a fresh snapshot once it has caught up. */
const MAX_VIEWER_LAG_BYTES = 256 * 1024;
const MAX_VIEWERS = 32;

export interface Viewed {
  snapshot(): string;
  input(input: ViewerInput): void;
}

/** Shows the worker's terminal to any number of viewers and takes their keys. */
export class AttachServer {
  readonly server: Server = createServer((socket) => this.accept(socket));
  private readonly viewers = new Map<Socket, { behind: boolean }>();
  private readonly viewed: Viewed;

  constructor(viewed: Viewed) {
    this.viewed = viewed;
    this.server.maxConnections = MAX_VIEWERS;
  }

  broadcast(chunk: Buffer): void {
    for (const [socket, viewer] of this.viewers) {
      viewer.behind ||= socket.writableLength > MAX_VIEWER_LAG_BYTES;
      if (!viewer.behind) socket.write(chunk);
    }
  }

  private accept(socket: Socket): void {
    const viewer = { behind: false };
    this.viewers.set(socket, viewer);
    socket.write(ATTACH_MARKER + this.viewed.snapshot());
    socket.on('drain', () => {
      // CAN ends whatever sequence the last chunk was cut in.
      if (viewer.behind) socket.write(`\x18${this.viewed.snapshot()}`);
      viewer.behind = false;
    });
    socket.on('data', (chunk: Buffer) => this.viewed.input(readViewerInput(chunk)));
    socket.on('error', () => socket.destroy());
    socket.on('close', () => this.viewers.delete(socket));
  }
}
