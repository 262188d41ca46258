import type { Role } from '@crewd/protocol';

/** One launch of one run's worker. */
export interface Scope {
  runId: string;
  scopeHash: string;
}

/** Whoever is at the other end of one initialized connection. */
export interface Caller {
  role: Role;
  instanceId: string;
  /** For the role `workerMcp`. */
  scope?: Scope;
  /** From `initialize`: where a subscription starts unless it says otherwise. */
  lastSequence: number;
  /** Aborts when the connection ends. */
  gone: AbortSignal;
  /** Sends whole frames, and resolves when the connection can take more. */
  push(frames: string): Promise<void>;
}
