import type { Role } from '@crewd/protocol';
import { service } from '../../system/injection.js';

/** Whoever asks for something: a client, or a part of the daemon that acts for one. Use cases take this. */
export interface Actor {
  role: Role;
  /** A client's `instanceId`. */
  id: string;
}

/** One launch of one run's worker. */
export interface Scope {
  runId: string;
  scopeHash: string;
}

/** An actor that calls a method, with what its connection adds. A call from inside the daemon has none of that. */
export interface Caller extends Actor {
  /** Set for the role `workerMcp`. */
  scope?: Scope;
  /** Aborts when nobody waits for the answer any more. */
  gone?: AbortSignal;
  stream?: {
    /** Where a subscription starts unless it says otherwise. */
    lastSequence: number;
    /** Sends whole frames, and resolves when the connection can take more. */
    push(frames: string): Promise<void>;
  };
}

/** Knows which leaders are connected. */
@service()
export class ConnectedLeaders {
  private readonly connections = new Set<Actor>();

  /** Counts an actor, if it is a leader, until the signal aborts. */
  add(actor: Actor, gone: AbortSignal): void {
    if (actor.role !== 'leader' || gone.aborted) return;
    this.connections.add(actor);
    gone.addEventListener('abort', () => this.connections.delete(actor));
  }

  has(id: string): boolean {
    return [...this.connections].some((leader) => leader.id === id);
  }
}
