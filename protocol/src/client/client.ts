import { once } from 'node:events';
import { createConnection } from 'node:net';
import type { Duplex } from 'node:stream';
// Imports the client module directly, because the package's index would make every command load the server too.
import { JSONRPCClient } from 'json-rpc-2.0/dist/client.js';
import type { JSONRPCRequest, JSONRPCResponse } from 'json-rpc-2.0';
import { clock } from '../clock.js';
import { CrewError, RpcError, systemCodeOf } from '../errors.js';
import type { ErrorData } from '../errors.js';
import { LineSplitter } from '../framing.js';
import { LIMITS } from '../limits.js';
import type { Envelope } from '../schemas/events.js';
import type { MethodName, Params, Result } from '../schemas/methods/index.js';
import { PROTOCOL_VERSION } from '../vocabulary.js';

/**
 * The timeout for `initialize`. It is long because a daemon adopts its workers before it answers, and the machine may
 * be loaded.
 */
const HANDSHAKE_TIMEOUT_MS = 20_000;

/** Only a daemon of the first release gives errors with no code. */
const OLDER_DAEMON = 'The daemon is of an earlier release. `crewd restart` replaces it, and keeps its workers.';

export type Credentials = Pick<Params<'initialize'>, 'client' | 'auth'>;

/** The connection ended before the answer came. */
export class DisconnectedError extends CrewError {
  /** False if the call is known to have changed nothing. */
  readonly mayHaveTakenEffect: boolean;

  constructor(mayHaveTakenEffect: boolean = true) {
    super(
      'the connection to the daemon was lost',
      `${mayHaveTakenEffect ? 'The request may have taken effect: see `crewd runs`' : 'Run the command again'}. Live workers are unaffected.`,
      { code: 'connection_lost' },
    );
    this.mayHaveTakenEffect = mayHaveTakenEffect;
  }
}

/**
 * Whether the daemon refused the call, without acting on it, because it is restarting. The daemon closes the connection
 * once it has handed over.
 */
export function isRestarting(error: unknown): boolean {
  return error instanceof RpcError && error.data.reason === 'restarting';
}

/** Whether the daemon went away without acting on the call, so that the call can be sent to the next daemon. */
export function missedDaemon(error: unknown): boolean {
  return isRestarting(error) || (error instanceof DisconnectedError && !error.mayHaveTakenEffect);
}

/** One initialized connection to a daemon. */
export class CrewClient {
  readonly closed: Promise<void>;
  /** What `initialize` answered. */
  session!: Result<'initialize'>;
  private readonly socket: Duplex;
  private readonly rpc: JSONRPCClient;
  private lastId: number = 0;
  private readonly unsent = new WeakSet<JSONRPCRequest>();
  /** True once a restarting daemon has announced that none of the unanswered calls took effect. */
  private hasRestartNotice: boolean = false;
  private onEvent: ((envelope: Envelope) => void) | undefined;

  private constructor(socket: Duplex) {
    this.socket = socket;
    this.rpc = new JSONRPCClient((request: JSONRPCRequest) => this.send(request));
    const lines = new LineSplitter(LIMITS.frameBytes, {
      line: (text) => this.receive(text),
      overflow: () => socket.destroy(),
    });
    socket.on('data', (chunk: Buffer) => lines.push(chunk));
    socket.on('error', () => socket.destroy());
    this.closed = new Promise((resolve) => {
      socket.once('close', () => {
        this.rpc.rejectAllPendingRequests('closed');
        resolve();
      });
    });
  }

  static async connect(socketPath: string, credentials: Credentials): Promise<CrewClient> {
    const socket = createConnection(socketPath);
    await once(socket, 'connect');
    return CrewClient.over(socket, credentials);
  }

  /** Initializes a connection over any stream that leads to a daemon's socket. */
  static async over(socket: Duplex, credentials: Credentials): Promise<CrewClient> {
    const client = new CrewClient(socket);
    let isOverdue = false;
    const deadline = clock.after(HANDSHAKE_TIMEOUT_MS, () => {
      isOverdue = true;
      client.close();
    });
    try {
      const supported = { min: PROTOCOL_VERSION, max: PROTOCOL_VERSION };
      client.session = await client.call('initialize', { ...credentials, supported });
      return client;
    } catch (error) {
      client.close();
      if (!isOverdue) throw error;
      throw new CrewError(
        `the daemon is there, but has not answered for ${HANDSHAKE_TIMEOUT_MS / 1000} s`,
        `It may be suspended. Its pid is in runtime.lock: \`kill -CONT\` resumes it, and \`kill -9\` ends it and keeps its workers.`,
        { code: 'daemon_unresponsive' },
      );
    } finally {
      deadline.cancel();
    }
  }

  async call<Method extends MethodName>(method: Method, params: Params<Method>): Promise<Result<Method>> {
    if (this.socket.destroyed) throw new DisconnectedError(false);
    const request: JSONRPCRequest = { jsonrpc: '2.0', id: ++this.lastId, method, params };
    // Refuses an oversized request here. The daemon cannot read its id, so the call would never be answered.
    if (Buffer.byteLength(JSON.stringify(request)) > LIMITS.frameBytes) {
      throw new RpcError(
        'invalid_request',
        `the request is over the limit of ${LIMITS.frameBytes} bytes`,
        'Send less.',
      );
    }
    const response = await this.rpc.requestAdvanced(request);
    if (!response.error) return response.result as Result<Method>;
    const data = response.error.data as ErrorData | undefined;
    if (data === undefined) throw new DisconnectedError(!this.hasRestartNotice && !this.unsent.has(request));
    const mayBeOlder = data.reason === 'method_not_found' && data.code === undefined;
    throw new RpcError(data.reason, response.error.message, mayBeOlder ? OLDER_DAEMON : data.remedy, data);
  }

  /** Passes every event after `afterSequence` to `onEvent`, in order, until the connection ends. */
  async subscribe(afterSequence: number, onEvent: (envelope: Envelope) => void): Promise<void> {
    this.onEvent = onEvent;
    await this.call('events/subscribe', { afterSequence });
  }

  close(): void {
    this.socket.destroy();
  }

  private send(request: JSONRPCRequest): void {
    // Marks a request as unsent only if no other write was queued. Queued writes are joined and fail together, even if
    // the first of them arrived.
    const isAlone = this.socket.writableLength === 0;
    this.socket.write(`${JSON.stringify(request)}\n`, (error) => {
      if (error && isAlone && systemCodeOf(error) === 'EPIPE') this.unsent.add(request);
    });
  }

  private receive(text: string): void {
    let frame: JSONRPCResponse | JSONRPCRequest | undefined;
    try {
      frame = JSON.parse(text) as JSONRPCResponse | JSONRPCRequest;
    } catch {
      frame = undefined;
    }
    if (typeof frame !== 'object' || frame === null) {
      this.close();
    } else if ('method' in frame) {
      if (frame.method === 'events/event') this.onEvent?.(frame.params as Envelope);
    } else if (frame.id === null && (frame.error?.data as ErrorData | undefined)?.reason === 'restarting') {
      this.hasRestartNotice = true;
    } else {
      this.rpc.receive(frame);
    }
  }
}
