import type { Action, ScreenReading } from './plugin/descriptions.js';
import type { Evidence, Screen } from './plugin/evidence.js';

/** The diagnostics channel on which conformance listens in. It is no part of the plugin contract. */
export const WORKER_TRACE_CHANNEL = 'crewd:worker';

/** What passed between the daemon and a worker, unredacted, in the order in which the daemon met it. */
export type WorkerTrace =
  | {
      kind: 'evidence';
      evidence: Evidence;
      /** The same for evidence that a restarted daemon reads again. */
      place: string;
      file?: { path: string; format: 'transcript' | 'status' };
    }
  | { kind: 'screen'; screen: Screen; reading: ScreenReading }
  | { kind: 'action'; action: Action; screen: Screen }
  | { kind: 'call'; method: string; params: unknown }
  | { kind: 'stop' };

/** `directory` is the launch's own. */
export type WorkerTraceMessage = WorkerTrace & { directory: string };
