import { setTimeout as sleep } from 'node:timers/promises';
import { isFinal } from '@crewd/protocol';
import type { Config, EventType, Run } from '@crewd/protocol';
import type { DisplayManifest, OpenedPane } from '@crewd/protocol/plugin';
import { singleton } from 'tsyringe';
import { Database } from '../journal/database.js';
import { Journal } from '../journal/journal.js';
import { Log } from '../journal/log.js';
import { Records } from '../journal/records.js';
import { Table } from '../journal/table.js';
import { Launches } from '../launching/launches.js';
import type { PluginPackage } from '../plugins/catalog.js';
import { loadDisplay } from '../plugins/plugin-loader.js';
import { RunEditors } from '../runs/run-editor.js';
import { SerialTask } from '../system/serial-task.js';
import { paneStatusOf } from './pane-status.js';

const CHANGES_A_PANE: EventType[] = ['runEvent', 'runAttentionEvent', 'adapterProcessEvent', 'displayEvent'];
/** A viewer leaves its socket a moment before its pane is gone. */
const CLOSING_MS = 500;

/** An open pane, as a later daemon needs it. */
export interface PaneRecord {
  runId: string;
  plugin: PluginPackage<DisplayManifest>;
  pane: OpenedPane;
  closeOnExit: Config['display']['closeOnExit'];
}

interface Following {
  task: SerialTask;
  viewers: number;
  shown?: string;
  notifiedSince?: string;
}

/** A waiting run whose worker was stopped has not failed, and gets a new pane when it resumes. */
function shouldClose({ closeOnExit }: PaneRecord, { state }: Run): boolean {
  return closeOnExit === 'always' || (closeOnExit === 'onSuccess' && (state === 'succeeded' || !isFinal(state)));
}

/** Keeps each open pane in step with its run: its status, its notifications and its end. */
@singleton()
export class PaneFollower {
  private readonly panes: Table<PaneRecord>;
  private readonly following = new Map<string, Following>();

  constructor(
    database: Database,
    journal: Journal,
    private readonly records: Records,
    private readonly editors: RunEditors,
    private readonly launches: Launches,
    private readonly log: Log,
  ) {
    this.panes = new Table(database, 'panes');
    journal.onCommit((envelopes) => {
      for (const { runId, event } of envelopes)
        if (runId && CHANGES_A_PANE.includes(event.type)) void this.follow(runId);
    });
  }

  /** Only inside the change that journals the pane. */
  remember(record: PaneRecord): void {
    this.panes.put(record.runId, record);
    const following = this.following.get(record.runId);
    if (following) following.shown = undefined;
  }

  /** Catches up with the panes of an earlier daemon. */
  followAll(): void {
    for (const { runId } of this.panes.all({})) void this.follow(runId);
  }

  /** Resolves once the run's record of its pane is true. */
  async follow(runId: string): Promise<void> {
    if (!this.panes.find(runId)) return;
    const following: Following = this.following.get(runId) ?? {
      viewers: 0,
      task: new SerialTask(
        () => this.update(runId, following),
        (error) => this.log.failure('pane_failed', error),
      ),
    };
    this.following.set(runId, following);
    await following.task.run();
  }

  /** A viewer that leaves may be a pane that a person has closed. */
  noteViewers(runId: string, viewers: number): void {
    const following = this.following.get(runId);
    if (!following) return;
    if (viewers < following.viewers)
      void sleep(CLOSING_MS, undefined, { ref: false }).then(() => following.task.request());
    following.viewers = viewers;
  }

  async idle(): Promise<void> {
    await Promise.all([...this.following.values()].map(({ task }) => task.run()));
  }

  private async update(runId: string, following: Following): Promise<void> {
    const record = this.panes.find(runId);
    if (!record) return;
    const [run, isLive] = [this.records.runs.get(runId), this.launches.isLive(runId)];
    const { pane, plugin } = record;
    let isOpen = true;
    try {
      const display = await loadDisplay(plugin);
      isOpen = await display.isOpen(pane);
      if (isOpen && !isLive && shouldClose(record, run)) return await display.close(pane);
      const status = paneStatusOf(run, isLive);
      if (!isOpen || JSON.stringify([status, run.attention?.since]) === following.shown) return;
      following.shown = JSON.stringify([status, run.attention?.since]);
      const { capabilities } = plugin.manifest;
      if (capabilities.status) await display.tell('showStatus', pane, status);
      if (!capabilities.notify || !run.attention || run.attention.since === following.notifiedSince) return;
      following.notifiedSince = run.attention.since;
      await display.tell('notify', pane, status);
    } finally {
      if (!isOpen || !isLive) await this.forget(record);
    }
  }

  private forget({ runId, pane }: PaneRecord): Promise<void> {
    return this.editors.commit(runId, (editor) => {
      // A newer pane may have taken its place meanwhile.
      if (this.panes.find(runId)?.pane.paneRef !== pane.paneRef) return;
      this.panes.delete(runId);
      this.following.delete(runId);
      editor.detachPane();
    });
  }
}
