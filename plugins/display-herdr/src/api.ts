import { createConnection } from 'node:net';

const TIMEOUT_MS = 5_000;
/** The timeout is counted in ticks, so that a sleep of the machine uses up only one. */
const TICK_MS = 250;
/** Far above any answer that is asked for here. */
const MAX_RESPONSE_CHARS = 1024 * 1024;

export interface PaneInfo {
  pane_id: string;
  terminal_id: string;
  workspace_id: string;
  tab_id: string;
  tokens?: Record<string, string>;
}

/** The results of the methods that are used, as far as they are read. */
interface Results {
  ping: { version: string; protocol: number };
  'pane.current': { pane: PaneInfo };
  'pane.get': { pane: PaneInfo };
  'pane.list': { panes: PaneInfo[] };
  'pane.layout': { layout: { panes: { pane_id: string; rect: { width: number; height: number } }[] } };
  'layout.apply': { layout: { root: { pane_id: string } } };
  'pane.move': { move_result: { changed: boolean; reason?: string; pane: PaneInfo } };
  'pane.close': object;
  'pane.rename': object;
  'pane.report_agent': object;
  'pane.release_agent': object;
  'pane.report_metadata': object;
  'notification.show': object;
}

export class HerdrError extends Error {
  readonly code: string;

  constructor(method: string, { code, message }: { code: string; message: string }) {
    super(`Herdr refused ${method}: ${message} (${code})`);
    this.code = code;
  }
}

function exchange(socketPath: string, request: object): Promise<string> {
  return new Promise((resolve, reject) => {
    const socket = createConnection(socketPath).setEncoding('utf8');
    let received = '';
    let waitedMs = 0;
    const timer = setInterval(() => {
      if ((waitedMs += TICK_MS) >= TIMEOUT_MS) socket.destroy(new Error('Herdr did not answer'));
    }, TICK_MS);
    socket.on('close', () => clearInterval(timer));
    socket.on('error', reject).on('close', () => reject(new Error('Herdr closed the connection')));
    socket.on('data', (text: string) => {
      received += text;
      if (received.includes('\n')) resolve(received.slice(0, received.indexOf('\n')));
      if (received.includes('\n') || received.length > MAX_RESPONSE_CHARS) socket.destroy();
    });
    socket.write(`${JSON.stringify(request)}\n`);
  });
}

/** Calls Herdr's socket API, which takes one request a connection. */
export async function call<Method extends keyof Results>(
  socketPath: string,
  method: Method,
  params: object,
): Promise<Results[Method]> {
  const line = await exchange(socketPath, { id: `crew:${method}`, method, params });
  const { result, error } = JSON.parse(line) as { result: Results[Method]; error?: { code: string; message: string } };
  if (error) throw new HerdrError(method, error);
  return result;
}
