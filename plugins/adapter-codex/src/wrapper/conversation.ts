import type { Item, Notice, Report } from '../wire.js';
import type { AppServer, Message } from './app-server.js';
import { reportedPart } from './notices.js';

export interface Thread {
  id: string;
  ephemeral?: boolean;
  parentThreadId?: string | null;
}

type Server = Pick<AppServer, 'call'>;

/** Follows the thread that the person sees, reports on it and its subagents, and gives it Crew's prompts. */
export class Conversation {
  private main: string | undefined;
  /** The thread that the person last opened or wrote in. It becomes `main` once that has no turn to finish. */
  private chosen: string | undefined;
  /** The threads that the TUI opened, and whether each can be `main`. Any other thread is a subagent. */
  private readonly opened = new Map<string, boolean>();
  /** The threads that the TUI has left, to which the connection is still subscribed. */
  private readonly left = new Set<string>();
  /** Each thread's latest turn. */
  private readonly turns = new Map<string, { id: string; isRunning: boolean }>();
  /** The tool calls that have started and not ended, in each thread's latest turn. */
  private readonly items = new Map<string, { item: Item; threadId: string | undefined }>();
  /** Each thread's model, which the server does not name beside its usage. */
  private readonly models = new Map<string | undefined, string>();
  private readonly prompts: { messageId: string; text: string }[] = [];
  /** How many unanswered requests may open a thread or start a turn. */
  private unsettled: number = 0;
  /** Whether one of them is a prompt of Crew's. */
  private isSending: boolean = false;

  constructor(
    private readonly server: Server,
    private readonly report: (report: Report) => void,
  ) {}

  isSubagent(threadId: string): boolean {
    return !this.opened.has(threadId);
  }

  itemOf(id: string): Item | undefined {
    return this.items.get(id)?.item;
  }

  /** The server would add a prompt to a running turn, so it waits for one of its own. */
  prompt(messageId: string, text: string): void {
    this.prompts.push({ messageId, text });
    this.report({ type: 'queued' });
    this.advance();
  }

  /** An interrupted turn leaves its commands running, so they are ended too. Those of earlier turns are not. */
  interrupt(turnId: string): void {
    const threadId = this.main;
    this.server.call('turn/interrupt', { threadId, turnId }, ({ error }) => {
      if (!error) this.endCommands(threadId, [...this.items.keys()]);
    });
  }

  /** Holds prompts back until the function that it returns gets the response to a request. */
  awaitResponse(threadId?: string): (response: Message) => void {
    this.unsettled++;
    return ({ result }) => {
      const { thread, turn, model } = (result ?? {}) as { thread?: Thread; turn?: { id: string }; model?: string };
      if (thread && model) this.models.set(thread.id, model);
      if (thread && !thread.parentThreadId) this.opened.set(thread.id, !thread.ephemeral);
      if (turn && threadId && this.turns.get(threadId)?.id !== turn.id)
        this.turns.set(threadId, { id: turn.id, isRunning: true });
      const id = thread?.id ?? (turn && threadId);
      if (id) this.left.delete(id);
      if (id && this.opened.get(id)) this.chosen = id;
      this.unsettled--;
      this.advance();
    };
  }

  /** The TUI shares the connection, so its leaving a thread must wait until Crew no longer reads that thread. */
  leave(threadId: string): void {
    this.left.add(threadId);
    this.advance();
  }

  notice(method: string, notice: Notice): void {
    const { threadId, turn, item } = notice;
    const isSubagent = threadId !== undefined && this.isSubagent(threadId);
    const params = (isSubagent || threadId === undefined || threadId === this.main) && reportedPart(method, notice);
    this.noteModel(notice);
    if (params) this.report({ type: 'notice', method, params: this.withModel(params), isSubagent });

    if (method === 'item/started' && item) this.items.set(item.id, { item, threadId });
    if (method === 'item/completed' && item) this.items.delete(item.id);
    if (!threadId || !turn || (method !== 'turn/started' && method !== 'turn/completed')) return;
    this.turns.set(threadId, { id: turn.id, isRunning: method === 'turn/started' });
    if (method === 'turn/completed') this.advance();
    else for (const [id, open] of this.items) if (open.threadId === threadId) this.items.delete(id);
  }

  /** Notes a change of a thread's model, or the model that a subagent is started with. */
  private noteModel({ threadId, threadSettings, item }: Notice): void {
    if (threadSettings?.model) this.models.set(threadId, threadSettings.model);
    if (item?.model) for (const id of item.receiverThreadIds ?? []) this.models.set(id, item.model);
  }

  /** Adds the model to a report of usage. A subagent has its parent's unless it was given another. */
  private withModel(notice: Notice): Notice {
    const model = notice.tokenUsage && (this.models.get(notice.threadId) ?? this.models.get(this.main));
    return model ? { ...notice, model } : notice;
  }

  /** The item of a command that had to be approved does not name its process, so the server is asked. */
  private endCommands(threadId: string | undefined, itemIds: string[]): void {
    this.server.call('thread/backgroundTerminals/list', { threadId }, ({ result }) => {
      const { data = [] } = (result ?? {}) as { data?: { itemId: string; processId: string }[] };
      for (const { itemId, processId } of data)
        if (itemIds.includes(itemId)) this.server.call('thread/backgroundTerminals/terminate', { threadId, processId });
    });
  }

  private isBusy(threadId: string | undefined): boolean {
    return threadId !== undefined && this.turns.get(threadId)?.isRunning === true;
  }

  private advance(): void {
    if (this.chosen !== this.main && !this.isBusy(this.main) && !this.isSending) {
      this.main = this.chosen;
      this.report({ type: 'thread', id: this.main! });
    }
    for (const threadId of this.left) {
      if (threadId === this.main || this.isBusy(threadId)) continue;
      this.left.delete(threadId);
      this.server.call('thread/unsubscribe', { threadId });
    }
    const threadId = this.main;
    if (threadId === undefined || this.unsettled > 0 || this.isBusy(threadId) || this.prompts.length === 0) return;
    const { messageId, text } = this.prompts.shift()!;
    const settle = this.awaitResponse(threadId);
    this.isSending = true;
    this.report({ type: 'sent', messageId });
    const params = { threadId, clientUserMessageId: messageId, input: [{ type: 'text', text }] };
    this.server.call('turn/start', params, (response) => {
      if (response.error) this.report({ type: 'rejected', cause: response.error.message });
      this.isSending = false;
      settle(response);
    });
  }
}
