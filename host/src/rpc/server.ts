import { EventEmitter } from 'node:events';
import { createServer } from 'node:net';
import type { Server, Socket } from 'node:net';
import { singleton } from 'tsyringe';
import { Log } from '../journal/log.js';
import { peerOf } from '../system/libc.js';
import { listenPrivately } from '../system/private-files.js';
import { Connection } from './connection.js';
import { Router } from './router.js';

/** Well inside the descriptor limit that Node raises itself to, so that workers can still be started. */
const MAX_CONNECTIONS = 2_000;

/** Accepts this user's connections on the daemon's socket. Emits `change` when one comes or goes. */
@singleton()
export class RpcServer extends EventEmitter<{ change: [] }> {
  socketPath: string = '';
  private readonly server: Server = createServer({ allowHalfOpen: true }, (socket) => this.accept(socket));
  private readonly connections = new Set<Connection>();
  private isAccepting: boolean = true;

  constructor(
    private readonly router: Router,
    private readonly log: Log,
  ) {
    super();
    this.server.maxConnections = MAX_CONNECTIONS;
  }

  get connectionCount(): number {
    return this.connections.size;
  }

  isLeaderConnected(instanceId: string): boolean {
    return [...this.connections].some(({ caller }) => caller?.role === 'leader' && caller.instanceId === instanceId);
  }

  async listen(socketPath: string): Promise<void> {
    this.socketPath = socketPath;
    await listenPrivately(this.server, socketPath);
    this.server.on('error', (error) => this.log.failure('accept_failed', error));
  }

  /** The socket file stays, because its going tells `crewd stop` that the journal is closed. */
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
    this.emit('change');
    connection.gone.addEventListener('abort', () => {
      this.connections.delete(connection);
      this.emit('change');
    });
  }
}
