import type { IncomingMessage, ServerResponse } from 'node:http';
import type { RuntimePaths } from '@crewd/protocol';
import type { RepositoryInfo } from '../../../dashboard/dist/api.js';
import { SettingsSource } from '../../core/config/settings-source.js';
import { Jobs } from '../../core/jobs.js';
import { EventFeed } from '../../core/journal/event-feed.js';
import { EventReader } from '../../core/journal/event-reader.js';
import { Journal } from '../../core/journal/journal.js';
import { Log } from '../../core/journal/log.js';
import { Router } from '../../core/rpc/router.js';
import { inject, PATHS, service } from '../../system/injection.js';
import { isOwnHost, send, sendFile, sendRead, setHeaders } from './page-routes.js';
import type { Backend, Source } from './page-routes.js';
import { isSecret, newSecret } from './secrets.js';
import { adaptersOf, askDaemon, RECENT_EVENTS } from './snapshots.js';

const COOKIE = 'crew_dashboard';

/** Answers the requests to the daemon's own listener. It calls methods as a display, which can only read. */
@service()
export class Routes implements Backend {
  /** Unlike the socket, a TCP port is open to every user of the machine. */
  readonly token: string = newSecret();
  readonly canAct: boolean = false;

  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly router: Router,
    private readonly settings: SettingsSource,
    private readonly journal: Journal,
    private readonly events: EventReader,
    private readonly feed: EventFeed,
    private readonly jobs: Jobs,
    private readonly log: Log,
  ) {}

  async answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    setHeaders(response, false);
    const [path = '', search] = request.url!.split('?');
    const query = new URLSearchParams(search);
    const hasToken = isSecret(query.get('token'), this.token);
    if (!hasToken && !this.hasCookie(request))
      return send(response, 401, 'This needs a current link. `crewd dashboard` prints one.\n');
    if (!isOwnHost(request)) return send(response, 403, 'Open it as 127.0.0.1 or localhost.\n');
    if (request.method !== 'GET') return send(response.setHeader('Allow', 'GET'), 405, 'The dashboard only reads.\n');
    if (path === '/' && hasToken) {
      response.setHeader('Set-Cookie', this.cookiesFor(request));
      // A redirect from another site's link would come without the cookie. The page then drops the token itself.
      if (request.headers['sec-fetch-site'] !== 'cross-site')
        return void response.writeHead(303, { Location: '/' }).end();
    }
    return (await sendFile(response, path)) ? undefined : sendRead(response, path, query, this);
  }

  repositories(): RepositoryInfo[] {
    return [{ id: this.paths.projectId, path: this.paths.repository, daemon: 'live' }];
  }

  source(): Source {
    const caller: Source['caller'] = (_mayStart, gone) => (method, params) =>
      this.router.call({ role: 'display', id: 'dashboard', gone }, method, params);
    const snapshot: Source['snapshot'] = async (taskIds) => ({
      ...(await askDaemon(caller(false), taskIds)),
      ...(!taskIds && { recent: this.events.latest(RECENT_EVENTS), adapters: adaptersOf(() => this.settings.read()) }),
    });
    return { caller, snapshot };
  }

  /** An open page keeps the daemon from idling. */
  follow(onEvent: (json: string) => void, _onChange: () => void, signal: AbortSignal): void {
    signal.addEventListener('abort', this.jobs.hold());
    this.feed.subscribe({
      afterSequence: this.journal.lastSequence,
      signal,
      send: (page) => Promise.resolve(page.forEach(({ json }) => onEvent(json))),
      onError: (error) => this.log.failure('dashboard_request_failed', error),
    });
  }

  private hasCookie({ headers }: IncomingMessage): boolean {
    const cookies = (headers.cookie ?? '').split(';').map((cookie) => cookie.trim().split('='));
    return cookies.some(([name, value]) => name!.startsWith(COOKIE) && isSecret(value, this.token));
  }

  /**
   * Gives a general cookie and one named for the port. A browser shares cookies among ports, so another repository's
   * dashboard replaces the general one.
   */
  private cookiesFor({ socket }: IncomingMessage): string[] {
    const names = [COOKIE, `${COOKIE}_${socket.localPort}`];
    return names.map((name) => `${name}=${this.token}; Path=/; HttpOnly; SameSite=Strict`);
  }
}
