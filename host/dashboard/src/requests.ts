// The page's requests to its server, and the secret that `crewd ui` wants with each.
import type { ErrorData } from '@crewd/protocol';

const SECRET = 'crew-secret';

export class LinkExpiredError extends Error {}

/** The server's refusal, with its remedy. */
export class Refusal extends Error {
  constructor(
    message: string,
    readonly remedy: string,
  ) {
    super(message);
  }
}

/** It is kept under the page's origin, which includes its port, so that a reload and a new tab have it. */
export function secret(): string | null {
  return localStorage.getItem(SECRET);
}

export async function request(
  path: string,
  options: RequestInit = {},
  key: string | null = secret(),
): Promise<Response> {
  const headers: HeadersInit = key === null ? {} : { Authorization: `Bearer ${key}` };
  const response = await fetch(path, { ...options, headers, referrerPolicy: 'same-origin' });
  if (response.status === 401) throw new LinkExpiredError();
  if (response.ok) return response;
  const { error } = (await response.json()) as { error: { message: string; data: ErrorData } };
  throw new Refusal(error.message, error.data.remedy);
}

export async function fetchJson<Value>(path: string, options?: RequestInit): Promise<Value> {
  return (await (await request(path, options)).json()) as Value;
}

/** Takes a link's key out of the address, and trades it for the secret. False if the address has none. */
export async function takeKey(): Promise<boolean> {
  const [, key] = /^#key=(\w+)$/.exec(location.hash) ?? [];
  if (key === undefined) return false;
  history.replaceState(null, '', '/');
  try {
    const response = await request('/api/session', { method: 'POST' }, key);
    localStorage.setItem(SECRET, ((await response.json()) as { secret: string }).secret);
  } catch {
    // A browser that has the secret already may open a used link again. Any other is told by its next request.
  }
  return true;
}

/** Gives each message of an event stream. An EventSource could send no header. */
export async function* messagesOf(response: Response): AsyncGenerator {
  const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
  for (let unread = '', piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const parts = (unread + piece.value).split('\n\n');
    unread = parts.pop()!;
    for (const part of parts) yield JSON.parse(part.slice('data: '.length));
  }
}
