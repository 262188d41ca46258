// The page's files, and the routes with which it reads. The daemon and `crewd ui` serve the same ones.
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { extname, join } from 'node:path';
import { CrewError } from '@crewd/protocol';
import type { Hello, RepositoryInfo, Snapshot } from '../../../dashboard/dist/api.js';
import { errorJson } from '../../core/commands/output.js';
import { INSTALLATION } from '../../system/installation.js';
import type { Call } from './snapshots.js';

export const HOST = '127.0.0.1';
export const MAX_CONNECTIONS = 256;
/** How often a stream says that its server is there. A page that hears nothing knows that it is frozen. */
const HEARTBEAT_MS = 2_000;
/** A page that is this far behind is cut off. It connects again, and reads the records afresh. */
const MAX_LAG_BYTES = 16 * 1024 * 1024;

const FILES = ['index.html', 'main.js', 'terminal.js', 'style.css', 'icon.svg'];
const TYPES: Record<string, string> = {
  '.html': 'text/html',
  '.js': 'text/javascript',
  '.css': 'text/css',
  '.svg': 'image/svg+xml',
};

/** One repository, as a page may read it. */
export interface Source {
  snapshot(taskIds: string[] | undefined): Promise<Snapshot>;
  /** `mayStart` lets the calls start a daemon that is not running. */
  caller(mayStart: boolean, gone?: AbortSignal): Call;
}

/** What stands behind the routes. */
export interface Backend {
  canAct: boolean;
  repositories(): RepositoryInfo[];
  /** Refuses an id that is not one of `repositories`. */
  source(id: string | null): Source;
  /** Passes on each new event, and each change to `repositories`, until the signal aborts. */
  follow(onEvent: (json: string) => void, onChange: () => void, signal: AbortSignal): void;
}

/** Whether the Host header names this machine. Any other name could be a site that points its DNS here. */
export function isOwnHost({ headers }: IncomingMessage): boolean {
  // Any port is allowed, for an SSH tunnel.
  return /^(127\.0\.0\.1|localhost)(:\d+)?$/.test(headers.host ?? '');
}

/** A terminal styles itself inline, so only the page that has one allows that. */
export function setHeaders(response: ServerResponse, hasTerminal: boolean): void {
  const styles = hasTerminal ? "'self' 'unsafe-inline'" : "'self'";
  const headers = {
    'Content-Security-Policy': `default-src 'none'; script-src 'self'; style-src ${styles}; connect-src 'self'; img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'`,
    // Every port of this machine counts as the same site, and so is sent the cookie.
    'Cross-Origin-Resource-Policy': 'same-origin',
    'X-Content-Type-Options': 'nosniff',
    'Referrer-Policy': 'no-referrer',
    'Cache-Control': 'no-store',
  };
  for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
}

export function send(
  response: ServerResponse,
  status: number,
  body: string | Buffer,
  type: string = 'text/plain',
): void {
  response.writeHead(status, { 'Content-Type': `${type}; charset=utf-8` }).end(body);
}

/** Answers with the work's result as JSON, or with its refusal in the shape of the daemon's errors. */
export async function sendResult(response: ServerResponse, work: () => unknown): Promise<void> {
  try {
    send(response, 200, JSON.stringify(await work()), 'application/json');
  } catch (error) {
    send(
      response,
      error instanceof CrewError ? 400 : 500,
      JSON.stringify({ error: errorJson(error) }),
      'application/json',
    );
  }
}

/** Sends one of the page's files. False if the path is not that of one. */
export async function sendFile(response: ServerResponse, path: string): Promise<boolean> {
  const name = path === '/' ? 'index.html' : path.slice(1);
  if (!FILES.includes(name)) return false;
  send(response, 200, await readFile(join(INSTALLATION.dashboard, name)), TYPES[extname(name)]);
  return true;
}

function helloOf(backend: Backend): Hello {
  return { canAct: backend.canAct, repositories: backend.repositories() };
}

/** Sends events as they come, between messages that say how the repositories stand. */
async function stream(response: ServerResponse, backend: Backend, gone: AbortSignal): Promise<void> {
  const write = (json: string): void => {
    if (response.writableLength > MAX_LAG_BYTES) response.destroy();
    else response.write(`data: ${json}\n\n`);
  };
  const greet = (): void => write(JSON.stringify(helloOf(backend)));
  response.writeHead(200, { 'Content-Type': 'text/event-stream' });
  backend.follow(write, greet, gone);
  greet();
  const timer = setInterval(greet, HEARTBEAT_MS);
  await once(gone, 'abort');
  clearInterval(timer);
}

/** Answers a GET under `/api`, from a caller who may read. */
export async function sendRead(
  response: ServerResponse,
  path: string,
  query: URLSearchParams,
  backend: Backend,
): Promise<void> {
  const gone = new AbortController();
  response.once('close', () => gone.abort());
  if (response.closed) return undefined;
  if (path === '/api/events') return stream(response, backend, gone.signal);
  const source = (): Source => backend.source(query.get('repo'));
  const call: Call = (method, params) => source().caller(query.has('start'), gone.signal)(method, params);
  const [, kind, id = '', part = ''] = /^\/api\/(runs|plans|tasks)\/([\w.-]+)(\/\w+)?$/.exec(path) ?? [];
  const work = new Map<string, () => unknown>([
    ['/api/hello', (): unknown => helloOf(backend)],
    ['/api/state', (): unknown => source().snapshot(query.get('tasks')?.split(',').filter(Boolean))],
    ['runs/events', (): unknown => call('events/replay', { runId: id, afterSequence: Number(query.get('after')) })],
    ['runs/diff', (): unknown => call('run/preview', { runId: id })],
    ['plans', (): unknown => call('plan/status', { name: id })],
    ['tasks/compare', (): unknown => call('task/compare', { taskId: id, quick: true })],
  ]).get(kind ? kind + part : path);
  return work ? sendResult(response, work) : send(response, 404, 'There is no such page.\n');
}
