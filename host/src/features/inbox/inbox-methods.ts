import { RpcError } from '@crewd/protocol';
import type { Config, EventPayload, InboxItem, Params, Result, RuntimePaths } from '@crewd/protocol';
import { SettingsSource } from '../../core/config/settings-source.js';
import { FEATURES } from '../../core/feature.js';
import type { Feature, Service } from '../../core/feature.js';
import { Journal } from '../../core/journal/journal.js';
import type { Change } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { derivedTable } from '../../core/journal/table.js';
import type { Actor } from '../../core/rpc/actor.js';
import type { Router } from '../../core/rpc/router.js';
import { RunEditors } from '../../core/runs/run-editor.js';
import { Tasks } from '../../core/runs/tasks.js';
import { Measurements } from '../../core/workspaces/measurements.js';
import { Clock } from '../../system/clock.js';
import { inject, PATHS, service } from '../../system/injection.js';
import { eitherCommand } from '../../system/text.js';
import { everyInbox, inboxOf } from './inbox.js';

type Dismissable = EventPayload<'inboxItemDismissed'>['kind'];

/** The most items in one reply. This many fit a frame, whatever they hold. */
const MOST_ITEMS = 1_000;
const CATCH_UP_ITEMS = 20;

/** When each leader was shown what had waited for it, by its instance id. */
export const CATCH_UPS = derivedTable<{ at: string }>('catch_ups', null, {});

function firstOf(items: InboxItem[], limit: number): Result<'inbox/catchUp'> {
  return { items: items.slice(0, limit), omitted: Math.max(items.length - limit, 0) };
}

@service()
export class InboxMethods implements Service {
  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly editors: RunEditors,
    private readonly tasks: Tasks,
    private readonly settings: SettingsSource,
    private readonly measurements: Measurements,
    private readonly clock: Clock,
    @inject(FEATURES) private readonly features: Feature[],
  ) {}

  register(router: Router): void {
    router.add('inbox/list', 'read', (params) => this.list(params));
    router.add('inbox/catchUp', 'lead', async (_params, actor) => {
      if (!this.records.table(CATCH_UPS).find(actor.id)) await this.measurements.refresh();
      return this.journal.commit((change) => this.catchUp(change, actor));
    });
    router.add('inbox/dismiss', 'lead', ({ id }, actor) =>
      this.journal.commitReply((change) => ({ id, kind: this.dismiss(change, id, actor) })),
    );
  }

  private items(taskId?: string, whole?: boolean): InboxItem[] {
    return inboxOf(this.features, this.records, this.clock.date(), { taskId, whole, config: this.readConfig() });
  }

  /** A config that cannot be read must not hide what waits. */
  private readConfig(): Config | undefined {
    try {
      return this.settings.read().config;
    } catch {
      return undefined;
    }
  }

  private async list({
    taskId,
    all,
    quick,
    whole,
    limit = MOST_ITEMS,
  }: Params<'inbox/list'>): Promise<Result<'inbox/list'>> {
    if (taskId !== undefined && !all) this.records.tasks.get(taskId);
    await this.measurements.refresh(quick);
    const { items, unread } = all
      ? everyInbox(this.features, this.paths.stateRoot, this.clock.date(), taskId)
      : { items: this.items(taskId, whole), unread: [] };
    return { ...firstOf(items, Math.min(limit, MOST_ITEMS)), unread };
  }

  private catchUp(change: Change, { id: instanceId }: Actor): Result<'inbox/catchUp'> {
    const items = this.records.table(CATCH_UPS).find(instanceId) ? [] : this.items();
    if (items.length > 0) change.append({}, { type: 'leaderCaughtUp', payload: { instanceId } });
    return firstOf(items, CATCH_UP_ITEMS);
  }

  private dismiss(change: Change, id: string, actor: Actor): Dismissable {
    const named = this.items().filter((item) => item.id === id);
    const item =
      named.find(({ actions }) => actions!.some(({ method }) => method === 'inbox/dismiss')) ??
      named.find(({ kind }) => kind === 'question');
    if (!item) {
      const [other] = named;
      const cause = other ? `${id} (${other.kind}) cannot be dismissed` : `the inbox holds no ${id}`;
      throw new RpcError(
        other ? 'not_applicable' : 'not_found',
        cause,
        `Use ${eitherCommand(other?.commands ?? ['crewd inbox'])}.`,
      );
    }
    const kind = item.kind as Dismissable;
    this.tasks.claim(change, item.taskId, actor);
    const editor = this.editors.open(change, item.runId);
    editor.append({ type: 'inboxItemDismissed', payload: { kind, id } });
    if (kind === 'question') editor.moveQuestion(this.records.questions.get(id), 'closed');
    return kind;
  }
}
