import type { ScreenReading } from '@crewd/protocol/plugin';
import { Clock } from '../../system/clock.js';
import { service } from '../../system/injection.js';
import { Log } from '../journal/log.js';
import { Records } from '../journal/records.js';
import { Redactor } from '../journal/redactor.js';
import { PaneFollower } from '../panes/pane-follower.js';
import type { LoadedAdapter, StateJson } from '../plugins/loaded-adapter.js';
import { RunEditors } from '../runs/run-editor.js';
import { RunWatcher } from '../runs/run-watcher.js';
import type { KeeperClient } from './keeper-client.js';
import { Keepers } from './keepers.js';
import { Launches } from './launches.js';
import type { LaunchRecord } from './launches.js';
import { UsageLedger } from './usage-ledger.js';

/** One worker, as the parts of its session may read it. The `EvidenceReader` alone changes these. */
export interface LiveWorker {
  readonly runId: string;
  readonly adapter: LoadedAdapter;
  readonly keeper: KeeperClient;
  /** The launch as last stored. The object is replaced whenever evidence is journaled. */
  readonly launch: Readonly<LaunchRecord>;
  /** The adapter's latest state, which may be ahead of the stored one. */
  readonly adapterState: StateJson;
  /** How many observations this daemon has had, including pieces of text that are not stored yet. */
  readonly observationCount: number;
  /** Whether prompts go through the vendor's channel. */
  readonly hasChannel: boolean;
  readScreen(): ScreenReading;
}

/** The services that every session uses. */
@service()
export class SessionServices {
  constructor(
    readonly records: Records,
    readonly editors: RunEditors,
    readonly redactor: Redactor,
    readonly launches: Launches,
    readonly usage: UsageLedger,
    readonly watcher: RunWatcher,
    readonly panes: PaneFollower,
    readonly keepers: Keepers,
    readonly clock: Clock,
    readonly log: Log,
  ) {}
}
