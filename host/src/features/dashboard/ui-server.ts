import { once } from 'node:events';
import { createServer } from 'node:http';
import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Duplex } from 'node:stream';
import { CrewError, LIMITS, messageOf, RpcError } from '@crewd/protocol';
import type { Action, Envelope, MethodName } from '@crewd/protocol';
import { WebSocketServer } from 'ws';
import type { RepositoryInfo } from '../../../dashboard/dist/api.js';
import type { DaemonLinks } from './daemon-links.js';
import { HOST, isOwnHost, MAX_CONNECTIONS, send, sendFile, sendRead, sendResult, setHeaders } from './page-routes.js';
import type { Backend, Source } from './page-routes.js';
import { isSecret, newSecret } from './secrets.js';
import { relayTerminal } from './terminal-relay.js';

/** How long a link that nobody has opened stays good. It may be left in a terminal's history. */
const LINK_MS = 15 * 60_000;
const SUBPROTOCOL = 'crew';
const NO_SECRET = 'This needs a new link. Press Enter where `crewd ui` runs.\n';

/** The methods behind the page's actions. */
const ALLOWED: MethodName[] = [
  'approval/decide',
  'coordination/child/decide',
  'policy/violation/decide',
  'message/send',
  'run/start',
  'run/retry',
  'run/finish',
  'run/cancel',
  'run/extend',
  'workspace/get',
  'workspace/verify',
  'workspace/merge',
  'workspace/release',
  'landing/start',
  'landing/cancel',
  'inbox/dismiss',
  'queue/resume',
  'plan/resume',
  'plan/cancel',
  'task/pick',
];

/** A browser names the page behind each request that can change something, and a page cannot forge that. */
function isOwnOrigin({ headers, method }: IncomingMessage, isRequired: boolean = method !== 'GET'): boolean {
  return headers.origin === undefined ? !isRequired : headers.origin === `http://${headers.host}`;
}

async function readAction(request: IncomingMessage): Promise<Action> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of request as AsyncIterable<Buffer>)
    if ((bytes += chunk.length) <= LIMITS.frameBytes) chunks.push(chunk);
  if (bytes > LIMITS.frameBytes)
    throw new RpcError('text_too_large', 'the text is too large', 'A message may have 1 MiB.');
  try {
    const action = JSON.parse(Buffer.concat(chunks).toString()) as Action;
    if ([...(action.first ?? []), action].every(({ method }) => ALLOWED.includes(method as MethodName))) return action;
  } catch {
    // Falls through to the refusal.
  }
  throw new RpcError('not_allowed', 'the page has no such action', 'Use `crewd rpc`.');
}

/**
 * Serves the page with its actions. A link holds a key in its fragment, which a browser sends to no server. The page
 * trades the key for the secret, once, and sends that in a header: a cookie would go to every port of this machine.
 */
export class UiServer implements Backend {
  readonly canAct: boolean = true;
  private readonly secret: string = newSecret();
  private keys: { key: string; expiresAt: number }[] = [];
  private readonly server: Server = createServer((request, response) => {
    this.answer(request, response).catch(() => response.destroy());
  });
  private readonly sockets = new WebSocketServer({
    noServer: true,
    maxPayload: LIMITS.frameBytes,
    handleProtocols: (): string => SUBPROTOCOL,
  });

  constructor(private readonly links: DaemonLinks) {}

  async listen(port: number): Promise<void> {
    this.server.maxConnections = MAX_CONNECTIONS;
    this.server.on('upgrade', (request, socket, head) => this.upgrade(request, socket, head));
    await once(this.server.listen(port, HOST), 'listening').catch((error: unknown) => {
      throw new CrewError(`cannot listen on port ${port}: ${messageOf(error)}`, 'Name another, or leave --port out.');
    });
  }

  newLink(): string {
    const key = newSecret();
    this.keys = [
      ...this.keys.filter(({ expiresAt }) => expiresAt > Date.now()),
      { key, expiresAt: Date.now() + LINK_MS },
    ];
    return `http://${HOST}:${(this.server.address() as AddressInfo).port}/#key=${key}`;
  }

  repositories(): RepositoryInfo[] {
    return this.links.all.map(({ info }) => info);
  }

  source(id: string | null): Source {
    return this.links.get(id);
  }

  follow(onEvent: (json: string) => void, onChange: () => void, signal: AbortSignal): void {
    const pass = (envelope: Envelope): void => onEvent(JSON.stringify(envelope));
    this.links.on('event', pass).on('change', onChange);
    signal.addEventListener('abort', () => this.links.off('event', pass).off('change', onChange));
  }

  private async answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    setHeaders(response, true);
    const [path = '', search] = request.url!.split('?');
    const query = new URLSearchParams(search);
    if (!isOwnHost(request)) return send(response, 403, 'Open it as 127.0.0.1 or localhost.\n');
    if (!isOwnOrigin(request)) return send(response, 403, 'Only its own page may ask.\n');
    const { method, headers } = request;
    const given = headers.authorization?.replace(/^Bearer /, '');
    if (method === 'GET' && (await sendFile(response, path))) return undefined;
    if (method === 'POST' && path === '/api/session')
      return this.takeKey(given)
        ? sendResult(response, () => ({ secret: this.secret }))
        : send(response, 401, NO_SECRET);
    if (!isSecret(given, this.secret)) return send(response, 401, NO_SECRET);
    if (method === 'GET') return sendRead(response, path, query, this);
    if (method !== 'POST' || path !== '/api/act') return send(response, 404, 'There is no such page.\n');
    return sendResult(response, async () => this.links.get(query.get('repo')).act(await readAction(request)));
  }

  private takeKey(given: string | undefined): boolean {
    const found = this.keys.find(({ key, expiresAt }) => isSecret(given, key) && expiresAt > Date.now());
    this.keys = this.keys.filter((each) => each !== found);
    return found !== undefined;
  }

  /** A page can set no header on a WebSocket, so the secret comes as a subprotocol. */
  private upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
    socket.on('error', () => socket.destroy());
    const refuse = (status: string): void => void socket.end(`HTTP/1.1 ${status}\r\nConnection: close\r\n\r\n`);
    const [, given] = request.headers['sec-websocket-protocol']?.split(/, */) ?? [];
    if (!isOwnHost(request) || !isOwnOrigin(request, true)) return refuse('403 Forbidden');
    if (!isSecret(given, this.secret)) return refuse('401 Unauthorized');
    const [, runId, id] = /^\/api\/runs\/([\w-]+)\/terminal\?repo=([\w-]+)$/.exec(request.url!) ?? [];
    const link = this.links.all.find(({ info }) => info.id === id);
    if (!link) return refuse('404 Not Found');
    return this.sockets.handleUpgrade(request, socket, head, (page) => void relayTerminal(page, link, runId!));
  }
}
