import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { join } from 'node:path';
import { EventFeed } from '../../core/journal/event-feed.js';
import type { StoredEvent } from '../../core/journal/event-reader.js';
import { service } from '../../system/injection.js';
import { INSTALLATION } from '../../system/installation.js';
import { Views } from './views.js';

const COOKIE = 'crew_dashboard';

function digestOf(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}

/** Who may see one daemon's dashboard. Unlike the socket, a TCP port is open to every user of the machine. */
export class Access {
  readonly token: string = randomBytes(32).toString('hex');

  isToken(given: string | null | undefined): boolean {
    return timingSafeEqual(digestOf(given ?? ''), digestOf(this.token));
  }

  hasCookie({ headers }: IncomingMessage): boolean {
    const cookies = (headers.cookie ?? '').split(';').map((cookie) => cookie.trim().split('='));
    return cookies.some(([name, value]) => name!.startsWith(COOKIE) && this.isToken(value));
  }

  /**
   * Gives a general cookie and one named for the port. A browser shares cookies among ports, so another repository's
   * dashboard replaces the general one.
   */
  cookiesFor({ socket }: IncomingMessage): string[] {
    const names = [COOKIE, `${COOKIE}_${socket.localPort}`];
    return names.map((name) => `${name}=${this.token}; Path=/; HttpOnly; SameSite=Strict`);
  }

  /**
   * Whether the Host header names this machine. Any other name could be a site that points its DNS here. Any port is
   * allowed, for an SSH tunnel.
   */
  isOwnHost({ headers }: IncomingMessage): boolean {
    return /^(127\.0\.0\.1|localhost)(:\d+)?$/.test(headers.host ?? '');
  }
}

const HEADERS = {
  'Content-Security-Policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  // Every port of this machine counts as the same site, and so is sent the cookie.
  'Cross-Origin-Resource-Policy': 'same-origin',
  'X-Content-Type-Options': 'nosniff',
  'Referrer-Policy': 'no-referrer',
  'Cache-Control': 'no-store',
};
const FILES = new Map<string, [name: string, type: string]>([
  ['/', ['index.html', 'text/html']],
  ['/main.js', ['main.js', 'text/javascript']],
  ['/style.css', ['style.css', 'text/css']],
  ['/icon.svg', ['icon.svg', 'image/svg+xml']],
]);

function send(response: ServerResponse, status: number, body: string | Buffer, type: string = 'text/plain'): void {
  response.writeHead(status, { 'Content-Type': `${type}; charset=utf-8` }).end(body);
}

/** Answers the dashboard's requests. */
@service()
export class Routes {
  readonly access = new Access();

  constructor(
    private readonly views: Views,
    private readonly feed: EventFeed,
  ) {}

  /** `onViewer` is given each response that stays open for live events. */
  async answer(
    request: IncomingMessage,
    response: ServerResponse,
    onViewer: (response: ServerResponse) => void,
  ): Promise<void> {
    const { access, views } = this;
    for (const [name, value] of Object.entries(HEADERS)) response.setHeader(name, value);
    const [path = '', search] = request.url!.split('?');
    const query = new URLSearchParams(search);
    const hasToken = access.isToken(query.get('token'));
    if (!hasToken && !access.hasCookie(request))
      return send(response, 401, 'This needs a current link. `crewd dashboard` prints one.\n');
    if (!access.isOwnHost(request)) return send(response, 403, 'Open it as 127.0.0.1 or localhost.\n');
    if (request.method !== 'GET') return send(response.setHeader('Allow', 'GET'), 405, 'The dashboard only reads.\n');
    if (path === '/' && hasToken)
      return void response.writeHead(303, { Location: '/', 'Set-Cookie': access.cookiesFor(request) }).end();

    const after = query.get('after') ?? '0';
    if (!/^\d{1,15}$/.test(after)) return send(response, 400, '"after" must be the sequence of an event.\n');
    const json = (value: unknown): void => send(response, 200, JSON.stringify(value), 'application/json');
    const [name, type] = FILES.get(path) ?? [];
    const [, runId, part] = /^\/api\/runs\/([\w-]+)\/(events|diff)$/.exec(path) ?? [];
    if (name) return send(response, 200, await readFile(join(INSTALLATION.dashboard, name)), type);
    if (path === '/api/state') return json(await views.snapshot());
    if (part === 'events') return json(views.eventsAfter(Number(after), runId));
    if (part === 'diff') return json(await views.diff(runId!, () => !response.closed));
    if (path !== '/api/events') return send(response, 404, 'There is no such page.\n');
    onViewer(response);
    return this.stream(response, Number(after));
  }

  private stream(response: ServerResponse, afterSequence: number): void {
    const gone = new AbortController();
    const { signal } = gone;
    response.once('close', () => gone.abort());
    response.writeHead(200, { 'Content-Type': 'text/event-stream' }).flushHeaders();
    const write = async (page: StoredEvent[]): Promise<unknown> =>
      response.write(page.map(({ json }) => `data: ${json}\n\n`).join('')) || once(response, 'drain', { signal });
    this.feed.subscribe({ afterSequence, signal, send: write, onError: () => response.destroy() });
  }
}
