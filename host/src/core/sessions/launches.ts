import { existsSync } from 'node:fs';
import type { AdapterConfig, Redacted } from '@crewd/protocol';
import type { KeeperSockets, WorkerProcess } from '@crewd/protocol/keeper';
import type { AdapterManifest } from '@crewd/protocol/plugin';
import type { FollowedFile } from '../../system/file-reader.js';
import { service } from '../../system/injection.js';
import { Records } from '../journal/records.js';
import { BY_ID } from '../journal/table.js';
import type { TableSpec } from '../journal/table.js';
import type { EffectiveCapabilities } from '../plugins/capabilities.js';
import { readCatalog } from '../plugins/catalog.js';
import type { PluginPackage, PluginSource } from '../plugins/catalog.js';
import type { LoadedAdapter, StateJson } from '../plugins/loaded-adapter.js';
import { findAdapter, loadAdapter } from '../plugins/plugin-loader.js';
import { Hooks } from '../hooks.js';
import type { RemoteWorker } from '../hooks.js';

/** How far the evidence has been interpreted. */
export interface EvidenceProgress {
  state: StateJson;
  lastFact: number;
  files: Record<string, FollowedFile>;
  wakeAt: number | null;
}

/** What the host must remember between observations. */
export interface TurnTracking {
  ready: boolean;
  /** Whether some evidence could not be read since the last turn ended. */
  hadUnreadable: boolean;
  /** The adapter's latest error, unless the worker has said something since. */
  pluginFailure?: Redacted;
  /** The names of the tool calls in progress, by call id. */
  tools: Record<string, Redacted>;
  subagents: string[];
  /** The approvals that the vendor still waits on, by the adapter's key. */
  approvals: Record<string, string>;
  /**
   * Set if Crew's own prompt began the last turn. Holds `View.edits` at that time, and whether the vendor has put the
   * prompt back in the composer.
   */
  ownPrompt: { edits: number; isRestored: boolean; messageId?: string } | null;
  /** Whether prompts go through the vendor's channel, which leaves the composer to the person. */
  hasChannel?: boolean;
  /** The id of the message that the vendor has received, and has yet to accept or refuse. */
  submittedId?: string;
  /** The approvals for which the vendor draws a dialog, although it usually does not. */
  shownApprovals?: string[];
  /** The hash of each open request that may be approved with `always`, by its approval's id. */
  requestHashes?: Record<string, string>;
  /** The keys of the requests that the vendor is to make again, with their details. */
  wantedInFull?: string[];
  /** Set while only subagents keep the turn open. `settleAt` is null until the last of them has ended. */
  heldEnd: { settleAt: number | null } | null;
}

/** A run's latest worker. It is stored before the keeper is spawned, so that no keeper goes unaccounted for. */
export interface LaunchRecord {
  runId: string;
  live: boolean;
  plugin: PluginPackage<AdapterManifest>;
  /** The capabilities at the time of the launch. A later report does not change what a live worker may do. */
  effective: EffectiveCapabilities;
  keeperVersion: number;
  directory: string;
  sockets: KeeperSockets;
  humanRequired: boolean;
  /** `approvals.allow` at the time of the launch, so that a worker gains nothing by editing a config. */
  allowRules?: Redacted[];
  subagents: AdapterConfig['subagents'];
  /** The hash of the worker's scope token. Null if the worker has no worker tools. */
  scopeHash: string | null;
  timeoutsMs: { inactivity: number; total: number };
  process: WorkerProcess | null;
  progress: EvidenceProgress;
  tracking: TurnTracking;
}

/** Loads the version of the plugin that launched a worker, even if another has been installed since. */
export function adapterOf({ plugin }: LaunchRecord, sources: readonly PluginSource[]): Promise<LoadedAdapter> {
  const isThere = existsSync(plugin.directory) && existsSync(plugin.base?.directory ?? plugin.directory);
  const moved = isThere ? undefined : findAdapter(readCatalog(sources), plugin.manifest.name);
  return loadAdapter(moved ?? plugin);
}

/** A launch under the keys that the released format gives it. */
interface StoredLaunch extends Omit<LaunchRecord, 'effective' | 'progress' | 'tracking'> {
  standing: EffectiveCapabilities;
  bookmark: EvidenceProgress;
  tally: TurnTracking;
}

function fromStored({ standing, bookmark, tally, ...rest }: StoredLaunch): LaunchRecord {
  return { ...rest, effective: standing, progress: bookmark, tracking: tally };
}

export const LAUNCHES: TableSpec<StoredLaunch, Pick<LaunchRecord, 'live' | 'directory'>> = {
  name: 'launches',
  columns: { live: 'live', directory: "record ->> 'directory'" },
  rowsOfRun: BY_ID,
  isDerived: false,
};

@service()
export class Launches {
  private readonly table = this.records.table(LAUNCHES);

  constructor(
    private readonly records: Records,
    private readonly hooks: Hooks,
  ) {}

  live(): LaunchRecord[] {
    return this.table.all({ live: true }).map(fromStored);
  }

  find(runId: string): LaunchRecord | undefined {
    const stored = this.table.find(runId);
    return stored && fromStored(stored);
  }

  findByDirectory(directory: string): LaunchRecord | undefined {
    const stored = this.table.last({ directory });
    return stored && fromStored(stored);
  }

  isLive(runId: string): boolean {
    return this.table.find(runId)?.live ?? this.remote(runId)?.isLive ?? false;
  }

  /** What a run's latest worker could do, on whatever machine. */
  effectiveOf(runId: string): EffectiveCapabilities | undefined {
    return this.table.find(runId)?.standing ?? this.remote(runId)?.effective;
  }

  remote(runId: string): RemoteWorker | undefined {
    return this.hooks.call('remoteWorker', runId)[0];
  }

  /** Stores a launch. Call it only inside a change, together with the events that brought the record this far. */
  save({ effective, progress, tracking, ...rest }: LaunchRecord): void {
    this.table.put(rest.runId, { ...rest, standing: effective, bookmark: progress, tally: tracking });
  }
}
