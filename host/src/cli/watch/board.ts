import type { InboxItem, Result } from '@crewd/protocol';
import type { DaemonLink, DaemonLinks } from '../../features/dashboard/index.js';
import { SerialTask } from '../../system/concurrency.js';

/** The pause between two readings of a repository, so that a burst of events causes only one. */
const REFRESH_MS = 200;

/** A line of the table: a run with its inbox items, or an item that is about no run. */
export interface Entry {
  key: string;
  link: DaemonLink;
  row: Result<'run/overview'>['runs'][number] | undefined;
  items: InboxItem[];
}

type Rows = Map<string, NonNullable<Entry['row']>>;

/** The runs and the inboxes of some repositories, kept up to date. */
export class Board {
  /** Those that need a person, then the open ones, then the rest. Each group is newest first. */
  entries: Entry[] = [];
  /** Why a repository's records cannot be read. */
  readonly problems = new Map<DaemonLink, string>();
  private readonly known = new Map<DaemonLink, { rows: Rows; inbox: InboxItem[] }>();
  private readonly readers = new Map<DaemonLink, { task: SerialTask; stale: Set<string> | undefined }>();

  constructor(
    readonly links: DaemonLinks,
    private readonly onChange: () => void,
  ) {
    links.on('change', () => this.refreshAll());
    links.on('event', ({ projectId, taskId, event }) =>
      this.refresh(links.get(projectId), event.type === 'retentionEvent' ? undefined : [taskId ?? []].flat()),
    );
  }

  get isLoaded(): boolean {
    return this.links.all.every((link) => this.known.has(link) || this.problems.has(link));
  }

  refreshAll(): void {
    for (const link of this.links.all) this.refresh(link, undefined);
  }

  private refresh(link: DaemonLink, taskIds: string[] | undefined): void {
    const onError = (error: unknown): void => void this.problems.set(link, (error as Error).message);
    const reader = this.readers.get(link) ?? { task: new SerialTask(() => this.read(link), onError), stale: undefined };
    reader.stale = taskIds && reader.stale && new Set([...reader.stale, ...taskIds]);
    this.readers.set(link, reader);
    reader.task.request();
  }

  private async read(link: DaemonLink): Promise<void> {
    const reader = this.readers.get(link)!;
    const taskIds = reader.stale && this.known.has(link) ? [...reader.stale] : undefined;
    reader.stale = new Set();
    const { runs, inbox } = await link.snapshot(taskIds).catch((error: unknown) => {
      reader.stale = undefined;
      throw error;
    });
    const rows: Rows = taskIds ? this.known.get(link)!.rows : new Map();
    for (const row of runs) rows.set(row.runId, row);
    this.known.set(link, { rows, inbox });
    this.problems.delete(link);
    this.sort();
    this.onChange();
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
  }

  private sort(): void {
    const entries = [...this.known].flatMap(([link, { rows, inbox }]) => [
      ...inbox.flatMap((item) => (rows.has(item.runId) ? [] : { key: item.id, link, row: undefined, items: [item] })),
      ...[...rows.values()]
        .toReversed()
        .map((row) => ({ key: row.runId, link, row, items: inbox.filter(({ runId }) => runId === row.runId) })),
    ]);
    const rank = ({ row, items }: Entry): number =>
      !row || row.status === 'needs you' ? 0 : items.length > 0 ? 1 : row.details!.completedAt === null ? 2 : 3;
    const ageOf = ({ row }: Entry): string => row?.createdAt ?? '~';
    this.entries = entries.toSorted(
      (a, b) => rank(a) - rank(b) || Number(ageOf(a) < ageOf(b)) - Number(ageOf(a) > ageOf(b)),
    );
  }
}
