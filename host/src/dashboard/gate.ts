import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';

const COOKIE = 'crew_dashboard';

function digestOf(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}

/** Who may see one daemon's dashboard. Unlike the socket, a TCP port is open to every user of the machine. */
export class Gate {
  readonly token: string = randomBytes(32).toString('hex');

  isToken(given: string | null | undefined): boolean {
    return timingSafeEqual(digestOf(given ?? ''), digestOf(this.token));
  }

  hasCookie({ headers }: IncomingMessage): boolean {
    const cookies = (headers.cookie ?? '').split(';').map((cookie) => cookie.trim().split('='));
    return cookies.some(([name, value]) => name!.startsWith(COOKIE) && this.isToken(value));
  }

  /** A browser shares cookies among ports, so another repository's dashboard replaces the first of these. */
  cookiesFor({ socket }: IncomingMessage): string[] {
    const names = [COOKIE, `${COOKIE}_${socket.localPort}`];
    return names.map((name) => `${name}=${this.token}; Path=/; HttpOnly; SameSite=Strict`);
  }

  /** Any other name could be a site that has pointed its DNS here. The port is free, for an SSH tunnel. */
  isOwnHost({ headers }: IncomingMessage): boolean {
    return /^(127\.0\.0\.1|localhost)(:\d+)?$/.test(headers.host ?? '');
  }
}
