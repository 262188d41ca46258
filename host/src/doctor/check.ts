import { CrewError } from '@crewd/protocol';
import type { RuntimePaths } from '@crewd/protocol';
import type { Settings } from '../config/settings.js';

export interface Patient {
  paths: RuntimePaths;
  env: Record<string, string>;
  /** Throws why they cannot be used. */
  settings: () => Settings;
}

/** Resolves with what it found, and rejects with the fault and its remedy. */
export type Check = (patient: Patient) => string | Promise<string>;

export function demand(holds: unknown, fault: string, remedy: string): asserts holds {
  if (!holds) throw new CrewError(fault, remedy);
}
