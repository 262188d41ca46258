import { clock } from '../clock.js';
import { RpcError } from '../errors.js';
import type { Envelope } from '../schemas/events.js';
import type { MethodName, Params, Result } from '../schemas/methods/index.js';
import { DisconnectedError, isRestarting, missedDaemon } from './client.js';
import type { CrewClient } from './client.js';

/** The limit on retries of one call. If the daemon dies on every attempt, the call is probably what kills it. */
const MAX_RECONNECTS_PER_CALL = 10;
/** A daemon that lives this long after a call was not killed by the call, so the retry count is reset. */
const SURVIVED_MS = 5_000;

/** A client that outlives its daemon: it connects again when needed, and resubscribes with no gap or repeat. */
export class ResilientClient {
  private readonly open: () => Promise<CrewClient>;
  private current: Promise<CrewClient> | undefined;
  private isClosed: boolean = false;
  private subscription: { after: number; onEvent: (envelope: Envelope) => void } | undefined;

  constructor(open: () => Promise<CrewClient>) {
    this.open = open;
  }

  connection(): Promise<CrewClient> {
    if (this.isClosed) return Promise.reject(new DisconnectedError());
    return (this.current ??= this.connect());
  }

  /** Makes a call that takes effect at most once. It is resent only if it is known to have changed nothing. */
  call<Method extends MethodName>(method: Method, params: Params<Method>): Promise<Result<Method>> {
    return this.callWithRetries(method, () => params, missedDaemon);
  }

  /** Sends the call again whenever the connection is lost, so use it only where a repeat is harmless. */
  callUntilAnswered<Method extends MethodName>(method: Method, params: () => Params<Method>): Promise<Result<Method>> {
    return this.callWithRetries(method, params, (error) => error instanceof DisconnectedError || isRestarting(error));
  }

  /**
   * Subscribes to events. After a lost connection they resume with the next call, except for any that `retention/clean`
   * has deleted.
   */
  async subscribe(afterSequence: number, onEvent: (envelope: Envelope) => void): Promise<void> {
    const client = await this.connection();
    this.subscription = { after: afterSequence, onEvent };
    await this.resubscribe(client);
  }

  /** Closes the client permanently. A pending call fails, and does not reconnect. */
  async close(): Promise<void> {
    this.isClosed = true;
    const client = await this.current?.catch(() => undefined);
    client?.close();
  }

  private async callWithRetries<Method extends MethodName>(
    method: Method,
    params: () => Params<Method>,
    mayRepeat: (error: unknown) => boolean,
  ): Promise<Result<Method>> {
    for (let reconnects = 0; ; reconnects++) {
      const [client, sentAt] = [await this.connection(), clock.now()];
      try {
        return await client.call(method, params());
      } catch (error) {
        if (clock.now() - sentAt > SURVIVED_MS) reconnects = 0;
        if (!mayRepeat(error) || reconnects === MAX_RECONNECTS_PER_CALL) throw error;
        await client.closed;
      }
    }
  }

  private async connect(): Promise<CrewClient> {
    try {
      const client = await this.open();
      void client.closed.then(() => (this.current = undefined));
      await this.resubscribe(client);
      return client;
    } catch (error) {
      this.current = undefined;
      throw error;
    }
  }

  private async resubscribe(client: CrewClient, from?: number): Promise<void> {
    const { subscription } = this;
    if (!subscription) return;
    try {
      await client.subscribe(from ?? subscription.after, (envelope) => {
        if (envelope.sequence <= subscription.after) return;
        subscription.after = envelope.sequence;
        subscription.onEvent(envelope);
      });
    } catch (error) {
      if (error instanceof DisconnectedError || isRestarting(error)) return;
      if (!(error instanceof RpcError) || error.data.reason !== 'sequence_pruned') throw error;
      // Replays from the start, because runs that were kept may have events in the pruned range.
      await this.resubscribe(client, 0);
    }
  }
}
