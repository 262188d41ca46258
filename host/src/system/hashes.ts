import { createHash, randomBytes } from 'node:crypto';
import { createReadStream } from 'node:fs';

function sortKeys(_key: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).toSorted(([a], [b]) => (a < b ? -1 : 1)));
}

export function sha256Of(content: string | Buffer): string {
  return createHash('sha256').update(content).digest('hex');
}

export async function sha256OfFile(path: string): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of createReadStream(path)) hash.update(chunk as Buffer);
  return hash.digest('hex');
}

/** The SHA-256, in hex, of a value's compact JSON with its keys sorted. */
export function hashJson(value: unknown): string {
  return sha256Of(JSON.stringify(value ?? null, sortKeys));
}

/** Hashes a scope token for storage. The token itself is in its worker's environment, and ends with that process. */
export function hashScopeToken(token: string): string {
  return sha256Of(token);
}

export function newScopeToken(): string {
  return randomBytes(32).toString('hex');
}
