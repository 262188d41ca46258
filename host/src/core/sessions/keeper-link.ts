import type { Socket } from 'node:net';
import { withinTime } from '@crewd/protocol';
import { openChannel } from '@crewd/protocol/keeper';
import type { KeeperNotices, KeeperRequests } from '@crewd/protocol/keeper';
import type { JSONRPCServerAndClient } from 'json-rpc-2.0';

/** The deadline for a call. A keeper answers in milliseconds, and a frozen one must not hold up the daemon. */
const CALL_TIMEOUT_MS = 20_000;

/** The daemon's connection to one keeper. */
export interface KeeperLink {
  readonly closed: Promise<void>;
  readonly isClosed: boolean;
  call<Name extends keyof KeeperRequests>(
    name: Name,
    ...params: Parameters<KeeperRequests[Name]>
  ): Promise<ReturnType<KeeperRequests[Name]>>;
  /** Sends a request without waiting for an answer. If the request is lost, the next adoption makes up for it. */
  tell<Name extends 'acknowledge' | 'forget'>(name: Name, ...params: Parameters<KeeperRequests[Name]>): void;
  on<Name extends keyof KeeperNotices>(name: Name, listener: (notice: KeeperNotices[Name]) => void): void;
  close(): void;
}

export class SocketLink implements KeeperLink {
  readonly closed: Promise<void>;
  private readonly channel: JSONRPCServerAndClient;

  constructor(private readonly socket: Socket) {
    this.channel = openChannel(socket);
    this.closed = new Promise((resolve) => socket.once('close', () => resolve()));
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
