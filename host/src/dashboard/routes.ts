import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { join } from 'node:path';
import { singleton } from 'tsyringe';
import { EventReader } from '../journal/event-reader.js';
import { Journal } from '../journal/journal.js';
import { INSTALLATION } from '../system/installation.js';
import { SerialTask } from '../system/serial-task.js';
import { Gate } from './gate.js';
import { Views } from './views.js';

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
@singleton()
export class Routes {
  readonly gate = new Gate();

  constructor(
    private readonly journal: Journal,
    private readonly events: EventReader,
    private readonly views: Views,
  ) {}

  /** `onViewer` is given each response that stays open for live events. */
  async answer(
    request: IncomingMessage,
    response: ServerResponse,
    onViewer: (response: ServerResponse) => void,
  ): Promise<void> {
    const { gate, views } = this;
    for (const [name, value] of Object.entries(HEADERS)) response.setHeader(name, value);
    const [path = '', search] = request.url!.split('?');
    const query = new URLSearchParams(search);
    const hasToken = gate.isToken(query.get('token'));
    if (!hasToken && !gate.hasCookie(request))
      return send(response, 401, 'This needs a current link. `crewd dashboard` prints one.\n');
    if (!gate.isOwnHost(request)) return send(response, 403, 'Open it as 127.0.0.1 or localhost.\n');
    if (request.method !== 'GET') return send(response.setHeader('Allow', 'GET'), 405, 'The dashboard only reads.\n');
    if (path === '/' && hasToken)
      return void response.writeHead(303, { Location: '/', 'Set-Cookie': gate.cookiesFor(request) }).end();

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

  /** As for any subscriber, a slow browser costs only its place in the journal. */
  private stream(response: ServerResponse, after: number): void {
    const gone = new AbortController();
    let afterSequence = after;
    const sendRest = async (): Promise<void> => {
      while (!gone.signal.aborted) {
        const page = this.events.page({ afterSequence });
        if (page.length === 0) return;
        afterSequence = page.at(-1)!.sequence;
        const hasRoom = response.write(page.map(({ json }) => `data: ${json}\n\n`).join(''));
        await (hasRoom ? new Promise(setImmediate) : once(response, 'drain', { signal: gone.signal }));
      }
    };
    const feed = new SerialTask(sendRest, () => response.destroy());
    const unsubscribe = this.journal.onCommit(() => feed.request());
    response.once('close', unsubscribe).once('close', () => gone.abort());
    response.writeHead(200, { 'Content-Type': 'text/event-stream' }).flushHeaders();
    feed.request();
  }
}
