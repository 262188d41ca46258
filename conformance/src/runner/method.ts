import type { Scenario } from '../scenarios/scenario.js';
import type { Candidate, Installation } from '../stage/candidate.js';

export interface Setting {
  installation: Installation;
  candidate: Candidate;
  /** Aborts when the user has had enough. */
  signal: AbortSignal;
}

/** One of the ways to run scenarios, for one adapter. */
export interface Method {
  /** The vendor's version. Rejects with a `Skip` if no scenario can run. */
  prepare(): Promise<string | null>;
  /** Resolves with what the scenario showed. */
  attempt(scenario: Scenario): Promise<string>;
  dispose(): Promise<void>;
}
