import type { Envelope, RunRow } from '@crewd/protocol';
import type { AdapterManifest } from '@crewd/protocol/plugin';

/** What `/api/state` answers. The page and its daemon are always of one version, so this is no public contract. */
export interface Snapshot {
  repository: string;
  /** The last event that `runs` reflects. */
  sequence: number;
  runs: RunRow[];
  recent: Envelope[];
  /** By every name of an adapter. */
  marks: Record<string, AdapterManifest['mark']>;
}

/** What `/api/runs/ID/diff` answers: a patch, or why there is none. */
export type Diff = { patch: string } | { reason: string };
