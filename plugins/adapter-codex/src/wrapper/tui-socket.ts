import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import type { Server } from 'node:http';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { WebSocketServer } from 'ws';

/** Leaves room for the socket's own name within the 103 bytes that macOS allows. */
const MAX_TMPDIR_BYTES = 75;

/** The WebSocket that the TUI takes for its app-server, in a directory that only the user can enter. */
export class TuiSocket {
  readonly path: string;
  onMessage: (text: string) => void = () => undefined;
  private readonly http: Server = createServer();
  private readonly sockets = new WebSocketServer({ noServer: true });

  private constructor() {
    const parent = Buffer.byteLength(tmpdir()) <= MAX_TMPDIR_BYTES ? tmpdir() : '/tmp';
    this.path = join(mkdtempSync(join(parent, 'crew-codex-')), 'socket');
    this.http.on('upgrade', (request, stream, head) =>
      this.sockets.handleUpgrade(request, stream, head, (socket) => {
        this.close();
        socket.on('error', () => socket.terminate());
        socket.on('message', (data: Buffer) => this.onMessage(data.toString()));
      }),
    );
  }

  static async listen(): Promise<TuiSocket> {
    const socket = new TuiSocket();
    await once(socket.http.listen(socket.path), 'listening');
    return socket;
  }

  send(text: string): void {
    for (const socket of this.sockets.clients) socket.send(text);
  }

  /** Takes no further client: a command of the model's could otherwise reach the server, which has no sandbox. */
  close(): void {
    this.http.close();
    rmSync(dirname(this.path), { recursive: true, force: true });
  }
}
