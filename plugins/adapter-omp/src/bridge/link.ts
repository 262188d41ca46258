import { randomUUID } from 'node:crypto';
import type { Bridge, ConnectBridge } from '@crewd/protocol/plugin';
import type { Order, Report } from '../messages.js';

/** The reason for refusing a tool call, or undefined to let it run. */
type Refusal = string | undefined;

/** The bridge's connection to the keeper, which the main agent and its subagents share. */
export class Link {
  onOrder: (order: Order) => void = () => undefined;
  private readonly bridge: Bridge<Report>;
  private isClosed: boolean = false;
  private readonly asks = new Map<string, { agent: string | null; answer(refusal: Refusal): void }>();

  constructor(connect: ConnectBridge<Report, Order>, socket: string) {
    this.bridge = connect(socket, (order) => this.receive(order));
    void this.bridge.closed.then(() => {
      this.isClosed = true;
      this.withdraw(() => true);
    });
  }

  report(report: Report): void {
    this.bridge.send(report);
  }

  /** Waits for a decision. Without one, nothing is allowed. */
  ask(agent: string | null, name: string, input: unknown): Promise<Refusal> {
    if (this.isClosed) return Promise.resolve('Nobody is there to approve this.');
    const key = randomUUID();
    this.report({ agent, event: 'asked', key, name, input: JSON.stringify(input) });
    return new Promise((answer) => this.asks.set(key, { agent, answer }));
  }

  withdraw(isOf: (agent: string | null) => boolean): void {
    for (const [key, { agent }] of this.asks) {
      if (!isOf(agent)) continue;
      this.settle(key, 'The request for approval was withdrawn.');
      this.report({ agent, event: 'withdrawn', key });
    }
  }

  private settle(key: string, refusal: Refusal): void {
    this.asks.get(key)?.answer(refusal);
    this.asks.delete(key);
  }

  private receive(order: Order): void {
    if (order.order === 'decide') this.settle(order.key, order.decision === 'approve' ? undefined : order.reason);
    else this.onOrder(order);
  }
}
