// What the page's routes answer. It is not a public contract: the page and its server always share one version.
import type { Envelope, InboxItem, Landing, Plan, Result } from '@crewd/protocol';
import type { AdapterManifest } from '@crewd/protocol/plugin';

type Summary = Result<'run/overview'>['runs'][number];
export type Row = Summary & Required<Pick<Summary, 'details'>>;
export type Adapters = Pick<AdapterManifest, 'name' | 'mark'>[];

export interface RepositoryInfo {
  id: string;
  path: string;
  /** `silent`: its daemon is there, and does not answer. */
  daemon: 'live' | 'stopped' | 'silent';
}

/** The response of `/api/hello`. The event stream repeats it. */
export interface Hello {
  canAct: boolean;
  repositories: RepositoryInfo[];
}

/** The response of `/api/state`. If that names tasks, it has only their runs, and neither of the last two keys. */
export interface Snapshot {
  runs: Row[];
  inbox: InboxItem[];
  plans: Plan[];
  /** Those that have not ended. */
  landings: Landing[];
  recent?: Envelope[];
  adapters?: Adapters;
}
