import { inWords, isFinal, statusOf } from '@crewd/protocol';
import type { Config, EventType, Run } from '@crewd/protocol';
import type { DisplayManifest, OpenedPane, PaneStatus } from '@crewd/protocol/plugin';
import { Clock } from '../../system/clock.js';
import { SerialTask } from '../../system/concurrency.js';
import { service } from '../../system/injection.js';
import { shortId } from '../../system/text.js';
import type { Service } from '../feature.js';
import { Journal } from '../journal/journal.js';
import { Log } from '../journal/log.js';
import { Records } from '../journal/records.js';
import { BY_ID } from '../journal/table.js';
import type { TableSpec } from '../journal/table.js';
import type { PluginPackage } from '../plugins/catalog.js';
import { loadDisplay } from '../plugins/plugin-loader.js';
import { RunEditors } from '../runs/run-editor.js';
import { Launches } from '../sessions/launches.js';

const CHANGES_A_PANE: EventType[] = ['runEvent', 'runAttentionEvent', 'adapterProcessEvent', 'displayEvent'];
/** The wait before checking a pane whose viewer has left. The viewer disconnects a moment before the pane is gone. */
const CLOSING_MS = 500;
/** How long a stopping daemon waits for the displays. */
const LAST_UPDATE_MS = 2_000;

/** An open pane, as a later daemon needs it. */
export interface PaneRecord {
  runId: string;
  plugin: PluginPackage<DisplayManifest>;
  pane: OpenedPane;
  closeOnExit: Config['display']['closeOnExit'];
}

export const PANES: TableSpec<PaneRecord> = { name: 'panes', columns: {}, rowsOfRun: BY_ID, isDerived: false };

interface FollowedPane {
  task: SerialTask;
  viewers: number;
  shown?: string;
  notifiedSince?: string;
}

/**
 * Whether to close the pane of a worker that has exited. A waiting run has not failed, and gets a new pane when it
 * resumes.
 */
function shouldClose({ closeOnExit }: PaneRecord, { state }: Run): boolean {
  return closeOnExit === 'always' || (closeOnExit === 'onSuccess' && (state === 'succeeded' || !isFinal(state)));
}

/** Keeps each open pane in step with its run: its status, its notifications and its end. */
@service()
export class PaneFollower implements Service {
  private readonly panes = this.records.table(PANES);
  private readonly following = new Map<string, FollowedPane>();

  constructor(
    private readonly journal: Journal,
    private readonly clock: Clock,
    private readonly records: Records,
    private readonly editors: RunEditors,
    private readonly launches: Launches,
    private readonly log: Log,
  ) {}

  register(): void {
    this.journal.onCommit((envelopes) => {
      for (const { runId, event } of envelopes)
        if (runId && CHANGES_A_PANE.includes(event.type)) void this.follow(runId);
    });
  }

  /** Stores an open pane. Call it only inside the change that journals the pane. */
  remember(record: PaneRecord): void {
    this.panes.put(record.runId, record);
    const following = this.following.get(record.runId);
    if (following) following.shown = undefined;
  }

  /** Catches up with the panes of an earlier daemon. */
  start(): void {
    for (const { runId } of this.panes.all()) void this.follow(runId);
  }

  /** Updates a run's pane. Resolves once the run's record says correctly whether the pane is open. */
  async follow(runId: string): Promise<void> {
    if (!this.panes.find(runId)) return;
    const following: FollowedPane = this.following.get(runId) ?? {
      viewers: 0,
      task: new SerialTask(
        () => this.update(runId, following),
        (error) => this.log.failure('pane_failed', error),
      ),
    };
    this.following.set(runId, following);
    await following.task.run();
  }

  /** Checks the pane again when a viewer leaves, since a person may have closed it. */
  noteViewers(runId: string, viewers: number): void {
    const following = this.following.get(runId);
    if (!following) return;
    if (viewers < following.viewers) this.clock.after(CLOSING_MS, () => following.task.request()).unref();
    following.viewers = viewers;
  }

  /** Lets each pane show how its run has ended. */
  async drain(): Promise<void> {
    await this.clock.waitAtMost(
      LAST_UPDATE_MS,
      Promise.all([...this.following.values()].map(({ task }) => task.run())),
    );
  }

  private async update(runId: string, following: FollowedPane): Promise<void> {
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

export function paneStatusOf(run: Run, isLive: boolean): PaneStatus {
  const { runId, adapter, state, attention } = run;
  const status = attention ? `needs you: ${inWords(attention.kind)}` : statusOf(run);
  const title = `${adapter} ${run.name ?? shortId(runId)} ${status}${run.title ? ` - ${run.title}` : ''}`;
  // Released displays know a closed list of kinds.
  const kind = attention?.kind === 'refused' ? 'stalled' : (attention?.kind ?? null);
  return { runId, adapter, state, attention: kind, title, isLive };
}
