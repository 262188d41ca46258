import type { Guard, KeeperRequests, NumberedFact, View, WorkerProcess } from '@crewd/protocol/keeper';
import type { Action, ScreenReading } from '@crewd/protocol/plugin';
import type { LaunchRecord } from '../launching/launches.js';
import type { LoadedAdapter, StateJson } from '../plugins/loaded-adapter.js';
import type { KeeperLink } from './keeper-link.js';
import { trace } from './trace.js';

type Hello = ReturnType<KeeperRequests['hello']>;

/** What the parts of one session share: the worker as the daemon knows it, and the means to act on it. */
export class LiveWorker {
  readonly runId: string;
  readonly keeper: WorkerProcess;
  readonly process: WorkerProcess;
  /** Facts that have arrived and are not yet interpreted. */
  readonly facts: NumberedFact[] = [];
  /** The exact text of undelivered messages. The keeper has the copy that survives a crash. */
  readonly outbox: Map<string, string>;
  /** The interpreter's latest state, which may be ahead of the stored one. */
  state: StateJson;
  view!: View;
  /** Set once Crew has decided to stop it. What it does from then on changes nothing about its run. */
  isDismissed: boolean = false;
  /** The turn that Crew has interrupted. If only subagents kept it open, the vendor reports no end for that. */
  abandonedTurn: number | undefined;
  private readonly done: Map<string, number>;

  constructor(
    /** As last stored. */
    public record: LaunchRecord,
    readonly adapter: LoadedAdapter,
    readonly link: KeeperLink,
    hello: Hello,
  ) {
    this.runId = record.runId;
    this.keeper = hello.keeper;
    this.process = hello.worker!;
    this.state = record.bookmark.state;
    this.outbox = new Map(Object.entries(hello.outbox));
    this.done = new Map(Object.entries(hello.done));
  }

  get hasChannel(): boolean {
    return this.record.tally.hasChannel === true;
  }

  /** Resolves once the keeper's backlog has arrived. */
  async follow(onNews: () => void): Promise<void> {
    let isFollowing = false;
    this.link.on('fact', (fact) => {
      this.facts.push(fact);
      if (isFollowing) onNews();
    });
    this.link.on('view', (view) => {
      this.view = view;
      if (isFollowing) onNews();
    });
    const view = await this.link.call('follow', { after: this.record.bookmark.lastFact });
    // A newer view may have come in the same read as that answer.
    this.view ??= view;
    isFollowing = true;
  }

  readScreen(): ScreenReading {
    const { screen } = this.view;
    const reading = this.adapter.readScreen(screen, this.state);
    trace(this.record, { kind: 'screen', screen, reading });
    return reading;
  }

  /** Holds only while the cursor and its row are as the daemon sees them now. A dialog that opens changes both. */
  guardCursor(): Guard {
    const { cursor, rows } = this.view.screen;
    return { cursor: { ...cursor, rowText: rows[cursor.row] ?? '' } };
  }

  /** `View.edits` as it was when that action was done, or undefined if it has not been. */
  editsAt(actionId: string): number | undefined {
    return this.done.get(`${actionId}#0`);
  }

  /** Does the actions in order, each at most once for its id, and stops at the first that cannot be done now. */
  async act(actionId: string, actions: Action[], guard?: Guard): Promise<boolean> {
    for (const [index, action] of actions.entries()) {
      const id = `${actionId}#${index}`;
      if (this.done.has(id)) continue;
      const seen = this.view;
      const { done, view } = await this.link.call('act', { id, action, guard: index === 0 ? guard : undefined });
      if (this.view === seen) this.view = view;
      if (!done) return false;
      this.done.set(id, view.edits);
      trace(this.record, { kind: 'action', action, screen: view.screen });
    }
    return true;
  }

  /** Drops a held text, and the memory of the actions whose ids start with this one. */
  forget(id: string): void {
    this.outbox.delete(id);
    for (const actionId of this.done.keys()) if (actionId.startsWith(id)) this.done.delete(actionId);
    this.link.tell('forget', { id });
  }
}
