import { RpcError } from '@crewd/protocol';
import type { EventPayload, InboxItem, Params, Result, RuntimePaths } from '@crewd/protocol';
import { inject, singleton } from 'tsyringe';
import { Journal } from '../journal/journal.js';
import type { Change } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import type { Caller } from '../rpc/caller.js';
import type { Methods, Router } from '../rpc/router.js';
import { RunEditors } from '../runs/run-editor.js';
import { PATHS } from '../system/tokens.js';
import { Tasks } from '../tasks/tasks.js';
import { inboxOf } from './inbox.js';
import { everyInbox } from './survey.js';

type Dismissable = EventPayload<'inboxItemDismissed'>['kind'];

/** As many as fit a frame, whatever they hold. */
const MOST_ITEMS = 1_000;
const CATCH_UP_ITEMS = 20;
const DISMISSABLE: readonly string[] = ['question', 'report', 'timeout', 'unknownDelivery'] satisfies Dismissable[];

function firstOf(items: InboxItem[], limit: number): Result<'inbox/catchUp'> {
  return { items: items.slice(0, limit), omitted: Math.max(items.length - limit, 0) };
}

@singleton()
export class InboxMethods implements Methods {
  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly editors: RunEditors,
    private readonly tasks: Tasks,
  ) {}

  register(router: Router): void {
    router.add('inbox/list', 'read', (params) => this.list(params));
    router.add('inbox/catchUp', 'lead', (_params, caller) =>
      this.journal.commit((change) => this.catchUp(change, caller)),
    );
    router.add('inbox/dismiss', 'lead', ({ id }, caller) =>
      this.journal.commitReply((change) => ({ id, kind: this.dismiss(change, id, caller) })),
    );
  }

  private list({ taskId, all, limit = MOST_ITEMS }: Params<'inbox/list'>): Result<'inbox/list'> {
    if (taskId !== undefined && !all) this.records.tasks.get(taskId);
    const { items, unread } = all
      ? everyInbox(this.paths.stateRoot, taskId)
      : { items: inboxOf(this.records, taskId), unread: [] };
    return { ...firstOf(items, Math.min(limit, MOST_ITEMS)), unread };
  }

  private catchUp(change: Change, { instanceId }: Caller): Result<'inbox/catchUp'> {
    const items = this.records.catchUps.find(instanceId) ? [] : inboxOf(this.records);
    if (items.length > 0) change.append({}, { type: 'leaderCaughtUp', payload: { instanceId } });
    return firstOf(items, CATCH_UP_ITEMS);
  }

  private dismiss(change: Change, id: string, caller: Caller): Dismissable {
    const named = inboxOf(this.records).filter((item) => item.id === id);
    const item = named.find(({ kind }) => DISMISSABLE.includes(kind));
    if (!item) {
      const [other] = named;
      const cause = other ? `${id} (${other.kind}) cannot be dismissed` : `the inbox holds no ${id}`;
      throw new RpcError('invalid_params', cause, `Use \`${other?.commands.join('` or `') ?? 'crewd inbox'}\`.`);
    }
    const kind = item.kind as Dismissable;
    this.tasks.claim(change, item.taskId, caller);
    const editor = this.editors.open(change, item.runId);
    editor.append({ type: 'inboxItemDismissed', payload: { kind, id } });
    if (kind === 'question') editor.moveQuestion(this.records.questions.get(id), 'closed');
    return kind;
  }
}
