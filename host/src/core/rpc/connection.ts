import type { Socket } from 'node:net';
import { LIMITS, LineSplitter, RpcError } from '@crewd/protocol';
import type { JSONRPCRequest, JSONRPCResponse } from 'json-rpc-2.0';
import type { Caller } from './actor.js';
import { checkEnvelope, errorResponse, invalidRequest, parseError } from './envelope.js';

/**
 * How many frames are started before yielding to the event loop. It bounds the replies that pile up for a client that
 * never reads.
 */
const FRAMES_A_TURN = 16;
const MAX_UNSENT_BYTES = 2 * LIMITS.frameBytes;

export type Dispatch = (request: JSONRPCRequest, connection: Connection) => PromiseLike<JSONRPCResponse | null>;

/** One client's socket: framing, batches and back-pressure. Requests run concurrently. */
export class Connection {
  /** Set by `initialize`. */
  caller: Caller | undefined;
  readonly gone: AbortSignal;
  private readonly closer = new AbortController();
  private readonly unreadFrames: string[] = [];
  private framesInFlight: number = 0;
  private requestsInFlight: number = 0;
  private isReading: boolean = false;

  constructor(
    private readonly socket: Socket,
    readonly peerPid: number,
    private readonly dispatch: Dispatch,
  ) {
    this.gone = this.closer.signal;
    const lines = new LineSplitter(LIMITS.frameBytes, {
      line: (text) => void this.unreadFrames.push(text),
      overflow: () => this.send(invalidRequest(`the frame is over the limit of ${LIMITS.frameBytes} bytes`)),
    });
    socket.on('data', (chunk: Buffer) => {
      lines.push(chunk);
      void this.readFrames();
    });
    socket.on('end', () => {
      // The end of the stream also ends a line.
      lines.push(Buffer.from('\n'));
      void this.readFrames();
      this.endIfDone();
    });
    socket.on('error', () => socket.destroy());
    socket.on('close', () => this.closer.abort());
  }

  async push(frames: string): Promise<void> {
    if (this.socket.writable && !this.socket.write(frames)) await this.drained();
  }

  /**
   * Sends what is already written, then closes. `refusal` is the error for every unanswered request, whether read or
   * not.
   */
  close(refusal?: RpcError): void {
    if (refusal) this.send(errorResponse(null, refusal));
    this.closer.abort();
    this.socket.destroySoon();
  }

  private drained(): Promise<void> {
    return new Promise((resolve) => {
      const done = (): void => {
        this.socket.off('drain', done).off('close', done);
        resolve();
      };
      this.socket.on('drain', done).on('close', done);
    });
  }

  private async readFrames(): Promise<void> {
    if (this.isReading) return;
    this.isReading = true;
    while (this.unreadFrames.length > 0 && !this.socket.destroyed) {
      if (this.socket.writableLength > MAX_UNSENT_BYTES) {
        this.socket.pause();
        await this.drained();
      }
      for (const text of this.unreadFrames.splice(0, FRAMES_A_TURN)) void this.answer(text);
      if (this.unreadFrames.length === 0) break;
      this.socket.pause();
      await new Promise(setImmediate);
    }
    this.socket.resume();
    this.isReading = false;
  }

  private async answer(text: string): Promise<void> {
    this.framesInFlight++;
    const reply = await this.replyTo(text);
    if (reply !== null) this.send(reply);
    this.framesInFlight--;
    this.endIfDone();
  }

  private async replyTo(text: string): Promise<JSONRPCResponse | JSONRPCResponse[] | null> {
    let frame: unknown;
    try {
      frame = JSON.parse(text);
    } catch {
      return parseError();
    }
    if (!Array.isArray(frame)) return this.replyToOne(frame);
    if (frame.length === 0 || frame.length > LIMITS.batchRequests) {
      return invalidRequest(`a batch must hold 1 to ${LIMITS.batchRequests} requests`);
    }
    const replies = await Promise.all(frame.map((request) => this.replyToOne(request)));
    const responses = replies.filter((reply) => reply !== null);
    return responses.length > 0 ? responses : null;
  }

  private async replyToOne(value: unknown): Promise<JSONRPCResponse | null> {
    const request = checkEnvelope(value);
    if (!('method' in request)) return request;
    if (this.requestsInFlight >= LIMITS.requestsInFlight) {
      // A notification is never answered, not even to refuse it.
      if (request.id === undefined) return null;
      const cause = `this connection already has ${LIMITS.requestsInFlight} requests in flight`;
      return errorResponse(request.id, new RpcError('too_many_pending', cause, 'Wait for some answers first.'));
    }
    this.requestsInFlight++;
    try {
      return await this.dispatch(request, this);
    } finally {
      this.requestsInFlight--;
    }
  }

  private send(reply: JSONRPCResponse | JSONRPCResponse[]): void {
    let frame = JSON.stringify(reply);
    if (Buffer.byteLength(frame) > LIMITS.frameBytes) {
      const cause = `the reply is over the limit of ${LIMITS.frameBytes} bytes`;
      const error = new RpcError('too_large', cause, 'Send the requests one by one, or with a smaller limit.');
      const refuse = ({ id }: JSONRPCResponse): JSONRPCResponse => errorResponse(id, error);
      frame = JSON.stringify(Array.isArray(reply) ? reply.map(refuse) : refuse(reply));
    }
    if (this.socket.writable) this.socket.write(`${frame}\n`);
  }

  /**
   * Closes once a client that has stopped sending, as `nc` does, has its answers. Only open-ended waits are dropped.
   */
  private endIfDone(): void {
    if (!this.socket.readableEnded || this.unreadFrames.length > 0) return;
    this.closer.abort();
    if (this.framesInFlight === 0) this.socket.destroySoon();
  }
}
