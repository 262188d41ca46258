import { existsSync } from 'node:fs';
import type { AdapterConfig, Redacted } from '@crewd/protocol';
import type { KeeperSockets, WorkerProcess } from '@crewd/protocol/keeper';
import type { AdapterManifest } from '@crewd/protocol/plugin';
import { singleton } from 'tsyringe';
import { Database } from '../journal/database.js';
import { Table } from '../journal/table.js';
import { readCatalog } from '../plugins/catalog.js';
import type { PluginPackage, PluginSource } from '../plugins/catalog.js';
import type { LoadedAdapter, StateJson } from '../plugins/loaded-adapter.js';
import { findAdapter, loadAdapter } from '../plugins/plugin-loader.js';
import type { Standing } from '../plugins/standing.js';
import type { FollowedFile } from '../tailing/file-reader.js';

/** How far the evidence has been interpreted. */
export interface Bookmark {
  state: StateJson;
  lastFact: number;
  files: Record<string, FollowedFile>;
  wakeAt: number | null;
}

/** What the host must remember between observations. */
export interface Tally {
  ready: boolean;
  /** Whether some evidence could not be read since the last turn ended. */
  hadUnreadable: boolean;
  /** The names of the tool calls in progress, by call id. */
  tools: Record<string, Redacted>;
  subagents: string[];
  /** The approvals that the vendor still waits on, by the adapter's key. */
  approvals: Record<string, string>;
  /** If Crew's own prompt began the last turn: `View.edits` then, and whether the vendor has since put it back. */
  ownPrompt: { edits: number; isRestored: boolean; messageId?: string } | null;
  /** Whether prompts go through the vendor's channel, which leaves the composer to the person. */
  hasChannel?: boolean;
  /** The message that the vendor has, and has yet to accept or refuse. */
  submittedId?: string;
  /** The approvals for which the vendor draws a dialog, although it usually does not. */
  shownApprovals?: string[];
  /** Set while only subagents keep the turn open. `settleAt` is null until the last of them has ended. */
  heldEnd: { settleAt: number | null } | null;
}

/** A run's latest worker. It is stored before the keeper is spawned, so that no keeper goes unaccounted for. */
export interface LaunchRecord {
  runId: string;
  live: boolean;
  plugin: PluginPackage<AdapterManifest>;
  /** As it was at the launch. A later report does not change what a live worker may do. */
  standing: Standing;
  keeperVersion: number;
  directory: string;
  sockets: KeeperSockets;
  humanRequired: boolean;
  subagents: AdapterConfig['subagents'];
  /** Null if its adapter has no worker tools. */
  scopeHash: string | null;
  timeoutsMs: { inactivity: number; total: number };
  process: WorkerProcess | null;
  bookmark: Bookmark;
  tally: Tally;
}

/** The code that wrote its state, even if the config or `plugin add` has since named other. */
export function adapterOf({ plugin }: LaunchRecord, sources: readonly PluginSource[]): Promise<LoadedAdapter> {
  const moved = existsSync(plugin.directory) ? undefined : findAdapter(readCatalog(sources), plugin.manifest.name);
  return loadAdapter(moved ?? plugin);
}

@singleton()
export class Launches {
  private readonly table: Table<LaunchRecord>;

  constructor(database: Database) {
    this.table = new Table(database, 'launches');
  }

  live(): LaunchRecord[] {
    return this.table.all({ 'live = ?': true });
  }

  find(runId: string): LaunchRecord | undefined {
    return this.table.find(runId);
  }

  findByDirectory(directory: string): LaunchRecord | undefined {
    return this.table.last({ "record ->> 'directory' = ?": directory });
  }

  isLive(runId: string): boolean {
    return this.table.find(runId)?.live ?? false;
  }

  /** Only inside a journal change, together with the events that brought the record this far. */
  save(record: LaunchRecord): void {
    this.table.put(record.runId, record);
  }
}
