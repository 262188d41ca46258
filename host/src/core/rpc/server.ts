import { createServer } from 'node:net';
import type { Server, Socket } from 'node:net';
import { service } from '../../system/injection.js';
import { peerOf } from '../../system/libc.js';
import { listenPrivately } from '../../system/private-files.js';
import { Jobs } from '../jobs.js';
import { Log } from '../journal/log.js';
import { Connection } from './connection.js';
import { Router } from './router.js';

/** Well below the descriptor limit that Node raises itself to, so that workers can still be started. */
const MAX_CONNECTIONS = 2_000;

/** Accepts this user's connections on the daemon's socket. */
@service()
export class RpcServer {
  socketPath: string = '';
  private readonly server: Server = createServer({ allowHalfOpen: true }, (socket) => this.accept(socket));
  private readonly connections = new Set<Connection>();
  private isAccepting: boolean = true;

  constructor(
    private readonly router: Router,
    private readonly jobs: Jobs,
    private readonly log: Log,
  ) {
    this.server.maxConnections = MAX_CONNECTIONS;
  }

  get connectionCount(): number {
    return this.connections.size;
  }

  async listen(socketPath: string): Promise<void> {
    this.socketPath = socketPath;
    await listenPrivately(this.server, socketPath);
    this.server.on('error', (error) => this.log.failure('accept_failed', error));
  }

  /** Drops new connections, but keeps the socket file. Its removal tells `crewd stop` that the journal is closed. */
  stopAccepting(): void {
    this.isAccepting = false;
  }

  closeConnections(): void {
    const refusal = this.router.refusalOfUnanswered();
    for (const connection of this.connections) connection.close(refusal);
  }

  removeSocket(): void {
    this.server.close();
  }

  private accept(socket: Socket): void {
    const peer = peerOf(socket);
    if (!this.isAccepting || peer?.uid !== process.getuid!()) {
      if (this.isAccepting) this.log.write('warning', 'peer_refused', `dropped a peer with uid ${peer?.uid}`);
      socket.destroy();
      return;
    }
    const connection = new Connection(socket, peer.pid, (request, from) => this.router.dispatch(request, from));
    this.connections.add(connection);
    connection.gone.addEventListener('abort', () => this.connections.delete(connection));
    connection.gone.addEventListener('abort', this.jobs.hold());
  }
}
