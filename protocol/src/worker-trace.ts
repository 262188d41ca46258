import type { Action, Observation, ScreenReading } from './plugin/descriptions.js';
import type { Evidence, Screen } from './plugin/evidence.js';

/** The diagnostics channel on which conformance observes workers. It is not part of the plugin contract. */
export const WORKER_TRACE_CHANNEL = 'crewd:worker';

/** One exchange between the daemon and a worker, unredacted. Traces are published in the order of handling. */
export type WorkerTrace =
  | {
      kind: 'evidence';
      evidence: Evidence;
      /** Identifies the evidence. It stays the same when a restarted daemon reads that evidence again. */
      place: string;
      file?: { path: string; format: 'transcript' | 'status' };
    }
  /** What the adapter made of the evidence before it. */
  | { kind: 'interpreted'; state: string; observations: Observation[] }
  | { kind: 'pluginFailed'; detail: string }
  | { kind: 'screen'; screen: Screen; reading: ScreenReading }
  | { kind: 'action'; action: Action; screen: Screen }
  | { kind: 'call'; method: string; params: unknown }
  | { kind: 'stop' };

/** A trace with the directory of the launch that it belongs to. */
export type WorkerTraceMessage = WorkerTrace & { directory: string };
