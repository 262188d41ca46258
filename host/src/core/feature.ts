import { CrewError } from '@crewd/protocol';
import type { Action, Config, InboxItem, RuntimePaths } from '@crewd/protocol';
import { service } from '../system/injection.js';
import type { Constructor } from '../system/injection.js';
import type { Settings } from './config/settings.js';
import type { Projections } from './journal/projection.js';
import type { Records } from './journal/records.js';
import type { TableSpec } from './journal/table.js';
import type { Router } from './rpc/router.js';

export interface CheckContext {
  paths: RuntimePaths;
  env: Record<string, string>;
  /** The paths of the config's layers. */
  files: string[];
  /** The settings as they are written, even if they cannot be used. */
  shown: Settings;
  /** Gives the settings, or throws if they cannot be used. */
  settings: () => Settings;
}

/** One check of `crewd doctor`. It resolves with what it found, or rejects with the fault and its remedy. */
export type Check = (context: CheckContext) => string | Promise<string>;

/** What a failed check means: work cannot be done, something is only not there, or something needs tidying. */
export type Impact = 'stopsWork' | 'absent' | 'untidy';

export class CheckFailure extends CrewError {
  constructor(
    fault: string,
    remedy: string,
    readonly impact: Impact,
  ) {
    super(fault, remedy);
  }
}

export function demand(holds: unknown, fault: string, remedy: string, impact: Impact = 'stopsWork'): asserts holds {
  if (!holds) throw new CheckFailure(fault, remedy, impact);
}

/** How a daemon's life ends. */
export interface ShutdownRequest {
  /** The cause, for the log. */
  why: string;
  /** The command of the daemon that takes the workers over. Without one they are stopped. */
  successor?: readonly string[];
  /** Set if the journal's file is gone: the reason that the stopped runs are given. */
  journalLoss?: string;
}

/** A part of the daemon. Each step is taken for every service before the next begins. */
export interface Service {
  /** Adds its methods, hooks and listeners. It starts no work: a command with no daemon registers services too. */
  register?(router: Router): void;
  /**
   * Runs in the order of the list, before any client is accepted. Core adopts the live workers before any feature
   * starts.
   */
  start?(startup: { isSuccessor: boolean }): void | Promise<void>;
  /** Ends its work, in reverse order. It can still change the records. */
  stop?(ending: ShutdownRequest): void | Promise<void>;
  /** Waits briefly for what follows from the stops, such as notices that runs have ended. All services wait at once. */
  drain?(): Promise<void>;
  /** Runs in reverse order, after the last event. It is synchronous, so that no client's change can come after it. */
  close?(ending: ShutdownRequest): void;
}

/** Something that waits for the leader or the person. */
export interface InboxEntry extends Pick<InboxItem, 'id' | 'kind' | 'runId' | 'since' | 'detail'> {
  actions: Action[];
  /** What it is about, in place of its run's task, name and title. Its `runId` may then be `NIL_ID`. */
  subject?: Pick<InboxItem, 'taskId' | 'name' | 'title' | 'machine'>;
  /** The whole text of a request, where `detail` adds to it or may be cut. */
  fullText?: string;
}

/** What one folder adds to the host. Core describes itself in the same way. */
export interface Feature {
  name: string;
  services?: Constructor<Service>[];
  /**
   * The feature's tables. Retention deletes a run's rows from them, and `crewd audit check --replay` compares them with
   * the events.
   */
  tables?: TableSpec[];
  /** How events update its tables. They run before those of earlier features, and see core's records unchanged. */
  projections?: Projections;
  /** Reads its inbox items off the records. It may be called with no daemon, and then has no config. */
  inboxEntries?(records: Records, config?: Config): InboxEntry[];
  /** Whether this feature sees to another feature's inbox item itself, so that it is not listed. */
  coversInboxEntry?(records: Records, entry: InboxEntry): boolean;
  doctorChecks?(context: CheckContext): Record<string, Check>;
}

/** Injects the list of features, with core first. */
export const FEATURES = Symbol('features');

/** Lets any service end the daemon. */
@service()
export class Shutdown {
  request!: (ending: ShutdownRequest) => void;
  readonly requested = new Promise<ShutdownRequest>((resolve) => (this.request = resolve));
}
