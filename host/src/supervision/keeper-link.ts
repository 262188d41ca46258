import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createConnection } from 'node:net';
import type { Socket } from 'node:net';
import { withinTime } from '@crewd/protocol';
import { openChannel, REPLAY_SOCKET_VARIABLE } from '@crewd/protocol/keeper';
import type { KeeperNotices, KeeperRequests } from '@crewd/protocol/keeper';
import type { JSONRPCServerAndClient } from 'json-rpc-2.0';
import { INSTALLATION } from '../system/installation.js';

/** A keeper answers in milliseconds. One that is silent this long is frozen, and must not hold up the daemon. */
const CALL_TIMEOUT_MS = 20_000;

/** The daemon's connection to one keeper. */
export class KeeperLink {
  readonly closed: Promise<void>;
  private readonly channel: JSONRPCServerAndClient;

  private constructor(private readonly socket: Socket) {
    this.channel = openChannel(socket);
    this.closed = new Promise((resolve) => socket.once('close', () => resolve()));
  }

  static async connect(controlSocket: string): Promise<KeeperLink> {
    const socket = createConnection(controlSocket);
    await once(socket, 'connect');
    return new KeeperLink(socket);
  }

  /** Starts a keeper in a session of its own, with none of the daemon's environment, and connects to it. */
  static async spawn(controlSocket: string): Promise<KeeperLink> {
    const replay = process.env[REPLAY_SOCKET_VARIABLE];
    if (replay !== undefined) {
      await once(createConnection(replay).end(controlSocket).resume(), 'close');
      return KeeperLink.connect(controlSocket);
    }
    const { node } = INSTALLATION;
    if (!existsSync(node)) {
      throw new Error(`the daemon's Node, ${node}, is gone, and its PATH has no other: run \`crewd restart\``);
    }
    const child = spawn(node, [INSTALLATION.keeper, controlSocket], {
      cwd: '/',
      // glibc would give each of V8's threads a heap of its own, for 2 MB more.
      env: { MALLOC_ARENA_MAX: '1' },
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    let stderr = '';
    child.stderr.on('data', (chunk: Buffer) => (stderr += chunk.toString()));
    await new Promise<void>((resolve, reject) => {
      child.stdout.once('data', () => resolve());
      child.once('error', reject);
      child.once('close', () => reject(new Error(`the keeper ended: ${/^\w*Error.*/m.exec(stderr)?.[0] ?? stderr}`)));
    });
    child.stdout.destroy();
    child.stderr.destroy();
    child.unref();
    return KeeperLink.connect(controlSocket);
  }

  get isClosed(): boolean {
    return this.socket.destroyed;
  }

  async call<Name extends keyof KeeperRequests>(
    name: Name,
    ...[params]: Parameters<KeeperRequests[Name]>
  ): Promise<ReturnType<KeeperRequests[Name]>> {
    const answer = this.channel.request(name, params) as PromiseLike<ReturnType<KeeperRequests[Name]>>;
    return withinTime(CALL_TIMEOUT_MS, answer, () => {
      throw new Error(`the keeper did not answer within ${CALL_TIMEOUT_MS / 1000} s`);
    });
  }

  /** For a request whose answer does not matter: if it is lost, adoption makes up for it. */
  tell<Name extends 'acknowledge' | 'forget'>(name: Name, ...[params]: Parameters<KeeperRequests[Name]>): void {
    this.channel.notify(name, params);
  }

  on<Name extends keyof KeeperNotices>(name: Name, listener: (notice: KeeperNotices[Name]) => void): void {
    this.channel.addMethod(name, listener);
  }

  close(): void {
    this.socket.destroy();
  }
}
