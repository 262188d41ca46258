import { channel } from 'node:diagnostics_channel';
import { WORKER_TRACE_CHANNEL } from '@crewd/protocol';
import type { WorkerTrace } from '@crewd/protocol';
import type { Guard, KeeperRequests, NumberedFact, View, WorkerProcess } from '@crewd/protocol/keeper';
import type { Action } from '@crewd/protocol/plugin';
import type { KeeperLink } from './keeper-link.js';
import type { LaunchRecord } from './launches.js';

export type Hello = ReturnType<KeeperRequests['hello']>;

/** Names something that Crew does to a worker. The keeper does it at most once for each key, also across a crash. */
export type ActionKey =
  | { kind: 'deliver'; messageId: string }
  | { kind: 'submit'; messageId: string; attempt: number }
  /** `prompt` is the message, or the turn, whose text the vendor has put back. */
  | { kind: 'clear'; prompt: string | number }
  | { kind: 'interrupt'; turn: number; attempt: number }
  | { kind: 'answer'; approvalId: string; attempt: number }
  | { kind: 'exit' };

/**
 * Gives the keeper's id for an action. A live keeper of an earlier release holds these ids, so they must never change.
 */
function idOf(key: ActionKey): string {
  switch (key.kind) {
    case 'deliver':
      return `${key.messageId}:deliver`;
    case 'submit':
      return `${key.messageId}:submit-${key.attempt}`;
    case 'clear':
      return `clear-${key.prompt}`;
    case 'interrupt':
      return `interrupt-${key.turn}:${key.attempt}`;
    case 'answer':
      return key.attempt === 0 ? key.approvalId : `${key.approvalId}:again-${key.attempt}`;
    case 'exit':
      return 'exit';
  }
}

const traceListeners = channel(WORKER_TRACE_CHANNEL);

/**
 * Publishes a trace event, with which conformance records a worker or keeps in step with a replay. Other daemons have
 * no listener.
 */
export function trace({ directory }: Pick<LaunchRecord, 'directory'>, event: WorkerTrace): void {
  if (traceListeners.hasSubscribers) traceListeners.publish({ directory, ...event });
}

/** The daemon's copy of what one keeper holds: the screen, the unread facts, the exact texts and the actions done. */
export class KeeperClient {
  readonly keeperProcess: WorkerProcess;
  readonly workerProcess: WorkerProcess;
  private latestView!: View;
  private readonly facts: NumberedFact[] = [];
  private readonly texts: Map<string, string>;
  /** For each action done, `View.edits` at the time. */
  private readonly done: Map<string, number>;

  constructor(
    readonly link: KeeperLink,
    hello: Hello,
    private readonly launch: Pick<LaunchRecord, 'directory'>,
  ) {
    this.keeperProcess = hello.keeper;
    this.workerProcess = hello.worker!;
    this.texts = new Map(Object.entries(hello.outbox));
    this.done = new Map(Object.entries(hello.done));
  }

  get view(): View {
    return this.latestView;
  }

  /** The exact text of each message that is not yet delivered, by its id. */
  get heldTexts(): ReadonlyMap<string, string> {
    return this.texts;
  }

  /** Subscribes to the facts after this number, and to the screen. Resolves once the backlog has arrived. */
  async follow(after: number, onUpdate: () => void): Promise<void> {
    let isFollowing = false;
    this.link.on('fact', (fact) => {
      this.facts.push(fact);
      if (isFollowing) onUpdate();
    });
    this.link.on('view', (view) => {
      this.latestView = view;
      if (isFollowing) onUpdate();
    });
    const view = await this.link.call('follow', { after });
    // A newer view may have come in the same read as that answer.
    this.latestView ??= view;
    isFollowing = true;
  }

  /** Gives the facts that have arrived since the last call. */
  takeFacts(): NumberedFact[] {
    return this.facts.splice(0);
  }

  /** Has the keeper hold a text, so that it survives a crash of the daemon without being journaled. */
  async hold({ messageId, text }: MessageText, secrets: string[]): Promise<void> {
    await this.link.call('hold', { messageId, text, secrets });
    this.texts.set(messageId, text);
  }

  /** A guard that holds only while the cursor and its row are as they are now. A dialog that opens changes both. */
  guardCursor(): Guard {
    const { cursor, rows } = this.view.screen;
    return { cursor: { ...cursor, rowText: rows[cursor.row] ?? '' } };
  }

  /** `View.edits` as it was when that action was done, or undefined if it has not been. */
  editsAt(key: ActionKey): number | undefined {
    return this.done.get(`${idOf(key)}#0`);
  }

  hasDone(key: ActionKey): boolean {
    return this.editsAt(key) !== undefined;
  }

  /** Does the actions in order, and stops at the first that cannot be done now. True once all are done. */
  async act(key: ActionKey, actions: Action[], guard?: Guard): Promise<boolean> {
    for (const [index, action] of actions.entries()) {
      const id = `${idOf(key)}#${index}`;
      if (this.done.has(id)) continue;
      const seen = this.view;
      const { done, view } = await this.link.call('act', { id, action, guard: index === 0 ? guard : undefined });
      if (this.view === seen) this.latestView = view;
      if (!done) return false;
      this.done.set(id, view.edits);
      trace(this.launch, { kind: 'action', action, screen: view.screen });
    }
    return true;
  }

  /** Drops the text and the actions of a message or an approval. */
  forget(id: string): void {
    this.texts.delete(id);
    for (const actionId of this.done.keys()) if (actionId.startsWith(id)) this.done.delete(actionId);
    this.link.tell('forget', { id });
  }

  forgetInterrupts(turn: number): void {
    this.forget(`interrupt-${turn}:`);
  }
}

/** The exact text of a message to a worker. */
export interface MessageText {
  messageId: string;
  text: string;
}
