import type { ServerResponse } from 'node:http';
import { createServer } from 'node:net';
import type { Server, Socket } from 'node:net';
import { clock, LineSplitter } from '@crewd/protocol';
import { MAX_EVIDENCE_BYTES } from '@crewd/protocol/keeper';
import type { FactLog } from './fact-log.js';

/**
 * How long a second connection waits for the first to close. A vendor that replaces its bridge may connect the new one
 * just before the old one closes.
 */
const REPLACEMENT_WAIT_MS = 2_000;
/** How long a poll is held open. It is shorter than the timeout of a vendor's fetch. */
const POLL_MS = 20_000;

export function parseOrNull(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

/** Carries messages to and from an adapter's code inside the vendor: as JSON lines on a socket, or by HTTP polling. */
export class BridgeServer {
  readonly server: Server = createServer((socket) => this.accept(socket));
  /** The message to record when the socket's peer has gone, if the adapter wants one. */
  closingMessage: unknown;
  private readonly facts: FactLog;
  private peer: Socket | undefined;
  private nextPeer: Socket | undefined;
  /** The messages that no poll has acknowledged yet, and how many came before them. Undefined until the first poll. */
  private polled: { unread: unknown[]; before: number; waiting?: () => void } | undefined;

  constructor(facts: FactLog) {
    this.facts = facts;
  }

  /** Sends a message to the vendor. Returns false if no bridge is connected. */
  send(message: unknown): boolean {
    if (this.peer) {
      this.peer.write(`${JSON.stringify(message)}\n`);
      return true;
    }
    this.polled?.unread.push(message);
    this.polled?.waiting?.();
    return this.polled !== undefined;
  }

  receive(message: unknown, bytes: number): void {
    this.facts.add({ kind: 'bridge', message }, bytes);
  }

  /**
   * Answers a poll with the messages after the first `after`. Each message is kept until a later poll acknowledges it,
   * so none is lost.
   */
  poll(after: number, response: ServerResponse): void {
    const polled = (this.polled ??= { unread: [], before: 0 });
    polled.waiting?.();
    polled.before += polled.unread.splice(0, after - polled.before).length;
    const timer = setTimeout(() => polled.waiting?.(), POLL_MS);
    polled.waiting = (): void => {
      clearTimeout(timer);
      polled.waiting = undefined;
      response.end(JSON.stringify({ messages: polled.unread, next: polled.before + polled.unread.length }));
    };
    if (polled.unread.length > 0) polled.waiting();
  }

  private accept(socket: Socket): void {
    socket.on('error', () => socket.destroy());
    if (!this.peer) return this.adopt(socket);
    // Keeps the current peer, and drops the new one unless the current one closes soon. A vendor that the worker itself
    // starts may inherit the socket path, and must not take over the run.
    this.nextPeer?.destroy();
    this.nextPeer = socket;
    clock.after(REPLACEMENT_WAIT_MS, () => {
      if (this.peer !== socket) socket.destroy();
    });
  }

  private adopt(socket: Socket): void {
    this.peer = socket;
    const lines = new LineSplitter(MAX_EVIDENCE_BYTES, {
      line: (text) => this.receive(parseOrNull(text), text.length),
      overflow: () => void this.facts.add({ kind: 'dropped', what: 'an oversized bridge message' }),
    });
    socket.on('data', (chunk: Buffer) => lines.push(chunk));
    socket.on('close', () => {
      const next = this.nextPeer;
      this.peer = this.nextPeer = undefined;
      if (this.closingMessage !== undefined) this.receive(this.closingMessage, 0);
      if (next && !next.destroyed) this.adopt(next);
    });
  }
}
