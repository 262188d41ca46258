import type { Envelope } from '@crewd/protocol';
import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { Hello, Row } from './api.js';
import { Repository } from './repository.js';
import { fetchJson, LinkExpiredError, messagesOf, request } from './requests.js';

const RETRY_MS = 1_000;
const HIDDEN_POLL_MS = 10_000;
/** The server speaks every two seconds. One that is silent for this long is frozen. */
const SILENT_MS = 6_000;
const FAILURES_BEFORE_GONE = 3;
/** The delay before a redraw, so that a burst of changes causes only one. */
const FRAME_MS = 30;

export type ConnectionState = 'connecting' | 'live' | 'silent' | 'gone' | 'restarted' | 'expired';

export interface Found {
  repository: Repository;
  row: Row;
}

/** What an action has led to. It stays until it is closed or replaced. */
export interface Notice {
  text: string;
  remedy?: string;
  isRefusal?: boolean;
}

/** Resolves when the tab becomes visible, or when it is time to refresh the count in a hidden tab's title. */
function untilVisible(): Promise<void> {
  const signal = AbortSignal.timeout(HIDDEN_POLL_MS);
  return new Promise((resolve) => {
    signal.addEventListener('abort', () => resolve());
    document.addEventListener('visibilitychange', () => resolve(), { signal });
  });
}

/** The repositories that the server shows, kept up to date. */
export class Store {
  connection: ConnectionState = 'connecting';
  /** Undefined until the server has first answered. */
  canAct: boolean | undefined;
  repositories: Repository[] = [];
  notice: Notice | undefined;
  private isRedrawScheduled: boolean = false;
  /** Whether the daemon's last word was that it is being restarted. */
  private isRestarting: boolean = false;

  constructor(private readonly onChange: () => void) {}

  /** Every run: those that need a person, then the open ones, then the rest. Each group is newest first. */
  get rows(): Found[] {
    const rank = ({ status, details }: Row): number => (status === 'needs you' ? 0 : details.completedAt ? 2 : 1);
    return this.repositories
      .flatMap((repository) => [...repository.runs.values()].toReversed().map((row) => ({ repository, row })))
      .toSorted(
        ({ row: a }, { row: b }) =>
          rank(a) - rank(b) || Number(a.createdAt < b.createdAt) - Number(a.createdAt > b.createdAt),
      );
  }

  tell(notice: Notice | undefined): void {
    this.notice = notice;
    this.changed();
  }

  /** Keeps the store in sync until its link has expired. Each connection reads all records afresh. */
  async follow(): Promise<void> {
    this.setConnection('connecting');
    for (let failures = 0; ; await new Promise((resolve) => setTimeout(resolve, RETRY_MS))) {
      try {
        // Only a visible tab keeps an event stream open, because a browser allows six connections to one host.
        while (document.hidden) await this.poll().then(untilVisible);
        await this.listen();
        failures = 0;
      } catch (error) {
        if (error instanceof LinkExpiredError) return this.setConnection('expired');
        if (++failures >= FAILURES_BEFORE_GONE) this.setConnection(this.isRestarting ? 'restarted' : 'gone');
      }
    }
  }

  private async poll(): Promise<void> {
    this.greet(await fetchJson<Hello>('/api/hello'), true);
    this.setConnection('connecting');
  }

  /** Applies events until the stream breaks or the tab is hidden. Rejects if there is no stream to begin with. */
  private async listen(): Promise<void> {
    const ended = new AbortController();
    const { signal } = ended;
    const expectNews = (): ReturnType<typeof setTimeout> => setTimeout(() => this.setConnection('silent'), SILENT_MS);
    let [silence, isFirst] = [expectNews(), true];
    document.addEventListener('visibilitychange', () => ended.abort(), { signal });
    try {
      for await (const message of messagesOf(await request('/api/events', { signal }))) {
        clearTimeout(silence);
        silence = expectNews();
        this.take(message as Hello | Envelope, isFirst);
        isFirst = false;
      }
    } catch (error) {
      if (isFirst && !signal.aborted) throw error;
    } finally {
      clearTimeout(silence);
      ended.abort();
    }
    this.setConnection('connecting');
  }

  private take(message: Hello | Envelope, isFirst: boolean): void {
    if ('repositories' in message) this.greet(message, isFirst);
    else {
      const { projectId, event } = message;
      this.isRestarting = event.type === 'runtimeStopping' && event.payload.restarting === true;
      this.repositories.find(({ info }) => info.id === projectId)?.apply(message);
    }
    this.setConnection('live');
  }

  private greet({ canAct, repositories }: Hello, readsAll: boolean): void {
    this.canAct = canAct;
    this.repositories = repositories.map((info) => {
      const known = this.repositories.find((each) => each.info.id === info.id);
      const repository = known ?? new Repository(info, () => this.changed());
      if (readsAll || known?.info.daemon !== info.daemon) void repository.refresh();
      return Object.assign(repository, { info });
    });
  }

  private setConnection(connection: ConnectionState): void {
    this.connection = connection;
    this.changed();
  }

  private changed(): void {
    if (this.isRedrawScheduled) return;
    this.isRedrawScheduled = true;
    setTimeout(() => {
      this.isRedrawScheduled = false;
      this.onChange();
    }, FRAME_MS);
  }
}

export const StoreContext = createContext<Store | undefined>(undefined);

export function useStore(): Store {
  return useContext(StoreContext)!;
}
