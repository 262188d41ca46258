import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';

function digestOf(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}

export function newSecret(): string {
  return randomBytes(32).toString('hex');
}

/** Compares in a time that says nothing of the secret. */
export function isSecret(given: string | null | undefined, secret: string): boolean {
  return timingSafeEqual(digestOf(given ?? ''), digestOf(secret));
}
