import type { Envelope, RunRow } from '@crewd/protocol';
import type { AdapterManifest } from '@crewd/protocol/plugin';

/** The response of `/api/state`. It is not a public contract: the page and its daemon always share one version. */
export interface Snapshot {
  repository: string;
  /** The sequence number of the last event that `runs` reflects. */
  sequence: number;
  runs: RunRow[];
  recent: Envelope[];
  /** Each adapter's icon, keyed by its name and by each alias. */
  marks: Record<string, AdapterManifest['mark']>;
}

/** What `/api/runs/ID/diff` answers: a patch, or why there is none. */
export type Diff = { patch: string } | { reason: string };
