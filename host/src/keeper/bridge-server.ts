import { createServer } from 'node:net';
import type { Server, Socket } from 'node:net';
import { LineSplitter } from '@crewd/protocol';
import { MAX_EVIDENCE_BYTES } from '@crewd/protocol/keeper';
import type { FactLog } from './fact-log.js';
import { parseOrNull } from './hook-server.js';

/** Carries JSON lines to and from an adapter's code inside the vendor. */
export class BridgeServer {
  readonly server: Server = createServer((socket) => this.accept(socket));
  private readonly facts: FactLog;
  private peer: Socket | undefined;

  constructor(facts: FactLog) {
    this.facts = facts;
  }

  /** False when no bridge is connected. */
  send(message: unknown): boolean {
    this.peer?.write(`${JSON.stringify(message)}\n`);
    return this.peer !== undefined;
  }

  private accept(socket: Socket): void {
    socket.on('error', () => socket.destroy());
    // A vendor that the worker itself starts may inherit the path. It must not take over the run.
    if (this.peer) {
      socket.destroy();
      return;
    }
    this.peer = socket;
    const lines = new LineSplitter(MAX_EVIDENCE_BYTES, {
      line: (text) => void this.facts.add({ kind: 'bridge', message: parseOrNull(text) }, text.length),
      overflow: () => void this.facts.add({ kind: 'dropped', what: 'an oversized bridge message' }),
    });
    socket.on('data', (chunk: Buffer) => lines.push(chunk));
    socket.on('close', () => (this.peer = undefined));
  }
}
