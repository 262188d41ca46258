import { createHash, randomBytes } from 'node:crypto';

/** Only the hash is stored. The token itself is in its worker's environment, and goes with that process. */
export function hashScopeToken(token: string): string {
  return createHash('sha256').update(token).digest('hex');
}

export function newScopeToken(): string {
  return randomBytes(32).toString('hex');
}
